//! What an address means for sending, kept until the manager's generation moves.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use apus_kernel::services::{BridgeTarget, Destination, Expansion, LOOKUP_TOPIC, Origin, Principal, Refusal};
use apus_message::{Address, Message, QueueName, Selector, SelectorIndex};

use crate::audience::Audience;
use crate::duplicates::DestinationHash;
use crate::manager::Manager;
use crate::queue::Queue;
use crate::rights::{Witness, check_send};

/// In the order of their ids.
pub(crate) type Targets = Vec<(Arc<Queue>, Option<Selector>)>;

/// Why a message is sent.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Errand {
    Send,
    /// It has been accepted before, and only changes places.
    Move,
    DeadLetter,
    /// An operator sends it on. It is no duplicate, keeps its sender and its delivery count, and has to
    /// find a queue with room.
    Redirect,
}

/// Queues that hold a message under one number.
pub(crate) struct Branch {
    pub targets: SelectorIndex<Arc<Queue>>,
    pub topic: Option<Arc<str>>,
    /// It leads to an `Audience` on another router, so each message has its own topic.
    pub keeps_topic: bool,
    /// Set if it is one queue that is fed by a topic, and must not hold up the topic's other takers.
    pub overflow: Option<Arc<Overflow>>,
}

/// What a queue cannot take goes to `dlq` instead.
pub(crate) struct Overflow {
    pub dlq: Arc<Queue>,
    pub address: String,
    /// Why it takes nothing at all.
    pub refusal: Option<Refusal>,
}

pub(crate) struct BridgedTo {
    rule: BridgeTarget,
    branches: Vec<Branch>,
    /// The sender may not send there.
    denial: Option<Refusal>,
}

pub(crate) struct Route {
    generation: u64,
    /// The destination itself, then its registered subscriptions.
    pub branches: Vec<Branch>,
    bridges: Vec<Vec<BridgedTo>>,
    /// Absent if duplicates are not looked for.
    pub destination: Option<DestinationHash>,
    pub keeps_delivery_count: bool,
    witness: Option<Witness>,
    needs_taker: bool,
}

impl Route {
    fn bridged(&self) -> impl Iterator<Item = &BridgedTo> {
        self.bridges.iter().flatten()
    }

    /// Whether no message gives rise to copies.
    pub fn is_plain(&self) -> bool {
        self.branches.len() == 1 && self.bridges.is_empty()
    }

    /// Whether all messages go to the same queues, and no further.
    pub fn is_uniform(&self) -> bool {
        self.is_plain() && self.branches[0].overflow.is_none() && self.branches[0].targets.is_unconditional()
    }

    /// `None` if the message needs no change.
    pub fn signed(&self, message: &Message) -> Option<Message> {
        self.witness.as_ref()?.sign(message)
    }

    /// Every queue that a message might reach.
    pub fn queues(&self) -> impl Iterator<Item = &Arc<Queue>> {
        self.branches.iter().chain(self.bridged().flat_map(|to| &to.branches)).flat_map(|branch| {
            let dlq = branch.overflow.iter().map(|overflow| &overflow.dlq);
            branch.targets.entries().iter().map(|(queue, _)| queue).chain(dlq)
        })
    }

    /// The queues that have to take a message, whatever its properties.
    pub fn certain_queues(&self) -> impl Iterator<Item = &Arc<Queue>> {
        let bridged = self.bridged().filter(|to| to.rule.selector.is_none() && !to.rule.is_default);
        let branches = self.branches.iter().chain(bridged.flat_map(|to| &to.branches));
        branches.filter(|branch| branch.overflow.is_none()).flat_map(|branch| branch.targets.unconditional())
    }

    fn has_taker(&self, message: &Message) -> bool {
        let mut is_taken = false;
        for branch in self.branches.iter().chain(self.copies(message)) {
            branch.targets.visit(message, |_| is_taken = true);
        }
        is_taken
    }

    /// Refuses a message that a bridge would copy to where its sender may not send, and an operator's that
    /// would be discarded.
    pub fn check_copies(&self, message: &Message) -> Result<(), Refusal> {
        if self.needs_taker && !self.has_taker(message) {
            let topic = self.branches[0].topic.as_deref().unwrap_or_default();
            return Err(Refusal::Unreachable(format!("no subscriber of `{topic}` would get the message")));
        }
        if self.bridged().all(|to| to.denial.is_none()) {
            return Ok(());
        }
        let signed = self.signed(message);
        self.chosen(signed.as_ref().unwrap_or(message))
            .into_iter()
            .find_map(|to| to.denial.clone())
            .map_or(Ok(()), Err)
    }

    /// Where the bridges put copies of this message.
    pub fn copies(&self, message: &Message) -> impl Iterator<Item = &Branch> + use<'_> {
        self.chosen(message).into_iter().flat_map(|to| &to.branches)
    }

    fn chosen(&self, message: &Message) -> Vec<&BridgedTo> {
        let mut copies = Vec::new();
        for bridge in self.bridges.iter().filter(|_| !message.envelope.bridged) {
            let takers = |is_default| {
                bridge.iter().filter(move |BridgedTo { rule, .. }| {
                    rule.is_default == is_default
                        && rule.selector.iter().all(|selector| selector.matches(message))
                })
            };
            let mut chosen: Vec<_> = takers(false).collect();
            if chosen.iter().all(|to| to.rule.selector.is_none()) {
                chosen.extend(takers(true));
            }
            copies.append(&mut chosen);
        }
        copies
    }
}

pub(crate) struct Routes {
    sender: Principal,
    address: Address,
    pub origin: Origin,
    pub errand: Errand,
    pub client_id: Option<Arc<str>>,
    pub audience: Option<Audience>,
    /// By delivery mode, since each has its own lanes.
    cached: [Option<Arc<Route>>; 2],
}

impl Routes {
    pub fn new(sender: Principal, address: Address, origin: Origin, errand: Errand) -> Self {
        Self { sender, address, origin, errand, client_id: None, audience: None, cached: Default::default() }
    }

    pub fn forget(&mut self) {
        self.cached = Default::default();
    }

    pub fn get(&mut self, manager: &Manager, persistent: bool) -> Result<Arc<Route>, Refusal> {
        loop {
            let generation = manager.generation.load(Ordering::Acquire);
            let cached = self.cached[usize::from(persistent)].as_ref();
            if let Some(route) = cached.filter(|route| route.generation == generation) {
                return Ok(route.clone());
            }
            self.cached[usize::from(persistent)] = self.find(manager, persistent, generation)?.map(Arc::new);
        }
    }

    /// `None` if one of its queues has just been deleted.
    fn find(&self, manager: &Manager, persistent: bool, generation: u64) -> Result<Option<Route>, Refusal> {
        let (destination, origin) =
            (&manager.resolve_for(&self.sender, &self.address, self.origin)?, self.origin);
        if !names_audience(destination) {
            check_send(&self.sender, destination)?;
        } else if self.errand == Errand::Send {
            return Err(Refusal::NotPermitted(format!("only routers send to `{}`", self.address.name)));
        }
        let expansion = Expansion { destination, persistent, origin, client_id: self.client_id.as_deref() };
        let Some(mut branches) = branches(manager, expansion)? else { return Ok(None) };
        self.audience.map_or(Ok(()), |audience| audience.narrow(manager, expansion, &mut branches))?;

        let is_redirect = self.errand == Errand::Redirect;
        let is_new = self.errand == Errand::Send && !is_the_routers_own(destination);
        let is_bridged = is_new
            || (is_redirect
                && !is_the_routers_own(destination)
                && !matches!(self.audience, Some(Audience::Holder(_))));
        let hook = manager.hooks.read().bridges.clone().filter(|_| is_bridged && reaches(expansion));
        let mut bridges = Vec::new();
        for rules in hook.iter().flat_map(|hook| hook.local_bridges(destination)) {
            let bridge = rules.into_iter().map(|rule| bridged_to(manager, &self.sender, expansion, rule));
            let Some(bridge) = bridge.collect::<Result<_, _>>()? else { return Ok(None) };
            bridges.push(bridge);
        }

        let detects_duplicates =
            is_new && origin != Origin::Routed && manager.router.read().duplicate_window > 0;
        Ok(Some(Route {
            generation,
            branches,
            bridges,
            destination: detects_duplicates.then(|| DestinationHash::of(&destination.address().to_string())),
            witness: Witness::of(&self.sender, destination)
                .filter(|_| !is_redirect || origin == Origin::Routed),
            keeps_delivery_count: origin == Origin::Routed || self.errand == Errand::Move || is_redirect,
            needs_taker: is_redirect,
        }))
    }
}

/// What is temporary does not outlive the connection whose loss would cause a resend, and a repeated
/// lookup wants its answer. Neither is what a wildcard asks for.
fn is_the_routers_own(destination: &Destination) -> bool {
    let name = destination.address().name;
    QueueName::is_reserved(&name) || name == LOOKUP_TOPIC
}

fn names_audience(destination: &Destination) -> bool {
    matches!(destination, Destination::RemoteQueue(name, _) if Audience::named(name.as_str()).is_some())
}

/// Another router's publication does not reach a topic that is not global here.
fn reaches(expansion: Expansion<'_>) -> bool {
    expansion.origin != Origin::Routed
        || !matches!(expansion.destination, Destination::Topic { global: false, .. })
}

fn branches(manager: &Manager, expansion: Expansion<'_>) -> Result<Option<Vec<Branch>>, Refusal> {
    let topic = match expansion.destination {
        Destination::Topic { topic, .. } => Some(topic),
        Destination::Queue(_) | Destination::RemoteQueue(..) => None,
    };
    let Some(targets) = manager.expand(expansion)? else { return Ok(None) };
    let is_heard = reaches(expansion)
        && !is_the_routers_own(expansion.destination)
        && manager.outbox(expansion).is_none();
    let keeps_topic = names_audience(expansion.destination);
    let mut branches = vec![Branch {
        targets: SelectorIndex::new(targets),
        topic: topic.map(|topic| topic.as_str().into()),
        keeps_topic,
        overflow: None,
    }];
    let topics = manager.hooks.read().topics.clone().filter(|_| is_heard);
    for queue in topics.zip(topic).iter().flat_map(|(topics, topic)| topics.registered_queues(topic)) {
        let Some(branch) = fed_by_topic(manager, expansion, &queue, None) else { return Ok(None) };
        branches.push(branch);
    }
    Ok(Some(branches))
}

fn bridged_to(
    manager: &Manager,
    sender: &Principal,
    source: Expansion<'_>,
    rule: BridgeTarget,
) -> Result<Option<BridgedTo>, Refusal> {
    // The sender has named only the source.
    let destination = manager.resolve(&rule.to, Origin::Local).map_err(|refusal| match refusal {
        Refusal::UnknownDestination { router, name, .. } => {
            Refusal::UnknownDestination { router, kind: "bridge target", name }
        }
        other => other,
    });
    let mut denial = destination.iter().find_map(|destination| check_send(sender, destination).err());
    // All topics share the lane from another router, whose sender has long been confirmed.
    let must_not_wait =
        source.origin == Origin::Routed && matches!(source.destination, Destination::Topic { .. });
    let branches = if must_not_wait && !matches!(destination, Ok(Destination::Topic { .. })) {
        fed_by_topic(manager, source, &rule.to, denial.take()).map(|branch| vec![branch])
    } else {
        branches(manager, Expansion { destination: &destination?, origin: Origin::Local, ..source })?
    };
    Ok(branches.map(|branches| BridgedTo { rule, branches, denial }))
}

fn fed_by_topic(
    manager: &Manager,
    source: Expansion<'_>,
    queue: &Address,
    denial: Option<Refusal>,
) -> Option<Branch> {
    let targets = manager.resolve(queue, Origin::Local).and_then(|destination| {
        manager.expand(Expansion { destination: &destination, origin: Origin::Local, ..source })
    });
    let (targets, refusal) = match denial.map_or(targets, Err) {
        Ok(targets) => (targets?, None),
        Err(refusal) => (Targets::new(), Some(refusal)),
    };
    let dlq = manager.named(QueueName::DEAD_LETTER).expect("every router has it");
    Some(Branch {
        targets: SelectorIndex::new(targets),
        topic: None,
        keeps_topic: false,
        overflow: Some(Arc::new(Overflow { dlq, address: queue.without_kind(), refusal })),
    })
}
