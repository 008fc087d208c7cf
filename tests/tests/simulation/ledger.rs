//! The judge: what clients have sent, what they were given, and which promise that breaks.
//!
//! What a router's consumers have had belongs to the history of its disk. A backup saves it, a restore
//! goes back to it and a wipe clears it, so "once and in order" is checked across those too.

use std::collections::{BTreeMap, BTreeSet};

use apus_kernel::services::{Delivery, Position};

use crate::plan::{Place, Producer, Router};

/// Messages are numbered in the order in which they are sent.
pub type Id = u32;
/// Where a message is consumed.
pub type Sink = (Router, Place);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Breach {
    Lost,
    Repeated,
    Reordered,
    /// Changed, expired, in the wrong place, or a dead letter without its reason and origin.
    Wrong,
    Uncounted,
    /// The network has healed, and still something does not drain or converge.
    Stuck,
    /// A router has failed, or does not start.
    Failed,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Violation(pub Breach, pub String);

#[derive(Clone, Debug)]
pub struct Sent {
    pub producer: Producer,
    pub expires: bool,
    /// Where it may arrive, and whether it has to.
    pub sinks: BTreeMap<Sink, bool>,
    pub confirmed: bool,
    /// How often its origin had been wiped or restored.
    pub origin_disk: u32,
    /// How often its origin and its target had crashed.
    pub crashes: (u32, u32),
}

#[derive(Clone, Default)]
pub struct History {
    /// The number that each message has in its queue, and whether its acknowledgement is synced.
    consumed: BTreeMap<(Id, Place), (Position, bool)>,
    newest: BTreeMap<(Producer, u32, Place), Id>,
}

#[derive(Default)]
pub struct Account {
    pub history: History,
    pub disk: u32,
    pub crashes: u32,
    /// It has lost its subscription, or what it knew of others', since the network was last calm.
    pub lapsed: bool,
    /// What it had accepted on a disk that is lost. That may come again, at any time.
    accepted_before: BTreeSet<Id>,
}

#[derive(Default)]
pub struct Ledger {
    last_id: Id,
    pub sent: BTreeMap<Id, Sent>,
    accounts: BTreeMap<Router, Account>,
    arrived: BTreeSet<(Id, Sink)>,
    /// Copies that an end router held on a disk that is lost.
    forfeited: BTreeSet<(Id, Sink)>,
    pub violation: Option<Violation>,
}

/// The messages that never arrived, and may not have had to.
#[derive(Default)]
pub struct Missing {
    pub forfeited: u64,
    pub expired: u64,
    /// By origin, where neither end has crashed since.
    pub non_persistent: BTreeMap<Router, u64>,
}

impl Ledger {
    pub fn next_id(&mut self) -> Id {
        self.last_id += 1;
        self.last_id
    }

    pub fn account(&mut self, router: Router) -> &mut Account {
        self.accounts.entry(router).or_default()
    }

    pub fn report(&mut self, breach: Breach, what: String) {
        tracing::error!("{breach:?}: {what}");
        self.violation.get_or_insert(Violation(breach, what));
    }

    pub fn deliver(&mut self, sink: Sink, id: Id, delivery: &Delivery) {
        if let Err((breach, what)) = self.judge(sink, id, delivery) {
            self.report(breach, format!("message {id} {what} at {sink:?}: {:?}", self.sent.get(&id)));
        }
    }

    fn judge(&mut self, sink: Sink, id: Id, delivery: &Delivery) -> Result<(), (Breach, String)> {
        let sent = self.sent.get(&id).filter(|sent| sent.sinks.contains_key(&sink));
        let sent = sent.ok_or((Breach::Wrong, "does not belong".into()))?;
        self.arrived.insert((id, sink));
        let ((router, place), is_marked) = (sink, delivery.message.envelope.delivery_count > 0);
        let Account { history, accepted_before, .. } = self.accounts.entry(router).or_default();
        if let Some((number, is_settled)) = history.consumed.insert((id, place), (delivery.number, false)) {
            let how = match place {
                _ if !is_marked => "not marked as redelivered",
                Place::Fetched => return Ok(()),
                _ if number != delivery.number || !sent.producer.persistent => "as a second copy",
                _ if is_settled => "after its acknowledgement was synced",
                _ => return Ok(()),
            };
            return Err((Breach::Repeated, format!("comes again, {how},")));
        }
        if !matches!(place, Place::Fetched | Place::Roaming) && !accepted_before.contains(&id) {
            let newest = history.newest.entry((sent.producer, sent.origin_disk, place)).or_default();
            if id < *newest {
                return Err((Breach::Reordered, format!("comes after {newest}")));
            }
            *newest = id;
        }
        Ok(())
    }

    pub fn settle(&mut self, (router, place): Sink, id: Id) {
        if let Some((_, is_settled)) = self.account(router).history.consumed.get_mut(&(id, place)) {
            *is_settled = true;
        }
    }

    /// An end router's disk, which `held` these messages, is swapped for one that has `kept` those.
    pub fn replace_disk(
        &mut self,
        router: Router,
        held: &BTreeSet<Id>,
        kept: &BTreeSet<Id>,
        history: History,
    ) {
        for id in held.difference(kept) {
            let sent = &self.sent[id];
            let copies = sent.sinks.keys().filter(|sink| sent.producer.origin == router || sink.0 == router);
            self.forfeited.extend(copies.map(|sink| (*id, *sink)));
        }
        let account = self.account(router);
        let before = std::mem::replace(&mut account.history, history);
        account.accepted_before.extend(before.consumed.keys().map(|(id, _)| id).chain(held));
        account.disk += 1;
    }

    /// For when everything has drained.
    pub fn missing(&self) -> Result<Missing, Violation> {
        let mut missing = Missing::default();
        let crashes = |router| self.accounts.get(&router).map_or(0, |account| account.crashes);
        for (&id, sent) in self.sent.iter().filter(|(_, sent)| sent.confirmed) {
            let Producer { origin, target, persistent, .. } = sent.producer;
            let is_missing =
                |(sink, is_owed): &(&Sink, &bool)| **is_owed && !self.arrived.contains(&(id, **sink));
            for (&sink, _) in sent.sinks.iter().filter(is_missing) {
                if !persistent {
                    let is_counted = sent.crashes == (crashes(origin), crashes(target));
                    *missing.non_persistent.entry(origin).or_default() += u64::from(is_counted);
                } else if self.forfeited.contains(&(id, sink)) {
                    missing.forfeited += 1;
                } else if sent.expires {
                    missing.expired += 1;
                } else {
                    return Err(Violation(
                        Breach::Lost,
                        format!("message {id} never reached {sink:?}: {sent:?}"),
                    ));
                }
            }
        }
        Ok(missing)
    }
}
