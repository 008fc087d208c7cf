//! A lane as a router in between sees it. No I/O.
//!
//! While the next hop is away it stands in for the target: it takes each batch that follows on what is
//! here, and reports it as parked. When the next hop is back it stands in for the origin, whose new
//! batches wait until the parked ones have gone ahead. It never acknowledges anything itself, and the
//! target checks every batch, so whatever is stale or lost here costs only a resend.

use std::collections::VecDeque;

use apus_kernel::services::Position;
use apus_proto::route::{Batch, Mark, Piece, Progress, Receipt};

use crate::lane::marks::Marks;
use crate::lane::{WINDOW_BYTES, cost};

/// What a batch takes of the quota beside its content. It bounds the memory for their labels.
const BATCH_OVERHEAD: u64 = 1024;

/// All that is kept in memory of a parked batch. Labels are stored, so their tags never change.
#[derive(Clone, Copy, PartialEq, prost::Message)]
pub(super) struct Label {
    #[prost(message, required, tag = 1)]
    last: Mark,
    /// How much of that message has come so far, if it is not all.
    #[prost(uint64, optional, tag = 2)]
    partial: Option<u64>,
    /// What it takes of the window.
    #[prost(uint64, tag = 3)]
    weight: u64,
    /// What it takes of the quota.
    #[prost(uint64, tag = 4)]
    pub bytes: u64,
    #[prost(uint32, tag = 5)]
    messages: u32,
}

impl Label {
    fn of(batch: &Batch, last: &Piece) -> Self {
        let weight = |piece: &Piece| match piece.remaining {
            0 => cost(end(piece).min(WINDOW_BYTES)),
            _ => piece.sections.len() as u64,
        };
        Self {
            last: Mark { epoch: batch.epoch, number: last.number },
            partial: (last.remaining > 0).then_some(end(last)),
            weight: batch.pieces.iter().map(weight).sum(),
            bytes: prost::Message::encoded_len(batch) as u64 + BATCH_OVERHEAD,
            messages: batch.pieces.iter().filter(|piece| piece.remaining == 0).count() as u32,
        }
    }

    fn progress(&self) -> Option<Progress> {
        self.partial.map(|bytes| Progress { message: Some(self.last), bytes })
    }
}

fn end(piece: &Piece) -> u64 {
    piece.offset.saturating_add(piece.sections.len() as u64)
}

#[derive(Debug, PartialEq)]
pub(super) enum Verdict {
    Pass,
    /// Call `park` or `refuse`.
    Park(Label),
    /// The receipt that is now due says all there is to say.
    Answered,
}

/// One attempt to send the parked batches on.
#[derive(Default)]
struct Onward {
    attempt: u64,
    answer: Option<Receipt>,
    /// Nothing is sent until an answer has said that it would be taken.
    is_welcome: bool,
    /// So many batches from the front have been sent. So many of those have arrived, but stay until the
    /// rest of their message has.
    sent: usize,
    arrived: usize,
    sent_marks: Marks,
    /// The last whole message that was sent.
    predecessor: Option<Mark>,
}

#[derive(Default)]
pub(super) struct ParkedLane {
    /// The attempt of whoever sends to us.
    pub attempt: u64,
    window: Option<u64>,
    pub acknowledged: Marks,
    /// What is parked further on.
    pub beyond: Marks,
    batches: VecDeque<(Position, Label)>,
    /// The whole messages among those.
    held: Marks,
    pub bytes: u64,
    /// Absent while the next hop is away.
    onward: Option<Onward>,
    /// Why no more is parked.
    pub refusal: Option<String>,
    gap: Option<u64>,
    pub receipt_due: bool,
    /// Batches that the driver is to remove from the disk.
    pub removed: Vec<Position>,
}

impl ParkedLane {
    pub fn is_empty(&self) -> bool {
        self.batches.is_empty()
    }

    /// Nothing of the lane is known to be parked, here or further on.
    pub fn is_idle(&self) -> bool {
        self.batches.is_empty() && self.beyond.is_empty()
    }

    pub fn messages(&self) -> u64 {
        self.batches.iter().map(|(_, label)| u64::from(label.messages)).sum()
    }

    /// Begins an attempt by a new way, or with `None` notes that the next hop is away.
    pub fn set_onward(&mut self, attempt: Option<u64>) {
        self.onward = attempt.map(|attempt| Onward { attempt, ..Onward::default() });
        self.refusal = None;
        self.receipt_due = true;
    }

    pub fn is_passing(&self) -> bool {
        self.onward.as_ref().is_some_and(|onward| onward.arrived == self.batches.len())
    }

    fn is_further_on(&self, mark: Mark) -> bool {
        self.acknowledged.covers(mark) || self.beyond.covers(mark)
    }

    fn has(&self, mark: Mark) -> bool {
        self.is_further_on(mark) || self.held.covers(mark)
    }

    pub fn offer(&mut self, batch: &Batch) -> Verdict {
        (self.attempt, self.window) = (batch.attempt, batch.window);
        if self.is_passing() {
            return Verdict::Pass;
        }
        self.receipt_due = true;
        let mark = |piece: &Piece| Mark { epoch: batch.epoch, number: piece.number };
        let first_new = batch.pieces.iter().find(|piece| !self.has(mark(piece)));
        let begun = self.batches.back().filter(|(_, label)| Some(label.last) == first_new.map(mark));
        let have = begun.and_then(|(_, label)| label.partial).unwrap_or(0);
        let follows = batch.predecessor.is_none_or(|mark| self.has(mark))
            && first_new.is_none_or(|piece| piece.offset <= have);
        let is_news = first_new.is_some_and(|piece| piece.remaining == 0 || end(piece) > have);
        match batch.pieces.last() {
            _ if follows && !is_news => {}
            Some(last) if follows && self.onward.is_none() && self.refusal.is_none() => {
                return Verdict::Park(Label::of(batch, last));
            }
            _ => self.gap = Some(batch.attempt),
        }
        Verdict::Answered
    }

    pub fn park(&mut self, number: Position, label: Label) {
        self.held.extend(label.partial.is_none().then_some(label.last));
        self.bytes += label.bytes;
        self.batches.push_back((number, label));
    }

    pub fn refuse(&mut self, why: String) {
        (self.refusal, self.gap) = (Some(why), Some(self.attempt));
    }

    /// Drops the newest batches.
    pub fn evict_down_to(&mut self, bytes: u64) {
        let fits = |total: &mut u64, (_, label): &(Position, Label)| {
            *total += label.bytes;
            (*total <= bytes).then_some(())
        };
        self.truncate(self.batches.iter().scan(0, fits).count());
    }

    pub fn give_up(&mut self) {
        self.beyond = Marks::default();
        self.truncate(0);
    }

    fn truncate(&mut self, length: usize) {
        for (number, label) in self.batches.split_off(length) {
            self.bytes -= label.bytes;
            self.removed.push(number);
        }
        let whole = self.batches.iter().filter(|(_, label)| label.partial.is_none());
        self.held = whole.map(|(_, label)| label.last).collect();
        if let Some(onward) = &mut self.onward {
            (onward.sent, onward.arrived) = (onward.sent.min(length), onward.arrived.min(length));
        }
        self.receipt_due = true;
    }

    /// Any other receipt is for another sender or from off our way, and only its acknowledgements hold here.
    pub fn is_answered_by(&self, receipt: &Receipt) -> bool {
        let is_ours = |attempt| self.onward.as_ref().is_some_and(|onward| onward.attempt == attempt);
        receipt.attempt.is_none_or(|attempt| attempt == self.attempt || is_ours(attempt))
    }

    /// Takes a receipt from the target's side.
    pub fn hear(&mut self, receipt: Receipt) {
        let ours = self.onward.as_ref().map(|onward| onward.attempt);
        let is_answer = self.is_answered_by(&receipt);
        let before = self.acknowledged.clone();
        if is_answer && receipt.parked_at.is_none() {
            // The target knows best: it may have been restored.
            self.acknowledged = Marks::default();
        }
        self.acknowledged.extend(receipt.acknowledged.iter().copied());
        let beyond = if is_answer { receipt.parked.clone() } else { self.beyond.to_wire() };
        self.beyond = beyond.into_iter().filter(|mark| !self.acknowledged.covers(*mark)).collect();
        self.receipt_due |= is_answer || self.acknowledged != before;
        self.release();
        if receipt.gap == Some(self.attempt) {
            self.gap = receipt.gap;
        }
        let Some(onward) = self.onward.as_mut().filter(|_| is_answer) else { return };
        if receipt.gap == ours {
            *onward = Onward { attempt: onward.attempt.wrapping_add(1), ..Onward::default() };
        }
        if let Some(Progress { message, bytes }) = receipt.progress {
            let is_reached =
                |label: &Label| Some(label.last) == message && label.partial.is_some_and(|end| end <= bytes);
            let among_sent = self.batches.range(..onward.sent).rposition(|(_, label)| is_reached(label));
            onward.arrived = onward.arrived.max(among_sent.map_or(0, |index| index + 1));
            onward.arrived +=
                self.batches.range(onward.arrived..).take_while(|(_, it)| is_reached(it)).count();
            onward.sent = onward.sent.max(onward.arrived);
        }
        onward.is_welcome |= receipt.blocked.is_none();
        onward.answer = Some(receipt);
    }

    /// Drops what is further on, and whatever the origin has given up before that.
    fn release(&mut self) {
        let sent = self.onward.as_ref().map_or(0, |onward| onward.sent);
        let is_done = |(_, label): &(Position, Label)| self.is_further_on(label.last);
        let mut done = self.batches.range(..sent).rposition(is_done).map_or(0, |index| index + 1);
        done += self.batches.range(done..).take_while(|batch| is_done(batch)).count();
        for (number, label) in self.batches.drain(..done) {
            self.bytes -= label.bytes;
            self.removed.push(number);
        }
        if self.batches.is_empty() {
            self.held = Marks::default();
        }
        if let Some(onward) = &mut self.onward {
            (onward.sent, onward.arrived) = (sent.saturating_sub(done), onward.arrived.saturating_sub(done));
        }
    }

    /// The batch to send on, if the window has room for it.
    pub fn next_to_send(&self) -> Option<Position> {
        let onward = self.onward.as_ref().filter(|onward| onward.is_welcome)?;
        let (number, label) = self.batches.get(onward.sent)?;
        let window = onward.answer.as_ref()?.window.unwrap_or(WINDOW_BYTES).min(WINDOW_BYTES);
        let in_flight: u64 = self.batches.range(onward.arrived..onward.sent).map(|(_, it)| it.weight).sum();
        (in_flight == 0 || in_flight + label.weight <= window).then_some(*number)
    }

    /// Takes what `next_to_send` has named, as it was read. If it is damaged, or what it follows has been
    /// lost further on, it is dropped with all behind it, and the origin sends that again.
    pub fn send(&mut self, batch: Option<Batch>) -> Option<Batch> {
        let onward = self.onward.as_ref()?;
        let (index, has) = (onward.sent, |mark| self.is_further_on(mark) || onward.sent_marks.covers(mark));
        let before = index.checked_sub(1).map(|index| self.batches[index].1.last);
        let follows = |batch: &Batch| {
            let continued = batch.pieces.first().filter(|piece| piece.offset > 0);
            let continued = continued.map(|piece| Mark { epoch: batch.epoch, number: piece.number });
            batch.predecessor.is_none_or(has)
                && continued.is_none_or(|mark| has(mark) || before == Some(mark))
        };
        let Some(mut batch) = batch.filter(follows) else {
            self.truncate(index);
            return None;
        };
        let (label, onward) = (self.batches[index].1, self.onward.as_mut()?);
        onward.sent += 1;
        if label.partial.is_none() {
            onward.sent_marks.extend([label.last]);
            onward.predecessor = Some(label.last);
        }
        // The origin would neither send nor name what is acknowledged, and the next hub may not know of it.
        batch
            .pieces
            .retain(|piece| !self.acknowledged.covers(Mark { epoch: batch.epoch, number: piece.number }));
        let predecessor = batch.predecessor.filter(|mark| !self.acknowledged.covers(*mark));
        Some(Batch { predecessor, attempt: onward.attempt, window: None, ..batch })
    }

    /// The attempt that has yet to ask how things stand further on.
    pub fn unanswered(&self) -> Option<u64> {
        self.onward.as_ref().filter(|onward| onward.answer.is_none()).map(|onward| onward.attempt)
    }

    /// Asks for a receipt, and shows whether what has been sent has arrived. The caller names the lane.
    pub fn probe(&self) -> Option<Batch> {
        let onward = self.onward.as_ref().filter(|_| !self.is_idle())?;
        let label =
            self.batches.get(onward.sent.saturating_sub(1)).map(|(_, label)| *label).unwrap_or_default();
        let piece = |offset| Piece { number: label.last.number, offset, remaining: 1, ..Piece::default() };
        Some(Batch {
            epoch: label.last.epoch,
            predecessor: onward.predecessor.filter(|mark| !self.is_further_on(*mark)),
            attempt: onward.attempt,
            pieces: label.partial.filter(|_| onward.sent > onward.arrived).map(piece).into_iter().collect(),
            ..Batch::default()
        })
    }

    /// Why the router further on holds back.
    pub fn blocked(&self) -> Option<&str> {
        self.onward.as_ref()?.answer.as_ref()?.blocked.as_deref()
    }

    /// For the origin's side. It may leave once what is parked is synced. The caller names the lane.
    pub fn receipt(&mut self, here: &str) -> Receipt {
        self.receipt_due = false;
        let answer = self.onward.as_ref().and_then(|onward| onward.answer.as_ref());
        let relayed = answer.filter(|_| self.is_passing());
        let is_draining = self.onward.is_some() && !self.is_passing();
        let draining = is_draining.then(|| format!("router `{here}` to pass on what it has parked"));
        let mut parked = self.beyond.clone();
        parked.extend(self.held.to_wire());
        Receipt {
            acknowledged: self.acknowledged.to_wire(),
            gap: self.gap,
            blocked: self.blocked().map(String::from).or(draining).or_else(|| self.refusal.clone()),
            progress: match relayed {
                Some(answer) => answer.progress,
                None => self.batches.back().and_then(|(_, label)| label.progress()),
            },
            attempt: Some(self.attempt),
            parked: parked.to_wire(),
            parked_at: match relayed.filter(|_| self.is_empty()) {
                Some(answer) => answer.parked_at.clone(),
                None => Some(here.into()),
            },
            window: relayed.map_or(self.window, |answer| answer.window),
            ..Receipt::default()
        }
    }
}
