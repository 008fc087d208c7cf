//! The origin's side of a lane, for one attempt: from the oldest message until a gap or a new path.
//! No I/O.

use std::collections::VecDeque;

use apus_kernel::services::{Delivery, Position};
use apus_proto::route::{Batch, Mark, Piece, Progress, Receipt};

use super::epochs::Epochs;
use super::marks::Marks;
use super::{WINDOW_BYTES, cost};

/// Other lanes get their turn on the link after this much.
const BATCH_BYTES: usize = 128 << 10;
/// The window until the routers in between have said what they have room for.
const FIRST_WINDOW_BYTES: u64 = 256 << 10;
/// Parked messages take nothing of the window, but each takes some memory here.
pub(super) const MAX_UNACKNOWLEDGED: usize = 250_000;

pub(super) struct Sending {
    pub attempt: u64,
    /// Taken from the queue. The front one has been sent up to `offset`.
    pub unsent: VecDeque<Delivery>,
    offset: usize,
    /// How much of that the target has reported.
    offset_arrived: usize,
    in_flight: VecDeque<(Mark, u64)>,
    /// So many at the front of `in_flight` are parked, and not part of its cost.
    parked: usize,
    in_flight_cost: u64,
    window: u64,
    /// What receipts have said, which may concern messages that are yet to be taken from the queue.
    acknowledged: Marks,
    parked_marks: Marks,
    progress: Option<Progress>,
    /// Nothing is sent until a receipt has said that it would be taken.
    pub held_back: bool,
    /// Something that was sent or parked is missing.
    pub is_broken: bool,
    pub sent_through: Position,
}

impl Sending {
    pub fn new(attempt: u64) -> Self {
        Self {
            attempt,
            unsent: VecDeque::new(),
            offset: 0,
            offset_arrived: 0,
            in_flight: VecDeque::new(),
            parked: 0,
            in_flight_cost: 0,
            window: WINDOW_BYTES,
            acknowledged: Marks::default(),
            parked_marks: Marks::default(),
            progress: None,
            held_back: false,
            is_broken: false,
            sent_through: Position(0),
        }
    }

    pub fn start_small(&mut self) {
        self.window = FIRST_WINDOW_BYTES;
    }

    pub fn can_send(&self) -> bool {
        !self.unsent.is_empty()
            && !self.held_back
            && self.in_flight.len() < MAX_UNACKNOWLEDGED
            && self.in_flight_cost + ((self.offset - self.offset_arrived) as u64) < self.window
    }

    pub fn awaits_receipt(&self) -> bool {
        self.held_back || self.in_flight.len() > self.parked || self.offset > self.offset_arrived
    }

    pub fn parked(&self) -> usize {
        self.parked
    }

    /// With nothing that can be sent, the batch has no content and asks for a receipt. The caller names the lane.
    pub fn next_batch(&mut self, epochs: &Epochs) -> Batch {
        let predecessor = self.in_flight.back().map(|(mark, _)| *mark);
        let mut batch = Batch { predecessor, attempt: self.attempt, ..Batch::default() };
        // In the middle of a message, an empty piece shows whether the last ones have arrived.
        let mut room = if self.can_send() { BATCH_BYTES.min(self.window as usize) } else { 0 };
        batch.pieces.reserve(self.unsent.len().min(room / cost(0) as usize));
        while self.can_send() || self.offset > 0 {
            let Delivery { number, message } = &mut self.unsent[0];
            let (mark, rest) = (epochs.mark(*number), message.sections.len() - self.offset);
            if !batch.pieces.is_empty() && (cost(rest as u64) > room as u64 || mark.epoch != batch.epoch) {
                break;
            }
            let length = rest.min(room);
            room = room.saturating_sub(cost(length as u64) as usize);
            (batch.epoch, self.sent_through) = (mark.epoch, *number);
            let whole_cost = cost(message.size());
            // Moving a whole body spares two atomic counts.
            let sections = match length == message.sections.len() {
                true => std::mem::take(&mut message.sections),
                false => message.sections.slice(self.offset..self.offset + length),
            };
            batch.pieces.push(Piece {
                number: number.0,
                sections,
                offset: self.offset as u64,
                remaining: (rest - length) as u64,
                priority: message.envelope.priority.into(),
                expires_at: message.envelope.expires_at.map(|expiry| expiry.0),
                bridged: message.envelope.bridged,
                delivery_count: message.envelope.delivery_count,
                topic: message.envelope.topic.as_deref().map(Into::into),
            });
            if length < rest {
                self.offset += length;
                break;
            }
            self.in_flight_cost += whole_cost;
            self.in_flight.push_back((mark, whole_cost));
            self.unsent.pop_front();
            (self.offset, self.offset_arrived) = (0, 0);
        }
        batch
    }

    /// Any other receipt may come from a router off our way, and only its acknowledgements hold.
    pub fn is_answered_by(&self, receipt: &Receipt) -> bool {
        receipt.attempt.is_none_or(|attempt| attempt == self.attempt)
    }

    /// Returns the messages that the target now has.
    pub fn acknowledge(&mut self, receipt: &Receipt, epochs: &Epochs) -> Vec<Position> {
        self.acknowledged.extend(receipt.acknowledged.iter().copied());
        if self.is_answered_by(receipt) {
            self.parked_marks = receipt.parked.iter().copied().collect();
            self.progress = receipt.progress;
            self.window = receipt.window.unwrap_or(WINDOW_BYTES).clamp(1, WINDOW_BYTES);
            self.held_back &= receipt.blocked.is_some();
        }
        let last_parked = self.in_flight.range(..self.parked).next_back();
        let is_evicted = last_parked.is_some_and(|(mark, _)| !self.has_arrived(*mark));
        self.is_broken |= is_evicted || receipt.gap == Some(self.attempt);
        self.advance(epochs)
    }

    fn has_arrived(&self, mark: Mark) -> bool {
        self.acknowledged.covers(mark) || self.parked_marks.covers(mark)
    }

    /// Passes over what is parked or delivered, be it from an earlier attempt. Returns what the target has.
    pub fn advance(&mut self, epochs: &Epochs) -> Vec<Position> {
        while let Some(&(_, cost)) =
            self.in_flight.get(self.parked).filter(|(mark, _)| self.has_arrived(*mark))
        {
            self.in_flight_cost -= cost;
            self.parked += 1;
        }
        while let Some(mark) = self.unsent.front().map(|front| epochs.mark(front.number))
            && self.parked == self.in_flight.len()
            && self.has_arrived(mark)
        {
            self.unsent.pop_front();
            self.in_flight.push_back((mark, 0));
            (self.parked, self.offset, self.offset_arrived) = (self.parked + 1, 0, 0);
        }
        if let (Some(Progress { message: Some(mark), bytes }), Some(front)) =
            (self.progress, self.unsent.front())
            && mark == epochs.mark(front.number)
        {
            // It may be ahead of us, with what an earlier attempt brought.
            self.offset_arrived = bytes.min(front.message.size()) as usize;
            self.offset = self.offset.max(self.offset_arrived);
            self.sent_through = self.sent_through.max(front.number);
        }
        let mut acknowledged = Vec::new();
        while let Some((mark, _)) = self.in_flight.pop_front_if(|(sent, _)| self.acknowledged.covers(*sent)) {
            self.parked -= 1;
            acknowledged.push(Position(mark.number));
        }
        acknowledged
    }

    /// Ends the attempt. Returns the messages that may have arrived, and those that cannot have.
    pub fn abandon(self) -> (Vec<Position>, Vec<Position>) {
        let in_doubt = self.in_flight.iter().map(|(mark, _)| Position(mark.number)).collect();
        (in_doubt, self.unsent.iter().map(|delivery| delivery.number).collect())
    }
}
