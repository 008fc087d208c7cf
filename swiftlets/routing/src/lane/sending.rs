//! The origin's side of a lane, for one attempt: from the oldest message until a gap or a new path.
//! No I/O.

use std::collections::VecDeque;

use apus_kernel::services::{Delivery, Position};
use apus_proto::route::{Batch, Mark, Piece, Progress, Receipt};

use super::epochs::Epochs;
use super::{WINDOW_BYTES, cost};

/// Other lanes get their turn on the link after this much.
const BATCH_BYTES: usize = 128 << 10;

pub(super) struct Sending {
    pub attempt: u64,
    /// Taken from the queue. The front one has been sent up to `offset`.
    pub unsent: VecDeque<Delivery>,
    offset: usize,
    /// How much of that the target has reported.
    offset_arrived: usize,
    in_flight: VecDeque<(Mark, u64)>,
    in_flight_cost: u64,
}

impl Sending {
    pub fn new(attempt: u64) -> Self {
        Self {
            attempt,
            unsent: VecDeque::new(),
            offset: 0,
            offset_arrived: 0,
            in_flight: VecDeque::new(),
            in_flight_cost: 0,
        }
    }

    pub fn can_send(&self) -> bool {
        !self.unsent.is_empty()
            && self.in_flight_cost + ((self.offset - self.offset_arrived) as u64) < WINDOW_BYTES
    }

    pub fn awaits_receipt(&self) -> bool {
        !self.in_flight.is_empty() || self.offset > self.offset_arrived
    }

    /// With nothing that can be sent, the batch has no content and asks for a receipt. The caller names the lane.
    pub fn next_batch(&mut self, epochs: &Epochs) -> Batch {
        let predecessor = self.in_flight.back().map(|(mark, _)| *mark);
        let mut batch = Batch { predecessor, attempt: self.attempt, ..Batch::default() };
        // In the middle of a message, an empty piece shows whether the last ones have arrived.
        let mut room = if self.can_send() { BATCH_BYTES } else { 0 };
        while self.can_send() || self.offset > 0 {
            let Delivery { number, message } = &self.unsent[0];
            let (mark, rest) = (epochs.mark(*number), message.sections.len() - self.offset);
            if !batch.pieces.is_empty() && (cost(rest as u64) > room as u64 || mark.epoch != batch.epoch) {
                break;
            }
            let length = rest.min(room);
            room = room.saturating_sub(cost(length as u64) as usize);
            batch.epoch = mark.epoch;
            batch.pieces.push(Piece {
                number: number.0,
                sections: message.sections.slice(self.offset..self.offset + length),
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
            self.in_flight_cost += cost(message.size());
            self.in_flight.push_back((mark, cost(message.size())));
            self.unsent.pop_front();
            (self.offset, self.offset_arrived) = (0, 0);
        }
        batch
    }

    /// Returns the messages that the target now has.
    pub fn acknowledge(&mut self, receipt: &Receipt, epochs: &Epochs) -> Vec<Position> {
        if let (Some(Progress { message: Some(mark), bytes }), Some(front)) =
            (receipt.progress, self.unsent.front())
            && mark == epochs.mark(front.number)
            && self.offset > 0
        {
            // It may be ahead of us, with what an earlier attempt brought.
            self.offset_arrived = bytes.min(front.message.size()) as usize;
            self.offset = self.offset.max(self.offset_arrived);
        }
        let marks = &receipt.acknowledged;
        let covers =
            |sent: &Mark| marks.iter().any(|mark| mark.epoch == sent.epoch && mark.number >= sent.number);
        let mut acknowledged = Vec::new();
        while let Some((mark, cost)) = self.in_flight.pop_front_if(|(sent, _)| covers(sent)) {
            self.in_flight_cost -= cost;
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
