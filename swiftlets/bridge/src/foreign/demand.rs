//! What the local consumers and browsers of a stand-in ask for, shared between them and the bridge's task.
//!
//! Consumers take, and the bridge enqueues, under this lock. So a consumer that has found nothing since the
//! last enqueue is sure to want all its credit, and only such credit is passed on to the other broker.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::task::Waker;

use apus_message::{Kind, Message, Selector};
use parking_lot::Mutex;

/// Whether the other broker has had its chance since the consumer began to ask. Until then the consumer
/// is not told that there is nothing, which would end a `receiveNoWait`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Inquiry {
    Wanted,
    UnderWay,
    #[default]
    Answered,
}

#[derive(Default)]
pub struct Seat {
    pub selector: Option<Selector>,
    pub credit: u32,
    /// It has found nothing since the last enqueue.
    pub is_starved: bool,
    pub inquiry: Inquiry,
    pub waker: Option<Waker>,
}

impl Seat {
    /// Makes it look at its queue before it counts as starved again.
    pub fn rouse(&mut self) {
        self.is_starved = false;
        self.waker.take().into_iter().for_each(Waker::wake);
    }

    pub fn answer(&mut self) {
        if std::mem::take(&mut self.inquiry) != Inquiry::Answered {
            self.rouse();
        }
    }
}

#[derive(Default)]
pub struct Browsing {
    /// How many more it would like, until the bridge has asked for them.
    pub wanted: u32,
    /// How many are still to come of those asked for.
    pub awaited: Option<u32>,
    pub messages: VecDeque<Message>,
    pub end: Option<Result<(), String>>,
    pub waker: Option<Waker>,
}

impl Browsing {
    pub fn wake(&mut self) {
        self.waker.take().into_iter().for_each(Waker::wake);
    }
}

/// How consumers' selectors are passed on, so that nothing is taken from a queue that none of them wants.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Narrowing {
    None,
    /// Each has a foreign consumer of its own.
    Each,
    /// They share one, which keeps a topic's messages in order.
    Union,
}

#[derive(Default)]
pub struct State {
    pub last_number: u64,
    pub seats: BTreeMap<u64, Seat>,
    pub browsers: BTreeMap<u64, Browsing>,
    pub bridge: Option<Waker>,
    /// Why the other broker cannot be asked.
    pub outage: Option<String>,
    /// Of the foreign destination, once that is known.
    pub kind: Option<Kind>,
}

pub type Demand = Mutex<State>;

impl State {
    pub fn next_number(&mut self) -> u64 {
        self.last_number += 1;
        self.last_number
    }

    pub fn wake_bridge(&mut self) {
        self.bridge.take().into_iter().for_each(Waker::wake);
    }

    pub fn selectors(&self) -> BTreeSet<Option<&str>> {
        self.seats.values().map(|seat| seat.selector.as_ref().map(Selector::as_str)).collect()
    }

    pub fn set_reachable(&mut self, kind: Kind) {
        (self.outage, self.kind) = (None, Some(kind));
        self.browsers.values_mut().for_each(Browsing::wake);
    }

    pub fn set_outage(&mut self, cause: String) {
        self.seats.values_mut().for_each(Seat::answer);
        for browser in self.browsers.values_mut() {
            browser.end.get_or_insert(Err(cause.clone()));
            browser.wake();
        }
        self.outage = Some(cause);
    }

    /// The seats that can be dealt to, by the selector that is passed on for them.
    pub fn groups(
        &mut self,
        narrowing: Narrowing,
        has_standby: bool,
    ) -> BTreeMap<Option<String>, Vec<&mut Seat>> {
        let union = (narrowing == Narrowing::Union).then(|| {
            let each = self.selectors().into_iter().map(|selector| Some(format!("({})", selector?)));
            Some(each.collect::<Option<Vec<_>>>()?.join(" OR "))
        });
        let mut groups = BTreeMap::<_, Vec<_>>::new();
        for (place, seat) in self.seats.values_mut().enumerate() {
            if has_standby && place > 0 {
                seat.answer();
                continue;
            }
            let own = seat.selector.as_ref().filter(|_| narrowing == Narrowing::Each);
            let selector = union.clone().unwrap_or_else(|| own.map(|own| own.as_str().into()));
            groups.entry(selector).or_default().push(seat);
        }
        groups
    }
}
