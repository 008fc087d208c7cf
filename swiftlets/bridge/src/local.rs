//! A local bridge. The send path makes its copies, so all that is here is which they are.

use apus_kernel::Context;
use apus_kernel::facts::RouterKnown;
use apus_kernel::services::{
    BridgeState, BridgeStatus, BridgeTarget, Destination, Origin, Queues, Refusal, WhenFull,
};
use apus_message::{Address, Kind, Selector, TopicPattern};

use crate::{LocalBridge, LocalTarget};

pub struct Rule {
    source: Address,
    pattern: TopicPattern,
    targets: Vec<BridgeTarget>,
}

impl Rule {
    pub fn new(LocalBridge { source, targets }: LocalBridge) -> Self {
        let target = |LocalTarget { to, selector, default }| BridgeTarget {
            to,
            selector: selector.0,
            is_default: default,
        };
        let pattern = source.name.parse().expect("the settings have been checked");
        Self { source, pattern, targets: targets.into_iter().map(target).collect() }
    }

    /// Another router's queue is for that router to bridge.
    pub fn targets_for(&self, destination: &Destination) -> Option<Vec<BridgeTarget>> {
        let address = destination.address();
        let is_source = address.router.is_none()
            && address.kind == self.source.kind
            && address.name.parse().is_ok_and(|name| self.pattern.overlaps(&name));
        // A wildcard may match a target, which has the original then.
        is_source.then(|| self.targets.iter().filter(|target| target.to != address).cloned().collect())
    }

    pub fn interests(&self) -> impl Iterator<Item = (TopicPattern, Option<Selector>)> {
        let targets = self.targets.iter().filter(|_| self.source.kind == Some(Kind::Topic));
        targets.map(|target| (self.pattern.clone(), target.selector.clone()))
    }

    pub fn status(&self, context: &Context) -> BridgeStatus {
        let targets: Vec<String> = self.targets.iter().map(|target| target.to.to_string()).collect();
        let cause = self.targets.iter().find_map(|target| missing(context, &target.to));
        BridgeStatus {
            name: self.source.to_string(),
            mode: "local",
            local: Some(self.source.to_string()),
            other: Some(targets.join(", ")),
            state: if cause.is_some() { BridgeState::Degraded } else { BridgeState::Running },
            cause: cause.map(|refusal| refusal.to_string()),
            ..BridgeStatus::default()
        }
    }
}

/// Finds out without making a queue or a lane.
fn missing(context: &Context, target: &Address) -> Option<Refusal> {
    if let Some(router) = target.router.as_ref().filter(|router| *router != context.router()) {
        let is_known = context.bus().get::<RouterKnown>(router.as_str()).is_some();
        return (!is_known).then(|| Refusal::UnknownRouter(router.clone()));
    }
    let queues = context.service::<dyn Queues>();
    if target.kind == Some(Kind::Queue) && queues.creates_on_first_use(&target.name.parse().ok()?).is_some() {
        return None;
    }
    let refusal = queues.sender(target, Origin::Local, WhenFull::Refuse).err()?;
    matches!(&refusal, Refusal::UnknownDestination { name, .. } if *name == target.name).then_some(refusal)
}
