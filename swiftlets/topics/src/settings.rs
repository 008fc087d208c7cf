//! The `topics` section.

use std::collections::BTreeMap;

use apus_message::TopicPattern;
use serde::{Deserialize, Serialize};

/// An entry with wildcards permits every topic that it matches.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
#[serde(transparent)]
pub struct TopicsSettings(pub BTreeMap<TopicPattern, TopicSettings>);

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct TopicSettings {
    /// Whether its messages cross links. The top-level `global` is the default.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub global: Option<bool>,
}

impl TopicsSettings {
    /// Whether any topic that `pattern` matches is global. For one topic, its own entry decides;
    /// without one, any matching entry that keeps it local does.
    pub(crate) fn is_global(&self, pattern: &TopicPattern, default: bool) -> bool {
        let matching = self.0.iter().filter(|(entry, _)| entry.overlaps(pattern));
        let mut stated = matching.filter_map(|(_, topic)| topic.global);
        if pattern.has_wildcard() {
            return default || stated.any(|global| global);
        }
        self.0.get(pattern).and_then(|topic| topic.global).or_else(|| stated.min()).unwrap_or(default)
    }
}
