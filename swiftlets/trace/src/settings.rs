//! The `trace` section.

use apus_kernel::Space;
use apus_message::schema;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use apus_kernel::Glob;

const SWITCHES: [&str; 6] = ["true", "false", "on", "off", "yes", "no"];

/// Each key switches a [trace space](trace.md#spaces) on, for the names that match. A space without a key
/// is off.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct TraceSettings {
    /// Lookups and bindings, by the name that was asked for, and the steps of replications.
    jndi: Option<Filter>,
    /// Links, routes and lanes by the other router's name, and a connector's attempts by its label.
    routing: Option<Filter>,
    /// What happens to the messages of a queue, subscription or lane, by its name.
    queue: Option<Filter>,
    /// A foreign bridge's attempts, requests and answers, by its name.
    bridge: Option<Filter>,
    /// Producers and consumers by their address, and connections by their client id or `IP:PORT`.
    protocol: Option<Filter>,
}

impl TraceSettings {
    pub(crate) fn filter(&self, space: Space) -> Option<&Glob> {
        let filter = match space {
            Space::Jndi => &self.jndi,
            Space::Routing => &self.routing,
            Space::Queue => &self.queue,
            Space::Bridge => &self.bridge,
            Space::Protocol => &self.protocol,
        };
        filter.as_ref().map(|filter| &filter.0)
    }
}

/// A name pattern other than `true`, `false`, `on`, `off`, `yes` or `no`. Write `"*"` for every name.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(try_from = "String", into = "String")]
#[schemars(extend("type" = ["string", "number"]), transform = schema::text("trace filter", filter_pattern()))]
struct Filter(Glob);

fn filter_pattern() -> String {
    format!(r"(?!(?:{})$)[\s\S]{{1,1024}}", schema::any_case(&SWITCHES.join("|")))
}

impl TryFrom<String> for Filter {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        // Taken as a filter, `jndi: true` would show nothing and never say why.
        if SWITCHES.contains(&text.to_lowercase().as_str()) {
            return Err(format!(
                "expected a name filter, found {text:?}; write \"*\" for every name, or remove the key for none"
            ));
        }
        Glob::new(text).map(Self).map_err(|error| error.to_string())
    }
}

impl From<Filter> for String {
    fn from(filter: Filter) -> Self {
        filter.0.as_str().into()
    }
}
