//! Where a consumer of another router's queue stands: what has arrived, what its client has, and what the
//! queue's home has yet to hear. No I/O.

use std::collections::{BTreeMap, VecDeque};
use std::task::Poll;

use apus_kernel::services::{Delivery, FIRST_REMOTE_NUMBER, Outcome, Position, Refusal, Taken};
use apus_message::{Envelope, Message, Timestamp};
use apus_proto::route::{self as wire, Demand, Settlement, Supply, settlement};

const MAX_TAKE_BYTES: usize = 256 << 10;

/// What lasts as long as one channel. When that breaks, the home takes all its deliveries back.
#[derive(Default)]
struct Session {
    arrived: VecDeque<wire::Delivery>,
    /// The home's numbers, by ours.
    taken: BTreeMap<Position, u64>,
    held: BTreeMap<Position, u64>,
    /// Those of a lost transaction, by the home's numbers. They fail if the consumer turns out to live on.
    abandoned: Vec<u64>,
    /// What the next demand will say.
    news: Option<Demand>,
    last_demand: u64,
    /// Deliveries that were sent before the home saw this demand are void.
    last_recall: u64,
    answered: u64,
    idle: bool,
}

impl Session {
    fn news(&mut self) -> &mut Demand {
        self.news.get_or_insert_with(|| {
            self.last_demand += 1;
            Demand { id: self.last_demand, ..Demand::default() }
        })
    }

    fn recall(&mut self) {
        self.news().recall = true;
        self.last_recall = self.last_demand;
        self.arrived.clear();
    }

    fn settle(&mut self, mut numbers: Vec<u64>, outcome: settlement::Outcome, reason: String) {
        if outcome != settlement::Outcome::Accepted {
            // What has been sent since is younger, and must not overtake what comes back.
            self.recall();
        }
        let settlements = &mut self.news().settlements;
        match settlements.last_mut().filter(|last| last.outcome() == outcome && last.reason == reason) {
            Some(last) => last.numbers.append(&mut numbers),
            None => settlements.push(Settlement { numbers, outcome: outcome.into(), reason }),
        }
    }
}

#[derive(Default)]
pub(super) struct Standing {
    browses: bool,
    credit: u32,
    deliveries: u64,
    session: Option<Session>,
    /// There is no path, so a drain has nothing to wait for.
    pub is_away: bool,
    pub has_left: bool,
    pub refusal: Option<Refusal>,
}

impl Standing {
    pub fn new(browses: bool) -> Self {
        Self { browses, ..Self::default() }
    }

    pub fn begin_session(&mut self) {
        self.is_away = false;
        self.session.insert(Session::default()).news();
    }

    pub fn end_session(&mut self) {
        self.session = None;
    }

    /// Whether the home has acted on all that has happened here.
    pub fn is_heard(&self) -> bool {
        self.session.as_ref().is_none_or(|session| session.answered == session.last_demand)
    }

    pub fn is_finished(&self) -> bool {
        self.has_left
            && self.is_heard()
            && self.session.as_ref().is_none_or(|session| session.held.is_empty())
    }

    pub fn has_news(&self) -> bool {
        self.session.as_ref().is_some_and(|session| session.news.is_some())
    }

    pub fn next_demand(&mut self) -> Option<Demand> {
        Some(Demand { credit: self.credit, ..self.session.as_mut()?.news.take()? })
    }

    pub fn supplied(&mut self, supply: Supply) {
        let Some(session) = &mut self.session else { return };
        if supply.demand >= session.last_recall {
            session.arrived.extend(supply.deliveries);
        }
        (session.answered, session.idle) = (supply.demand, supply.idle);
    }

    pub fn set_credit(&mut self, credit: u32) {
        let before = std::mem::replace(&mut self.credit, credit);
        match &mut self.session {
            // Left here, they would be kept from other consumers.
            Some(session) if credit < before && !self.browses => session.recall(),
            Some(session) if credit != before => drop(session.news()),
            _ => {}
        }
    }

    pub fn take(&mut self, deliveries: &mut Vec<Delivery>) -> Poll<Taken> {
        if let Some(refusal) = &self.refusal {
            return Poll::Ready(Taken::Refused(refusal.clone()));
        }
        let before = deliveries.len();
        if let Some(session) = &mut self.session {
            let abandoned = std::mem::take(&mut session.abandoned);
            if !abandoned.is_empty() {
                session.settle(abandoned, settlement::Outcome::Failed, String::new());
            }
            let mut bytes = 0;
            while let Some(arrived) =
                session.arrived.pop_front_if(|_| self.credit > 0 && bytes < MAX_TAKE_BYTES)
            {
                let number = Position(FIRST_REMOTE_NUMBER.0 + self.deliveries);
                (self.deliveries, self.credit) = (self.deliveries + 1, self.credit - 1);
                bytes += arrived.sections.len();
                session.news().taken += 1;
                session.taken.extend((!self.browses).then_some((number, arrived.number)));
                deliveries.push(Delivery { number, message: message(arrived) });
            }
        }
        let is_idle = self.session.as_ref().map_or(self.is_away, |session| session.idle && self.is_heard());
        match deliveries.len() > before {
            true => Poll::Ready(Taken::Some),
            false if self.credit == 0 || is_idle => Poll::Ready(Taken::Nothing),
            false => Poll::Pending,
        }
    }

    pub fn hold(&mut self, numbers: &[Position]) {
        if let Some(Session { taken, held, .. }) = &mut self.session {
            held.extend(numbers.iter().filter_map(|number| taken.remove_entry(number)));
        }
    }

    /// Deliveries of an earlier session are not found: they have gone back already.
    pub fn settle(&mut self, numbers: &[Position], were_held: bool, outcome: Outcome) {
        let Some(session) = &mut self.session else { return };
        let from = if were_held { &mut session.held } else { &mut session.taken };
        let numbers: Vec<u64> = numbers.iter().filter_map(|number| from.remove(number)).collect();
        let (outcome, reason) = match outcome {
            _ if numbers.is_empty() => return,
            Outcome::Abandoned if were_held => return session.abandoned.extend(numbers),
            // They go back together when the consumer leaves, so that its loss counts against one of them.
            Outcome::Abandoned => return,
            Outcome::Accepted | Outcome::Dropped(_) => (settlement::Outcome::Accepted, String::new()),
            Outcome::Released => (settlement::Outcome::Released, String::new()),
            Outcome::Failed => (settlement::Outcome::Failed, String::new()),
            Outcome::Rejected(reason) => (settlement::Outcome::Rejected, reason),
        };
        session.settle(numbers, outcome, reason);
    }

    pub fn leave(&mut self) {
        (self.has_left, self.credit) = (true, 0);
        if let Some(session) = &mut self.session {
            session.recall();
            let held = session.held.values().copied().collect();
            let news = session.news();
            (news.leaves, news.held) = (true, held);
        }
    }
}

fn message(delivery: wire::Delivery) -> Message {
    let envelope = Envelope {
        persistent: delivery.persistent,
        priority: delivery.priority.try_into().unwrap_or(u8::MAX),
        expires_at: delivery.expires_at.map(Timestamp),
        delivery_count: delivery.delivery_count,
        ..Envelope::non_persistent()
    };
    Message { envelope, sections: delivery.sections }
}
