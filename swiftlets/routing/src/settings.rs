//! The `routing` section.

use std::collections::BTreeMap;
use std::net::SocketAddr;
use std::num::NonZeroU32;

use apus_kernel::Span;
use apus_message::{RouterName, TopicPattern};
use serde::{Deserialize, Serialize};
use tonic::transport::Uri;

use crate::lane::{OutboxSettings, ParkingSettings};

use crate::interest::SelectorText;
use crate::rules::LinkRules;

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct RoutingSettings {
    /// Where other routers dial in.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub listen: Option<SocketAddr>,
    /// They dial by TLS, with the certificate of the `tls` section.
    pub tls: bool,
    /// A link that is silent for this long is dropped.
    pub idle_timeout: Span,
    /// The links that this router dials, by a label of the operator's choice.
    pub connectors: BTreeMap<String, ConnectorSettings>,
    /// Routers for which messages are accepted before they have ever been seen.
    pub static_routes: BTreeMap<RouterName, StaticRouteSettings>,
    /// Other routers' messages that wait here.
    pub parking: ParkingSettings,
    /// This router's messages that wait for others.
    pub outbox: OutboxSettings,
    /// Filters, selectors, compression and caps, by the neighbour's name.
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

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub struct ConnectorSettings {
    pub url: LinkUrl,
    /// Of several paths, the one with the lowest sum is taken.
    #[serde(default = "lowest_cost")]
    pub cost: NonZeroU32,
}

fn lowest_cost() -> NonZeroU32 {
    NonZeroU32::MIN
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub struct StaticRouteSettings {
    /// The router to which persistent messages are handed while this one is away.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub via: Option<RouterName>,
    /// Topics that the router gets whether or not it has asked for them.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub subscriptions: BTreeMap<TopicPattern, StaticSubscriptionSettings>,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
#[serde(default, deny_unknown_fields)]
pub struct StaticSubscriptionSettings {
    #[serde(skip_serializing_if = "SelectorText::is_none")]
    pub selector: SelectorText,
}

/// `http://HOST:PORT` or `https://HOST:PORT`.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
#[serde(try_from = "String", into = "String")]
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
