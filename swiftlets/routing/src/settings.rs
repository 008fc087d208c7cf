//! The `routing` section.

use std::collections::BTreeMap;
use std::net::SocketAddr;
use std::num::NonZeroU32;

use apus_kernel::Span;
use apus_kernel::schema::{ListenAddress, PORT};
use apus_message::{RouterName, TopicPattern, schema};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tonic::transport::Uri;

use crate::lane::{OutboxSettings, ParkingSettings};

use crate::interest::SelectorText;
use crate::rules::LinkRules;

/// One side of a link needs a connector and the other a `listen` address; messages then flow both ways. See
/// [Federation](federation.md).
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct RoutingSettings {
    /// The port for links that other routers dial. Without it the port stays closed.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<ListenAddress>")]
    pub listen: Option<SocketAddr>,
    /// Whether the port speaks only [TLS](security.md#tls), with the certificate of the `tls` section.
    pub tls: bool,
    /// A link that is silent for this long, or takes this long over its handshake, is dropped and dialled
    /// again.
    pub idle_timeout: Span,
    /// The links that this router dials. The name is a label for logs and reports.
    pub connectors: BTreeMap<String, ConnectorSettings>,
    /// Routers for which messages are accepted and stored before they have ever been seen. An entry may be
    /// empty.
    pub static_routes: BTreeMap<RouterName, StaticRouteSettings>,
    /// Other routers' persistent messages that are stored here while their next hop is away.
    pub parking: ParkingSettings,
    /// Limits on this router's messages that wait for other routers.
    pub outbox: OutboxSettings,
    /// Filters, selectors, compression and caps for the links to a neighbour, by its name, whichever side
    /// dials.
    pub links: LinkRules,
}

impl Default for RoutingSettings {
    fn default() -> Self {
        Self {
            listen: None,
            tls: false,
            idle_timeout: Span::seconds(10),
            connectors: BTreeMap::new(),
            static_routes: BTreeMap::new(),
            parking: ParkingSettings::default(),
            outbox: OutboxSettings::default(),
            links: LinkRules::default(),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub struct ConnectorSettings {
    /// The other router's `routing.listen`. With `https` its certificate must name the host.
    pub url: LinkUrl,
    /// What this link adds to a path. Of several paths, the one with the lowest sum is used.
    #[serde(default = "lowest_cost")]
    pub cost: NonZeroU32,
}

fn lowest_cost() -> NonZeroU32 {
    NonZeroU32::MIN
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct StaticRouteSettings {
    /// The [hub](federation.md#hubs) that gets its persistent messages while it is away. The default is the
    /// last reachable router on its last path.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub via: Option<RouterName>,
    /// [Topics that it gets](federation.md#topics) whether or not it has asked for them. An entry may be
    /// empty.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub subscriptions: BTreeMap<TopicPattern, StaticSubscriptionSettings>,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct StaticSubscriptionSettings {
    /// Only matching messages are sent. Without it, all are.
    #[serde(skip_serializing_if = "SelectorText::is_none")]
    pub selector: SelectorText,
}

/// `http://HOST:PORT`, or `https://HOST:PORT` for TLS.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(try_from = "String", into = "String")]
#[schemars(transform = schema::text("link URL", format!(r"{}://[^@?/\s]+:{PORT}/?", schema::any_case("https?"))))]
pub struct LinkUrl(pub(crate) Uri);

impl LinkUrl {
    pub(crate) fn tls_host(&self) -> Option<&str> {
        self.0.host().filter(|_| self.0.scheme_str() == Some("https"))
    }

    pub(crate) fn host_and_port(&self) -> &str {
        self.0.authority().expect("checked when it was parsed").as_str()
    }
}

impl TryFrom<String> for LinkUrl {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let is_bare = |uri: &Uri| uri.port().is_some() && uri.path() == "/" && !text.contains(['@', '?']);
        match text.parse::<Uri>() {
            Ok(uri) if matches!(uri.scheme_str(), Some("http" | "https")) && is_bare(&uri) => Ok(Self(uri)),
            _ => {
                Err("a link's URL is `http://HOST:PORT`, with the other router's `routing.listen` port"
                    .into())
            }
        }
    }
}

impl From<LinkUrl> for String {
    fn from(url: LinkUrl) -> String {
        format!("{}://{}", url.0.scheme_str().expect("checked when it was parsed"), url.host_and_port())
    }
}
