//! Browsing: copies of what a queue holds, by priority and then in order, a read at a time.
//! It shows messages that consumers have and have not settled, but none that is expired or not yet due,
//! except in a lane.

use std::collections::VecDeque;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};

use apus_kernel::services::{Consumer, Delivery, Held, Outcome, Position, StoredMessage, Taken};
use apus_message::{Message, Selector};

use crate::chores;
use crate::consumer::HeldDeliveries;
use crate::queue::Queue;
use crate::state::PRIORITIES;

const MAX_TAKE_BYTES: u64 = 256 << 10;

struct Page {
    priority: u8,
    through: Position,
    deliveries: Vec<Delivery>,
}

pub(crate) struct Browser {
    queue: Arc<Queue>,
    selector: Option<Selector>,
    credit: u32,
    /// For each priority, the highest number that has been read.
    seen: [Position; PRIORITIES],
    reading: Option<Pin<Box<dyn Future<Output = Option<Page>> + Send>>>,
    unsent: VecDeque<Delivery>,
}

impl Browser {
    pub fn new(queue: Arc<Queue>, selector: Option<Selector>) -> Self {
        Self { queue, selector, credit: 0, seen: Default::default(), reading: None, unsent: VecDeque::new() }
    }

    fn read(&self, priority: u8, last: Position) -> impl Future<Output = Option<Page>> + use<> {
        let (queue, selector, from) =
            (self.queue.clone(), self.selector.clone(), Position(self.seen[usize::from(priority)].0 + 1));
        let owner = queue.clone();
        let page = move |stored: Vec<StoredMessage>| {
            let (through, now) = (stored.last().map_or(last, |last| last.number), owner.context.now());
            let mut found: Vec<_> = owner.locked.lock().state.unstored(priority, from..=through).collect();
            found.extend(stored.into_iter().filter_map(|stored| Some((stored.number, stored.message.ok()?))));
            found.sort_by_key(|(number, _)| *number);
            let is_lane = owner.locked.lock().state.policy.in_transit;
            let is_shown = |message: &Message| {
                let is_current = !message.envelope.is_expired(now)
                    && message.handling().deliver_at.is_none_or(|due| due <= now);
                (is_current || is_lane) && selector.iter().all(|selector| selector.matches(message))
            };
            let shown = found.into_iter().filter(|(_, message)| is_shown(message));
            Page {
                priority,
                through,
                deliveries: shown.map(|(number, message)| Delivery { number, message }).collect(),
            }
        };
        async move { chores::read(&queue, queue.store.written(), (priority, from..=last), None, page).await }
    }
}

impl Consumer for Browser {
    fn set_credit(&mut self, credit: u32) {
        self.credit = credit;
    }

    fn poll_take(&mut self, cx: &mut Context<'_>, deliveries: &mut Vec<Delivery>) -> Poll<Taken> {
        if self.credit == 0 {
            return Poll::Ready(Taken::Nothing);
        }
        while self.unsent.is_empty() {
            if let Some(reading) = &mut self.reading {
                let page = ready!(reading.as_mut().poll(cx));
                self.reading = None;
                let Some(page) = page else { return Poll::Ready(Taken::Closed) };
                self.seen[usize::from(page.priority)] = page.through;
                self.unsent = page.deliveries.into();
                continue;
            }
            let state = &mut self.queue.locked.lock().state;
            let mut levels =
                (0..PRIORITIES as u8).rev().map(|priority| (priority, state.last_number(priority)));
            match levels.find(|&(priority, last)| last > self.seen[usize::from(priority)]) {
                Some((priority, last)) => self.reading = Some(Box::pin(self.read(priority, last))),
                None if state.deleted => return Poll::Ready(Taken::Closed),
                None => {
                    state.wake_on_enqueue(cx.waker());
                    return Poll::Ready(Taken::Nothing);
                }
            }
        }
        let mut bytes = 0;
        while let Some(delivery) = self.unsent.pop_front_if(|_| self.credit > 0 && bytes < MAX_TAKE_BYTES) {
            self.credit -= 1;
            bytes += delivery.message.size();
            deliveries.push(delivery);
        }
        Poll::Ready(Taken::Some)
    }

    fn settle(&mut self, _: &[Position], _: Outcome) -> Position {
        Position(0)
    }

    fn hold(&mut self, _: &[Position]) -> Box<dyn Held> {
        Box::new(HeldDeliveries { queue: self.queue.clone(), numbers: Vec::new(), seats: [].into() })
    }
}

impl Drop for Browser {
    fn drop(&mut self) {
        // Clears its waker out. Other browsers register theirs again.
        self.queue.update(|state, effects| state.wake_browsers(effects));
    }
}
