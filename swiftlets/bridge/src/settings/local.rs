//! One entry of `bridges.local`.

use apus_message::{Address, Kind, QueueName, TopicPattern};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Condition;

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub struct LocalBridge {
    /// `queue:NAME` or `topic:NAME` on this router. Either may have the wildcards `*` and `>`.
    pub source: Address,
    /// Where the copies go. There is at least one.
    #[schemars(length(min = 1))]
    pub targets: Vec<LocalTarget>,
}

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub struct LocalTarget {
    /// `queue:NAME`, `queue:NAME@ROUTER` or `topic:NAME`, without wildcards.
    pub to: Address,
    /// Only matching messages are copied. Without it, all are.
    #[serde(default, skip_serializing_if = "Condition::is_blank")]
    pub selector: Condition,
    /// Whether it gets just the messages that no selector of this bridge takes. It then has no `selector`.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    #[schemars(extend("default" = false))]
    pub default: bool,
}

impl LocalBridge {
    pub(super) fn check(&self) -> Result<(), String> {
        let source = &self.source;
        check_end("source", source)?;
        if source.router.is_some() {
            return Err(format!("the source `{source}` names a router; configure the bridge on that router"));
        }
        if source.kind == Some(Kind::Queue) && source.name == QueueName::DEAD_LETTER {
            return Err(format!("the source is `{source}`, but dead letters are never bridged"));
        }
        if self.targets.is_empty() {
            return Err(format!("the bridge from `{source}` has no `targets`; give it one, or remove it"));
        }
        self.targets.iter().try_for_each(|target| target.check(source))
    }
}

impl LocalTarget {
    fn check(&self, source: &Address) -> Result<(), String> {
        let to = &self.to;
        if check_end("target", to)?.has_wildcard() {
            Err(format!("the target `{to}` has a wildcard; name one destination"))
        } else if to == source {
            Err(format!("`{to}` is bridged to itself; the source keeps its own copy anyway"))
        } else if self.default && !self.selector.is_blank() {
            Err(format!("the default target `{to}` gets what no selector takes; remove its `selector`"))
        } else {
            Ok(())
        }
    }
}

fn check_end(role: &str, address: &Address) -> Result<TopicPattern, String> {
    if address.kind.is_none() {
        return Err(format!("the {role} `{address}` needs its kind: `queue:{address}` or `topic:{address}`"));
    }
    super::foreign::check_not_reserved(&address.name)?;
    address.name.parse().map_err(|error| format!("the {role} `{address}`: {error}"))
}
