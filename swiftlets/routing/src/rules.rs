//! `routing.links`: what may cross the link to each neighbour, and how. No I/O.

use std::collections::BTreeMap;
use std::num::NonZeroU32;

use apus_kernel::{Glob, Size};
use apus_message::{RouterName, TopicPattern, schema};
use schemars::JsonSchema;
use serde::de::Error;
use serde::{Deserialize, Deserializer, Serialize};

use crate::interest::{LinkSelector, SelectorText};

/// Below this one batch would take so long that the lanes behind it gave up.
pub(crate) const LOWEST_BANDWIDTH: Size = Size(8 << 10);
/// They travel with every route that crosses the link.
const MAX_SELECTOR_BYTES: usize = 16 << 10;

/// By the neighbour's name, whichever side dials.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(transparent)]
pub struct LinkRules(pub BTreeMap<RouterPattern, LinkSettings>);

/// Each key comes from the most specific entry that has it: the name itself, then the pattern that spells
/// out most. A reload changes them without dropping a link.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct LinkSettings {
    /// A [filter](federation.md#filters) on the routers that the neighbour may reach through this one.
    /// Without it, it may reach all.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub announce: Option<RouteFilter>,
    /// A [filter](federation.md#filters) on the routers that this one may reach through the neighbour.
    /// Without it, it may reach all.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub accept: Option<RouteFilter>,
    /// Routes of more links than this are neither announced nor accepted. Put it under `"*"` for all links.
    /// Without it there is no limit.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max_hops: Option<NonZeroU32>,
    /// The [selector](federation.md#selectors-on-links) that messages on each topic or pattern must satisfy
    /// to come from the neighbour. Topics and selectors may take 16 KiB together.
    #[serde(skip_serializing_if = "Option::is_none", deserialize_with = "selectors")]
    pub incoming_selectors: Option<Selectors>,
    /// Like `incoming-selectors`, for messages that go to the neighbour.
    #[serde(skip_serializing_if = "Option::is_none", deserialize_with = "selectors")]
    pub outgoing_selectors: Option<Selectors>,
    /// Compresses both directions, if either side sets it.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(extend("default" = false))]
    pub compression: Option<bool>,
    /// Bytes a second in each direction, at least `8KiB`. The lower of the two sides' values counts.
    /// Without it there is no limit.
    #[serde(skip_serializing_if = "Option::is_none", deserialize_with = "bandwidth")]
    #[schemars(with = "Size")]
    pub max_bandwidth: Option<Size>,
}

type Selectors = BTreeMap<TopicPattern, SelectorText>;

fn selectors<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Selectors>, D::Error> {
    let selectors = Selectors::deserialize(deserializer)?;
    match listed(Some(&selectors)).map(|selector| selector.bytes()).sum() {
        ..=MAX_SELECTOR_BYTES => Ok(Some(selectors)),
        bytes => Err(D::Error::custom(format!(
            "these topics and selectors take {bytes} bytes, and the limit is {MAX_SELECTOR_BYTES}"
        ))),
    }
}

fn listed(selectors: Option<&Selectors>) -> impl Iterator<Item = LinkSelector> {
    let all = selectors.into_iter().flatten();
    all.map(|(pattern, selector)| LinkSelector { pattern: pattern.clone(), selector: selector.clone() })
}

fn bandwidth<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Size>, D::Error> {
    match Size::deserialize(deserializer)? {
        size if size >= LOWEST_BANDWIDTH => Ok(Some(size)),
        size => Err(D::Error::custom(format!("{size} a second is below the lowest cap, {LOWEST_BANDWIDTH}"))),
    }
}

/// A route has to pass every list that is given.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct RouteFilter {
    /// A route passes if it leads to one of these routers. An empty list lets none pass.
    #[serde(skip_serializing_if = "Option::is_none", deserialize_with = "given")]
    pub include: Option<Vec<RouterPattern>>,
    /// A route passes if it leads to none of these routers.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub exclude: Vec<RouterPattern>,
    /// A route passes if it leads to or through one of these routers. An empty list lets none pass.
    #[serde(skip_serializing_if = "Option::is_none", deserialize_with = "given")]
    pub include_via: Option<Vec<RouterPattern>>,
    /// A route passes if it leads neither to nor through any of these routers.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub exclude_via: Vec<RouterPattern>,
}

/// A list whose last entry has been deleted includes nothing, rather than everything.
fn given<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Vec<RouterPattern>>, D::Error> {
    Vec::deserialize(deserializer).map(Some)
}

impl RouteFilter {
    fn passes(&self, path: &[RouterName]) -> bool {
        let target = &path[path.len().saturating_sub(1)..];
        let names_any = |patterns: &[RouterPattern], routers: &[RouterName]| {
            patterns.iter().any(|pattern| routers.iter().any(|router| pattern.matches(router)))
        };
        self.include.as_ref().is_none_or(|patterns| names_any(patterns, target))
            && self.include_via.as_ref().is_none_or(|patterns| names_any(patterns, path))
            && !names_any(&self.exclude, target)
            && !names_any(&self.exclude_via, path)
    }
}

/// A router's name, in which `*` stands for any text. Quote one that begins with it.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize, Serialize, JsonSchema)]
#[serde(try_from = "String")]
#[schemars(transform = schema::name("router pattern", schema::router("*")))]
pub struct RouterPattern(Glob);

impl TryFrom<String> for RouterPattern {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let glob =
            text.replace('*', "x").parse::<RouterName>().ok().and_then(|_| Glob::new(text.clone()).ok());
        glob.map(Self)
            .ok_or_else(|| format!("`{:.80}` matches no router's name", text.escape_debug().to_string()))
    }
}

impl RouterPattern {
    fn matches(&self, router: &RouterName) -> bool {
        self.0.matches(router.as_str())
    }

    /// A name goes before any pattern, and a pattern that spells out more before one that spells out less.
    fn specificity(&self) -> (bool, usize) {
        let text = self.0.as_str();
        (!text.contains('*'), text.split('*').map(str::len).sum())
    }
}

impl LinkRules {
    /// From the most specific entry that has the key.
    pub(crate) fn inherited<'a, T>(
        &'a self,
        peer: &RouterName,
        key: impl Fn(&'a LinkSettings) -> Option<T>,
    ) -> Option<T> {
        let entries = self.0.iter().filter(|(pattern, _)| pattern.matches(peer));
        let values = entries.filter_map(|(pattern, settings)| Some((pattern.specificity(), key(settings)?)));
        values.max_by_key(|(specificity, _)| *specificity).map(|(_, value)| value)
    }

    fn is_within_hops(&self, peer: &RouterName, hops: usize) -> bool {
        self.inherited(peer, |link| link.max_hops).is_none_or(|limit| hops <= limit.get() as usize)
    }

    /// Whether `peer` may use our `path`, which begins with another neighbour.
    pub(crate) fn announces(&self, peer: &RouterName, path: &[RouterName]) -> bool {
        self.is_within_hops(peer, path.len() + 1)
            && self.inherited(peer, |link| link.announce.as_ref()).is_none_or(|filter| filter.passes(path))
    }

    /// Whether we may use `path`, which begins with `peer`. No filter hides the neighbour itself.
    pub(crate) fn accepts(&self, peer: &RouterName, path: &[RouterName]) -> bool {
        let filter = self.inherited(peer, |link| link.accept.as_ref());
        path == std::slice::from_ref(peer)
            || (self.is_within_hops(peer, path.len()) && filter.is_none_or(|filter| filter.passes(path)))
    }

    pub(crate) fn filters_accepted(&self, peer: &RouterName) -> bool {
        self.inherited(peer, |link| link.accept.as_ref()).is_some()
    }

    pub(crate) fn incoming(&self, peer: &RouterName) -> impl Iterator<Item = LinkSelector> {
        listed(self.inherited(peer, |link| link.incoming_selectors.as_ref()))
    }

    pub(crate) fn outgoing(&self, peer: &RouterName) -> impl Iterator<Item = LinkSelector> {
        listed(self.inherited(peer, |link| link.outgoing_selectors.as_ref()))
    }
}
