//! Topic interest: what a router's subscribers want, as it travels with the route to that router. No I/O.
//!
//! Interest may always be widened, since the subscribers' router applies their selectors again.

mod audience;
mod selector_text;

use std::collections::BTreeSet;

use apus_kernel::Epoch;
use apus_kernel::facts::InterestChanged;
use apus_kernel::services::LOOKUP_TOPIC;
use apus_message::{NameError, TopicPattern};
use apus_proto::route as wire;

pub(crate) use audience::Audience;
pub use selector_text::SelectorText;

const MAX_WANTS: usize = 4096;
const MAX_WANTED_BYTES: usize = 256 << 10;
/// About what an entry takes on the wire beside its texts.
const ENTRY_BYTES: usize = 8;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Want {
    pub pattern: TopicPattern,
    pub selector: SelectorText,
    pub durable: bool,
}

impl Want {
    fn is_for_lookups(&self) -> bool {
        self.pattern.as_str() == LOOKUP_TOPIC
    }

    /// Lookups are not what a wildcard asks for.
    fn covers(&self, topic: &TopicPattern) -> bool {
        if topic.as_str() == LOOKUP_TOPIC { self.is_for_lookups() } else { self.pattern.overlaps(topic) }
    }

    fn is_plain(&self) -> bool {
        !self.durable && self.selector.as_str().is_empty()
    }

    fn bytes(&self) -> usize {
        ENTRY_BYTES + self.pattern.as_str().len() + self.selector.as_str().len()
    }

    /// Asks for all that begins with the same `elements`.
    fn shorten(&mut self, elements: usize) {
        let mut kept: Vec<_> = self.pattern.as_str().split('.').collect();
        if kept.len() > elements && !self.is_for_lookups() {
            kept.truncate(elements);
            kept.push(">");
            // It can only be too long, and is then shortened in a later round.
            if let Ok(pattern) = kept.join(".").parse() {
                self.pattern = pattern;
            }
        }
    }
}

/// Widens `wants` until they fit an announcement: first the longest selectors go, then the patterns' ends.
fn bounded(mut wants: Vec<Want>) -> Vec<Want> {
    let fits = |wants: &mut Vec<Want>| {
        wants.sort();
        wants.dedup();
        wants.len() <= MAX_WANTS && wants.iter().map(Want::bytes).sum::<usize>() <= MAX_WANTED_BYTES
    };
    for longest in [4096, 256, 0] {
        if fits(&mut wants) {
            return wants;
        }
        let long = wants.iter_mut().filter(|want| want.selector.as_str().len() > longest);
        long.for_each(|want| want.selector = SelectorText::default());
    }
    let deepest = wants.iter().map(|want| want.pattern.as_str().split('.').count()).max();
    for elements in (0..deepest.unwrap_or(0)).rev() {
        if fits(&mut wants) {
            return wants;
        }
        wants.iter_mut().for_each(|want| want.shorten(elements));
    }
    fits(&mut wants);
    wants
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Interest {
    /// The run of the router, and the count of changes within it.
    pub epoch: u64,
    revision: u64,
    wants: Vec<Want>,
}

impl Interest {
    /// This router's next revision, if `facts` make a difference.
    pub fn revised(&self, epoch: Epoch, facts: Vec<InterestChanged>) -> Option<Self> {
        let want = |InterestChanged { pattern, selector, durable, .. }| Want {
            pattern,
            selector: selector.map(SelectorText::from).unwrap_or_default(),
            durable,
        };
        let wants = bounded(facts.into_iter().map(want).collect());
        (wants != self.wants || epoch.0 != self.epoch).then(|| Self {
            epoch: epoch.0,
            revision: self.revision + 1,
            wants,
        })
    }

    /// A longer path can bring older news than a shorter one has brought.
    fn is_older_than(&self, other: &Self) -> bool {
        self.epoch == other.epoch && self.revision < other.revision
    }

    pub fn from_wire(route: &wire::Route) -> Result<Self, NameError> {
        let detailed: BTreeSet<&String> = route.wants.iter().map(|want| &want.pattern).collect();
        let plain = route.interest.iter().filter(|pattern| !detailed.contains(pattern));
        let texts = route.wants.iter().map(|want| (&want.pattern, want.selector.as_str(), want.durable));
        let wants = texts.chain(plain.map(|pattern| (pattern, "", false))).map(|(pattern, text, durable)| {
            Ok(Want { pattern: pattern.parse()?, selector: SelectorText::unchecked(text), durable })
        });
        let wants = bounded(wants.collect::<Result<_, NameError>>()?);
        Ok(Self { epoch: route.epoch, revision: route.revision, wants })
    }

    /// A route with nothing but the interest, and the selectors of the links on the way.
    pub fn to_wire(&self, selectors: &[LinkSelector]) -> wire::Route {
        let mut route = wire::Route { epoch: self.epoch, revision: self.revision, ..wire::Route::default() };
        for wants in self.wants.chunk_by(|one, next| one.pattern == next.pattern) {
            route.interest.push(wants[0].pattern.to_string());
            if !wants.iter().all(Want::is_plain) {
                route.wants.extend(wants.iter().map(|want| wire::Want {
                    pattern: want.pattern.to_string(),
                    selector: want.selector.as_str().into(),
                    durable: want.durable,
                }));
            }
        }
        route.selectors = selectors.iter().map(LinkSelector::to_wire).collect();
        route
    }
}

/// A link on the way lets messages on these topics pass only if they satisfy the selector.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct LinkSelector {
    pub pattern: TopicPattern,
    pub selector: SelectorText,
}

impl LinkSelector {
    pub fn all_of(route: &wire::Route) -> Result<Vec<Self>, NameError> {
        let from_wire = |wire::LinkSelector { pattern, selector }: &wire::LinkSelector| {
            Ok(Self { pattern: pattern.parse()?, selector: SelectorText::unchecked(selector) })
        };
        route.selectors.iter().map(from_wire).collect()
    }

    pub fn to_wire(&self) -> wire::LinkSelector {
        wire::LinkSelector { pattern: self.pattern.to_string(), selector: self.selector.as_str().into() }
    }

    pub fn bytes(&self) -> usize {
        ENTRY_BYTES + self.pattern.as_str().len() + self.selector.as_str().len()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn want(pattern: &str, selector: &str, durable: bool) -> Want {
        Want { pattern: pattern.parse().unwrap(), selector: SelectorText::unchecked(selector), durable }
    }

    #[test]
    fn interest_survives_the_wire() {
        let wants = vec![want("a", "", false), want("a", "x = 1", true), want("b.>", "", false)];
        let interest = Interest { epoch: 7, revision: 3, wants };
        let route = interest.to_wire(&[]);
        assert_eq!((route.interest.len(), route.wants.len()), (2, 2));
        assert_eq!(Interest::from_wire(&route), Ok(interest));
    }

    #[test]
    fn long_selectors_are_the_first_to_go() {
        let long = (0..10).map(|number| want("a", &format!("x = {number:<60000}"), true));
        let wants = bounded(long.chain([want("b", "x = 1", false)]).collect());
        assert_eq!(wants, [want("a", "", true), want("b", "x = 1", false)]);
    }

    #[test]
    fn too_many_patterns_are_shortened_and_stay_durable() {
        let prices = (0..5000).map(|number| want(&format!("prices.eu.{number}"), "", number == 17));
        let wants = bounded(prices.chain([want("news", "", false), want(LOOKUP_TOPIC, "", false)]).collect());
        let prices = [false, true].map(|durable| want("prices.eu.>", "", durable));
        assert_eq!(
            wants,
            [&[want("news", "", false)], &prices[..], &[want(LOOKUP_TOPIC, "", false)]].concat()
        );

        let flat = (0..5000).map(|number| want(&number.to_string(), "", false));
        let wants = bounded(flat.chain([want(LOOKUP_TOPIC, "", false)]).collect());
        assert_eq!(wants, [want(">", "", false), want(LOOKUP_TOPIC, "", false)]);
    }
}
