//! A selector as routers pass it on. Only a router that publishes to its topic has to understand it.

use std::cmp::Ordering;
use std::sync::{Arc, OnceLock};

use apus_message::{Selector, schema};
use schemars::JsonSchema;
use serde::de::Error;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

/// Empty for no selector. Clones share it, and compare by their text.
#[derive(Clone, Debug, Default, JsonSchema)]
#[schemars(with = "Option<String>", title = "selector", description = schema::SELECTOR)]
pub struct SelectorText(Option<Arc<Text>>);

#[derive(Debug)]
struct Text {
    text: Box<str>,
    parsed: OnceLock<Option<Selector>>,
}

impl SelectorText {
    pub(crate) fn unchecked(text: &str) -> Self {
        Self((!text.trim().is_empty()).then(|| Arc::new(Text { text: text.into(), parsed: OnceLock::new() })))
    }

    pub fn as_str(&self) -> &str {
        self.0.as_ref().map_or("", |shared| &shared.text)
    }

    pub(crate) fn is_none(&self) -> bool {
        self.0.is_none()
    }

    /// `None` lets every message pass. So does a text that this release cannot read, which may be a
    /// later one's: too many messages do less harm than too few.
    pub(crate) fn parsed(&self) -> Option<Selector> {
        let Text { text, parsed } = self.0.as_deref()?;
        let warn = |error: &_| {
            let error = ToString::to_string(error);
            tracing::warn!("another router's selector is not understood, and lets all pass: {error:?}")
        };
        parsed.get_or_init(|| Selector::parse(text).inspect_err(warn).ok()?).clone()
    }
}

impl From<Selector> for SelectorText {
    fn from(selector: Selector) -> Self {
        Self(Some(Arc::new(Text { text: selector.as_str().into(), parsed: Some(selector).into() })))
    }
}

impl Ord for SelectorText {
    fn cmp(&self, other: &Self) -> Ordering {
        self.as_str().cmp(other.as_str())
    }
}

impl PartialOrd for SelectorText {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for SelectorText {
    fn eq(&self, other: &Self) -> bool {
        self.as_str() == other.as_str()
    }
}

impl Eq for SelectorText {}

impl<'de> Deserialize<'de> for SelectorText {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let text = Option::<String>::deserialize(deserializer)?.unwrap_or_default();
        Ok(Selector::parse(&text).map_err(D::Error::custom)?.map(Self::from).unwrap_or_default())
    }
}

impl Serialize for SelectorText {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self.as_str())
    }
}
