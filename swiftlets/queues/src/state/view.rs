//! A queue as the consumers with one selector, or with none, see it.
//!
//! For each priority a cursor moves through the messages, from memory or from disk, and notes those
//! that match, a window ahead of the consumers. So a selector sees the whole queue, and each message once.

use std::collections::{HashMap, VecDeque};
use std::ops::RangeInclusive;

use apus_amqp::AscendingMap;
use apus_kernel::services::Position;
use apus_message::Selector;

use super::pool::{PRIORITIES, Pool, Slot, cost};
use super::seat::SeatId;

#[derive(Clone, Copy)]
struct Candidate {
    cost: u64,
    /// False if the selector has yet to see it, because its body was not at hand.
    matched: bool,
}

#[derive(Default)]
struct Cursor {
    /// All below this have been looked at.
    next: Position,
    /// Some may have gone to another view since. They are weeded out when they come to the front.
    ready: AscendingMap<Position, Candidate>,
    ready_cost: u64,
}

impl Cursor {
    fn consider(&mut self, number: Position, slot: &Slot, selector: Option<&Selector>) {
        let verdict =
            selector.map_or(Some(true), |selector| slot.message().map(|message| selector.matches(message)));
        if verdict != Some(false) {
            let candidate = Candidate { cost: cost(slot.size), matched: verdict.is_some() };
            self.ready_cost += candidate.cost;
            self.ready_cost -= self.ready.insert(number, candidate).map_or(0, |old| old.cost);
        }
    }

    fn pop(&mut self) {
        self.ready_cost -= self.ready.pop_first().map_or(0, |candidate| candidate.cost);
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Front {
    Ready(Position),
    /// It takes a read to tell.
    OnDisk,
    Empty,
}

#[derive(Default)]
pub(super) struct View {
    pub selector: Option<Selector>,
    cursors: [Cursor; PRIORITIES],
    pub seats: usize,
    /// The seats that can take a message, in the order of their turns.
    pub hungry: VecDeque<(u64, SeatId)>,
    /// Counts deals. Each seat notes its last, and the one that was served longest ago is next.
    pub deals: u64,
    pub group_owners: HashMap<u16, SeatId>,
    /// A seat is hungry, and the disk may have something for it.
    pub awaits_disk: bool,
    /// The seats that were told so, and must hear if it has nothing.
    pub expectant: Vec<SeatId>,
}

impl View {
    pub fn new(selector: Option<Selector>) -> Self {
        Self { selector, ..Self::default() }
    }

    pub fn rewind(&mut self) {
        self.cursors = Default::default();
    }

    pub fn has_passed(&self, priority: u8, number: Position) -> bool {
        number < self.cursors[usize::from(priority)].next
    }

    pub fn wants(&self, priority: u8, number: Position) -> bool {
        self.cursors[usize::from(priority)].ready.get(number).is_some()
    }

    /// Shows it a message that has become free. One that is ahead of the cursor is found in its turn.
    pub fn offer(&mut self, number: Position, slot: &Slot, window: u64) {
        let cursor = &mut self.cursors[usize::from(slot.terms.priority)];
        if number >= cursor.next {
            return;
        }
        cursor.consider(number, slot, self.selector.as_ref());
        // The cursor backs away from what does not fit, which may then be left to the disk.
        while cursor.ready_cost > 2 * window
            && cursor.ready.len() > 1
            && let Some((last, candidate)) = cursor.ready.pop_last()
        {
            cursor.ready_cost -= candidate.cost;
            cursor.next = last;
        }
    }

    /// Moves a cursor over messages in memory, up to `through` or until its window is full.
    pub fn scan(&mut self, priority: usize, through: Position, window: u64, pool: &Pool) {
        let cursor = &mut self.cursors[priority];
        if cursor.next > through {
            return;
        }
        for (number, slot) in pool.range(cursor.next..=through) {
            if cursor.ready_cost >= window {
                cursor.next = number;
                return;
            }
            if slot.free && usize::from(slot.terms.priority) == priority {
                cursor.consider(number, slot, self.selector.as_ref());
            }
        }
        cursor.next = Position(through.0 + 1);
    }

    /// Moves a cursor as far as it can without the disk.
    pub fn advance(&mut self, priority: usize, window: u64, pool: &Pool) {
        let level = &pool.levels[priority];
        let ahead = level.paged.as_ref().filter(|paged| *paged.end() >= self.cursors[priority].next);
        self.scan(priority, ahead.map_or(level.last, |paged| Position(paged.start().0 - 1)), window, pool);
    }

    pub fn front_of(&mut self, priority: usize, window: u64, pool: &Pool) -> Front {
        loop {
            if self.cursors[priority].ready.is_empty() {
                self.advance(priority, window, pool);
            }
            let cursor = &mut self.cursors[priority];
            let Some((number, candidate)) = cursor.ready.first() else {
                return if cursor.next > pool.levels[priority].last { Front::Empty } else { Front::OnDisk };
            };
            match pool.get(number).filter(|slot| slot.free).map(Slot::message) {
                Some(None) => return Front::OnDisk,
                Some(Some(message))
                    if candidate.matched
                        || self.selector.iter().all(|selector| selector.matches(message)) =>
                {
                    return Front::Ready(number);
                }
                _ => cursor.pop(),
            }
        }
    }

    /// The oldest message of the highest priority.
    pub fn front(&mut self, window: u64, pool: &Pool) -> Front {
        let in_use = (0..PRIORITIES).rev().filter(|&priority| pool.levels[priority].last > Position(0));
        in_use
            .map(|priority| self.front_of(priority, window, pool))
            .find(|front| *front != Front::Empty)
            .unwrap_or(Front::Empty)
    }

    pub fn pop(&mut self, priority: u8) {
        self.cursors[usize::from(priority)].pop();
    }

    /// The number of the message `distance` places from the front, or of the last that is ready.
    pub fn number_ahead(&self, priority: u8, distance: usize) -> Option<Position> {
        self.cursors[usize::from(priority)].ready.keys().take(distance).last()
    }

    /// The run of messages at the front that have come back without their bodies.
    pub fn bodies_wanted(&self, priority: usize, pool: &Pool) -> Option<RangeInclusive<Position>> {
        let lacks_body =
            |number: &Position| pool.get(*number).is_some_and(|slot| slot.free && slot.message().is_none());
        let mut run = self.cursors[priority].ready.keys().take(1024).take_while(lacks_body);
        let first = run.next()?;
        Some(first..=run.last().unwrap_or(first))
    }

    /// Where the cursor has to go on from disk, if its window has room.
    pub fn scan_wanted(&self, priority: usize, window: u64, pool: &Pool) -> Option<RangeInclusive<Position>> {
        let (cursor, paged) = (&self.cursors[priority], pool.levels[priority].paged.as_ref()?);
        (paged.contains(&cursor.next) && cursor.ready_cost < window / 2).then(|| cursor.next..=*paged.end())
    }

    pub fn cursor(&self, priority: usize) -> Position {
        self.cursors[priority].next
    }
}
