//! Other routers' batches and segments that wait for one link. Each lane has its own line, and the lines
//! take turns by bytes.
//!
//! A passing batch is told how large a window its lane may have for all lines to fit. If they overflow
//! nonetheless the longest loses its end, and passes nothing more of that attempt: the target would only
//! throw it away, after it had taken up the slow link.

use std::collections::{BTreeMap, VecDeque};

use apus_proto::route::packet::Kind;
use apus_proto::route::{Batch, Mark, Packet};
use parking_lot::Mutex;
use prost::Message;
use tokio::sync::Notify;

const MAX_BYTES: usize = 64 << 20;
/// What a packet takes of memory beside its content.
const PACKET_OVERHEAD: usize = 512;
const PIECE_OVERHEAD: usize = 128;
const TURN_BYTES: usize = 128 << 10;
const SMALLEST_WINDOW: usize = 4 << 10;

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
struct Flow {
    from: Option<String>,
    to: String,
    lane: Option<(String, bool)>,
    channel: Option<(u64, bool)>,
}

impl Flow {
    fn of(packet: &Packet) -> Self {
        let (lane, channel) = match &packet.kind {
            Some(Kind::Batch(Batch { lane: Some(lane), .. })) => {
                (Some((lane.queue.clone(), lane.persistent)), None)
            }
            Some(Kind::Segment(segment)) => (None, Some((segment.channel, segment.from_opener))),
            _ => (None, None),
        };
        Self { from: packet.passed.first().cloned(), to: packet.to.clone(), lane, channel }
    }
}

#[derive(Default)]
struct Line {
    packets: VecDeque<(Packet, usize)>,
    bytes: usize,
    /// What it has had of its present turn.
    served: usize,
    broken_attempt: Option<u64>,
}

impl Line {
    fn push(&mut self, packet: Packet) -> usize {
        let pieces = if let Some(Kind::Batch(batch)) = &packet.kind { batch.pieces.len() } else { 0 };
        let bytes = packet.encoded_len() + PACKET_OVERHEAD + pieces * PIECE_OVERHEAD;
        self.packets.push_back((packet, bytes));
        self.bytes += bytes;
        bytes
    }

    /// Drops the later half. A batch that names a dropped message takes its place, so that the target
    /// reports the gap as soon as it has all before it.
    fn halve(&mut self) {
        let (keep, mut last) = (self.bytes / 2, None);
        while let Some((packet, bytes)) = self.packets.pop_back_if(|_| self.bytes > keep) {
            self.bytes -= bytes;
            last = last.or(Some(packet));
        }
        let Some(mut packet) = last.filter(|_| !self.packets.is_empty()) else { return };
        let Some(Kind::Batch(batch)) = &mut packet.kind else { return };
        let dropped = std::mem::take(&mut batch.pieces).pop();
        let dropped = dropped.map(|piece| Mark { epoch: batch.epoch, number: piece.number });
        batch.predecessor = dropped.or(batch.predecessor);
        // Without a predecessor the target would find nothing amiss, and the attempt go on.
        self.broken_attempt = batch.predecessor.map(|_| batch.attempt);
        if self.bytes > 4 * PACKET_OVERHEAD + 2 * packet.encoded_len() {
            self.push(packet);
        }
    }
}

/// No I/O.
#[derive(Default)]
struct Lines {
    lines: BTreeMap<Flow, Line>,
    turns: VecDeque<Flow>,
    bytes: usize,
}

impl Lines {
    fn push(&mut self, packet: Packet) {
        let line = self.lines.entry(Flow::of(&packet)).or_insert_with_key(|flow| {
            self.turns.push_back(flow.clone());
            Line::default()
        });
        if matches!(&packet.kind, Some(Kind::Batch(batch)) if line.broken_attempt == Some(batch.attempt)) {
            return;
        }
        self.bytes += line.push(packet);
        while self.bytes > MAX_BYTES {
            let longest = self.lines.values_mut().max_by_key(|line| line.bytes).expect("they hold bytes");
            self.bytes -= longest.bytes;
            longest.halve();
            self.bytes += longest.bytes;
        }
    }

    fn pop(&mut self) -> Option<Packet> {
        loop {
            let window = (MAX_BYTES / 2 / self.turns.len().max(1)).max(SMALLEST_WINDOW) as u64;
            let line = self.lines.get_mut(self.turns.front()?).expect("a turn has its line");
            let next = line.packets.pop_front();
            let bytes = next.as_ref().map_or(0, |(_, bytes)| *bytes);
            (line.bytes, line.served, self.bytes) =
                (line.bytes - bytes, line.served + bytes, self.bytes - bytes);
            if line.packets.is_empty() {
                self.turns.pop_front().and_then(|flow| self.lines.remove(&flow));
            } else if line.served >= TURN_BYTES {
                line.served %= TURN_BYTES;
                self.turns.rotate_left(1);
            }
            let Some((mut packet, _)) = next else { continue };
            if let Some(Kind::Batch(batch)) = &mut packet.kind {
                batch.window = Some(batch.window.map_or(window, |earlier| earlier.min(window)));
            }
            return Some(packet);
        }
    }
}

#[derive(Default)]
pub(super) struct Transit {
    lines: Mutex<Lines>,
    arrived: Notify,
}

impl Transit {
    pub fn push(&self, packet: Packet) {
        self.lines.lock().push(packet);
        self.arrived.notify_one();
    }

    /// Cancel-safe.
    pub async fn next(&self) -> Packet {
        loop {
            let next = self.lines.lock().pop();
            match next {
                Some(packet) => return packet,
                None => self.arrived.notified().await,
            }
        }
    }
}

#[cfg(test)]
mod tests;
