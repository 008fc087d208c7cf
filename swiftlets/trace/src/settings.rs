//! The `trace` section.

use apus_kernel::Space;
use serde::{Deserialize, Serialize};

use apus_kernel::Glob;

/// The name filter of each space that is on. Reloadable.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
#[serde(default, deny_unknown_fields)]
pub struct TraceSettings {
    jndi: Option<Filter>,
    routing: Option<Filter>,
    queue: Option<Filter>,
    bridge: Option<Filter>,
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

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
#[serde(try_from = "String", into = "String")]
struct Filter(Glob);

impl TryFrom<String> for Filter {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        // Taken as a filter, `jndi: true` would show nothing and never say why.
        if ["true", "false", "on", "off", "yes", "no"].contains(&text.to_lowercase().as_str()) {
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
