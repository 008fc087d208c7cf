//! The target's side of a lane: turns batches, in whatever order and however often they come, into
//! each message once and in order. No I/O.

use std::collections::VecDeque;

use apus_kernel::RouterSettings;
use apus_message::{Envelope, Message, Timestamp};
use apus_proto::route::{Batch, Mark, Piece, Progress, Receipt};
use bytes::Bytes;

use super::epochs::EARLIER_RUNS_NAMED;
use super::marks::Marks;
use super::{WINDOW_BYTES, cost};

pub(super) struct Receiving {
    persistent: bool,
    /// What is in `inbox` or beyond it.
    received: Marks,
    /// What is safely in its queue.
    pub acknowledged: Marks,
    /// The origin's runs that a later one has overtaken. Only a non-persistent lane has any.
    overtaken: Vec<u64>,
    /// The start of a large message.
    partial: Option<(Mark, Vec<u8>)>,
    progress: Option<Progress>,
    inbox: VecDeque<(Mark, Message)>,
    inbox_cost: u64,
    /// The whole of the message in `partial`, and the run that is being delivered.
    partial_cost: u64,
    run_cost: u64,
    /// The origin's latest attempt that was found to have a hole.
    gap: Option<u64>,
    blocked: Option<String>,
    /// Those of the latest batch.
    attempt: u64,
    window: Option<u64>,
    pub receipt_due: bool,
}

/// Such a piece's bytes are kept as they are, so they must not pin the link's buffer.
pub(super) fn is_whole(piece: &Piece) -> bool {
    piece.offset == 0 && piece.remaining == 0
}

impl Receiving {
    pub fn new(persistent: bool, stored: Marks) -> Self {
        Self {
            persistent,
            received: stored.clone(),
            acknowledged: stored,
            overtaken: Vec::new(),
            partial: None,
            progress: None,
            inbox: VecDeque::new(),
            inbox_cost: 0,
            partial_cost: 0,
            run_cost: 0,
            gap: None,
            blocked: None,
            attempt: 0,
            window: None,
            receipt_due: false,
        }
    }

    /// `floor` gives the number below which the origin has said it holds nothing of an epoch.
    pub fn receive(&mut self, batch: Batch, floor: impl Fn(u64) -> u64) {
        if self.overtaken.contains(&batch.epoch) {
            return;
        }
        if !self.persistent && !batch.earlier_epochs.is_empty() {
            self.overtaken = batch.earlier_epochs.iter().take(EARLIER_RUNS_NAMED).copied().collect();
        }
        for epoch in batch.predecessor.map(|mark| mark.epoch).into_iter().chain([batch.epoch]) {
            if let Some(below) = floor(epoch).checked_sub(1) {
                self.received.raise(Mark { epoch, number: below });
                self.acknowledged.raise(Mark { epoch, number: below });
            }
        }
        (self.attempt, self.window) = (batch.attempt, batch.window);
        let waiting = self.inbox.len();
        let follows = batch.predecessor.is_none_or(|mark| self.has(mark));
        if !(follows && batch.pieces.into_iter().all(|piece| self.take(batch.epoch, piece))) {
            self.gap = Some(batch.attempt);
            self.receipt_due = true;
        }
        // New messages are answered when they are stored.
        self.receipt_due |= self.inbox.len() == waiting;
    }

    /// The memory that it holds. A message that has begun counts in full, so that it can always end.
    pub fn memory(&self) -> u64 {
        self.inbox_cost + self.run_cost + self.partial.as_ref().map_or(0, |_| self.partial_cost)
    }

    /// The most that the batch would add to that.
    pub fn growth(&self, batch: &Batch) -> u64 {
        let begins_here = |piece: &&Piece| {
            let mark = Mark { epoch: batch.epoch, number: piece.number };
            piece.offset == 0
                && !self.has(mark)
                && self.partial.as_ref().is_none_or(|(begun, _)| *begun != mark)
        };
        let size = |piece: &Piece| {
            piece.remaining.min(RouterSettings::MESSAGE_SIZE_CEILING.0) + piece.sections.len() as u64
        };
        batch.pieces.iter().filter(begins_here).map(|piece| cost(size(piece))).sum()
    }

    fn has(&self, mark: Mark) -> bool {
        self.received.covers(mark)
    }

    /// False if the piece does not fit on to what is here.
    fn take(&mut self, epoch: u64, piece: Piece) -> bool {
        let mark = Mark { epoch, number: piece.number };
        let size = piece.offset.saturating_add(piece.sections.len() as u64).saturating_add(piece.remaining);
        let is_duplicate = self.has(mark);
        #[cfg(feature = "sabotage")]
        let is_duplicate = is_duplicate && crate::sabotage::checks_duplicates();
        if is_duplicate {
            self.progress = (piece.remaining > 0).then_some(Progress { message: Some(mark), bytes: size });
            return true;
        }
        let have = self
            .partial
            .as_ref()
            .filter(|(begun, _)| *begun == mark)
            .map_or(0, |(_, begun)| begun.len() as u64);
        self.progress = (have > 0).then_some(Progress { message: Some(mark), bytes: have });
        if self.inbox_cost >= WINDOW_BYTES
            || size > RouterSettings::MESSAGE_SIZE_CEILING.0
            || piece.offset > have
        {
            return false;
        }
        let begun = self.partial.take().filter(|_| have > 0);
        let sections = if is_whole(&piece) {
            piece.sections
        } else {
            let mut sections = begun.map(|(_, begun)| begun).unwrap_or_default();
            let new = piece.sections.get((have - piece.offset) as usize..);
            sections.extend_from_slice(new.unwrap_or_default());
            if piece.remaining > 0 {
                self.progress = Some(Progress { message: Some(mark), bytes: sections.len() as u64 });
                (self.partial, self.partial_cost) = (Some((mark, sections)), cost(size));
                return true;
            }
            Bytes::from(sections.into_boxed_slice())
        };
        let envelope = Envelope {
            persistent: self.persistent,
            priority: piece.priority.try_into().unwrap_or(u8::MAX),
            expires_at: piece.expires_at.map(Timestamp),
            delivery_count: piece.delivery_count,
            bridged: piece.bridged,
            topic: piece.topic.map(Into::into),
        };
        self.received.raise(mark);
        self.inbox_cost += cost(size);
        self.inbox.push_back((mark, Message { envelope, sections }));
        true
    }

    /// The next messages that have one epoch and one destination.
    pub fn next_run(&mut self) -> (VecDeque<Mark>, VecDeque<Message>) {
        self.run_cost = 0;
        let Some((first, message)) = self.inbox.front() else { return Default::default() };
        let alike = |(mark, other): &&(Mark, Message)| {
            mark.epoch == first.epoch && other.envelope.topic == message.envelope.topic
        };
        let length = self.inbox.iter().take_while(alike).count();
        self.run_cost = self.inbox.range(..length).map(|(_, message)| cost(message.size())).sum();
        self.inbox_cost -= self.run_cost;
        self.inbox.drain(..length).unzip()
    }

    pub fn stored(&mut self, mark: Mark) {
        self.acknowledged.raise(mark);
        self.receipt_due = true;
    }

    pub fn set_blocked(&mut self, blocked: Option<String>) {
        self.receipt_due |= blocked != self.blocked;
        self.blocked = blocked;
    }

    pub fn is_settled(&self) -> bool {
        self.received == self.acknowledged
    }

    /// Each says everything, so any may be lost. The caller names the lane.
    pub fn receipt(&mut self) -> Receipt {
        self.receipt_due = false;
        Receipt {
            acknowledged: self.acknowledged.to_wire(),
            gap: self.gap,
            blocked: self.blocked.clone(),
            progress: self.progress,
            attempt: Some(self.attempt),
            window: self.window,
            ..Receipt::default()
        }
    }
}
