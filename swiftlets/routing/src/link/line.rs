//! What lies between a link's frames and its connection: compression, the bandwidth cap, byte counts
//! and the comparison of clocks.
//!
//! Each side states its terms, at the start and whenever a reload changes them. Every frame counts
//! against the cap, but only data waits for it, so nothing that keeps the link alive is held up.

use std::time::Duration;

use apus_kernel::services::{LinkStatus, Traffic};
use apus_kernel::{Context, Span};
use apus_message::{RouterName, Timestamp};
use apus_proto::route::frame::Kind;
use apus_proto::route::{Clock, Codec, Compressed, Frame, Packet, Terms, packet};
use miniz_oxide::deflate::compress_to_vec;
use miniz_oxide::inflate::decompress_to_vec_with_limit;
use parking_lot::Mutex;
use prost::Message;
use tokio::sync::Notify;
use tokio::time::{Instant, sleep_until};

use super::handshake::{Dialler, Peer};
use super::skew::Clocks;
use crate::rules::{LOWEST_BANDWIDTH, LinkRules};

/// As much as gRPC takes of a frame that is not compressed.
const MAX_FRAME_BYTES: usize = 4 << 20;
const SMALLEST_COMPRESSED_BYTES: usize = 256;
const DEFLATE_LEVEL: u8 = 3;
/// What gRPC and HTTP/2 add to each frame.
const FRAMING_BYTES: u64 = 5 + 9;
/// How much unused bandwidth is made up for, since timers fire late.
const BURST: Duration = Duration::from_millis(50);
const TOLERATED_SKEW_MS: u64 = 5000;

#[derive(Default)]
struct State {
    ours: Terms,
    theirs: Terms,
    terms_due: bool,
    clock_due: bool,
    clocks: Clocks,
    has_warned: bool,
    sent: Traffic,
    received: Traffic,
    filtered: u64,
    /// When the cap will have caught up with what has been sent.
    busy_until: Option<Instant>,
}

impl State {
    fn compresses(&self) -> bool {
        (self.ours.compress || self.theirs.compress) && self.theirs.codecs.contains(&Codec::Deflate.into())
    }

    fn cap(&self) -> Option<u64> {
        let lower = self.ours.max_bandwidth.into_iter().chain(self.theirs.max_bandwidth).min();
        lower.map(|cap| cap.max(LOWEST_BANDWIDTH.0))
    }

    fn time_for(&self, bytes: u64) -> Option<Duration> {
        self.cap().map(|cap| Duration::from_secs_f64(bytes as f64 / cap as f64))
    }
}

#[derive(Default)]
pub(crate) struct Line {
    state: Mutex<State>,
    frame_due: Notify,
}

fn count(traffic: &mut Traffic, bytes: u64, kind: Option<&Kind>) {
    traffic.bytes += bytes;
    if !matches!(kind, Some(Kind::Packet(packet)) if is_data(packet)) {
        traffic.control_bytes += bytes;
    }
}

/// Whether it carries messages, rather than news of them.
pub(crate) fn is_data(packet: &Packet) -> bool {
    matches!(packet.kind, Some(packet::Kind::Batch(_) | packet::Kind::Segment(_)))
}

fn deflate(frame: &Frame) -> Option<Frame> {
    let plain = frame.encode_to_vec();
    let data = compress_to_vec(&plain, DEFLATE_LEVEL).into();
    let compressed =
        Frame { kind: Some(Kind::Compressed(Compressed { codec: Codec::Deflate.into(), data })) };
    (compressed.encoded_len() < plain.len()).then_some(compressed)
}

fn inflate(compressed: &Compressed) -> Result<Frame, String> {
    if compressed.codec != i32::from(Codec::Deflate) {
        return Err(format!("the other router used codec {}, which was not offered", compressed.codec));
    }
    let frame = decompress_to_vec_with_limit(&compressed.data, MAX_FRAME_BYTES).ok();
    frame.and_then(|bytes| Frame::decode(bytes::Bytes::from(bytes)).ok()).ok_or_else(|| {
        format!("the other router sent a compressed frame that is damaged, or above {MAX_FRAME_BYTES} bytes")
    })
}

impl Line {
    pub fn configure(&self, rules: &LinkRules, peer: &RouterName) {
        let ours = Terms {
            codecs: vec![Codec::Deflate.into()],
            compress: rules.inherited(peer, |link| link.compression).unwrap_or(false),
            max_bandwidth: rules.inherited(peer, |link| link.max_bandwidth).map(|size| size.0),
        };
        let mut state = self.state.lock();
        if state.ours != ours {
            (state.ours, state.terms_due, state.busy_until) = (ours, true, None);
            self.frame_due.notify_one();
        }
    }

    /// The next frame that the line itself has to send. Cancel-safe.
    pub(super) async fn next(&self, context: &Context) -> Kind {
        loop {
            {
                let mut state = self.state.lock();
                if std::mem::take(&mut state.terms_due) {
                    return Kind::Terms(state.ours.clone());
                }
                if std::mem::take(&mut state.clock_due) {
                    return Kind::Clock(state.clocks.reading(context.now()));
                }
            }
            self.frame_due.notified().await;
        }
    }

    pub(super) fn heartbeat(&self, now: Timestamp) -> Kind {
        Kind::Clock(self.state.lock().clocks.reading(now))
    }

    /// Waits until the cap allows more data. When the cap changes, `next` has a frame, which ends the wait.
    pub(super) async fn paced(&self) {
        let busy_until = self.state.lock().busy_until.filter(|until| *until > Instant::now());
        if let Some(until) = busy_until {
            sleep_until(until).await;
        }
    }

    /// How long so many bytes take under the cap.
    pub(super) fn time_for(&self, bytes: usize) -> Duration {
        self.state.lock().time_for(bytes as u64).unwrap_or_default()
    }

    pub(super) fn pack(&self, kind: Kind) -> Frame {
        let plain = Frame { kind: Some(kind) };
        let compresses = self.state.lock().compresses() && plain.encoded_len() >= SMALLEST_COMPRESSED_BYTES;
        let compressed = compresses.then(|| deflate(&plain)).flatten();
        let bytes = compressed.as_ref().unwrap_or(&plain).encoded_len() as u64 + FRAMING_BYTES;
        let mut state = self.state.lock();
        count(&mut state.sent, bytes, plain.kind.as_ref());
        state.busy_until = state.time_for(bytes).map(|time| {
            let now = Instant::now();
            state.busy_until.unwrap_or(now).max(now.checked_sub(BURST).unwrap_or(now)) + time
        });
        compressed.unwrap_or(plain)
    }

    /// `None` for a frame that is the line's own, or of an unknown kind.
    pub(super) fn unpack(
        &self,
        mut frame: Frame,
        peer: &RouterName,
        now: Timestamp,
    ) -> Result<Option<Kind>, String> {
        let bytes = frame.encoded_len() as u64 + FRAMING_BYTES;
        if let Some(Kind::Compressed(compressed)) = &frame.kind {
            frame = inflate(compressed)?;
        }
        let mut state = self.state.lock();
        count(&mut state.received, bytes, frame.kind.as_ref());
        match frame.kind {
            Some(Kind::Terms(theirs)) => {
                let cap = state.cap();
                state.theirs = theirs;
                if state.cap() != cap {
                    (state.busy_until, state.clock_due) = (None, true);
                }
            }
            Some(Kind::Clock(clock)) => compare_clocks(&mut state, &clock, peer, now),
            other => return Ok(other),
        }
        if state.clock_due {
            self.frame_due.notify_one();
        }
        Ok(None)
    }

    pub fn count_filtered(&self) {
        self.state.lock().filtered += 1;
    }

    pub fn status(&self, peer: &Peer) -> LinkStatus {
        let state = self.state.lock();
        let (Dialler::Here(connector) | Dialler::There(connector)) = &peer.dialler;
        LinkStatus {
            peer: peer.name.clone(),
            dialled_here: matches!(peer.dialler, Dialler::Here(_)),
            connector: connector.clone(),
            cost: peer.cost,
            version: peer.version,
            compression: state.compresses().then_some("deflate"),
            max_bandwidth: state.cap(),
            sent: state.sent,
            received: state.received,
            filtered: state.filtered,
            clock_skew_ms: state.clocks.skew.map(|skew| skew.millis),
        }
    }
}

fn compare_clocks(state: &mut State, theirs: &Clock, peer: &RouterName, now: Timestamp) {
    state.clock_due |= state.clocks.hear(theirs, now);
    let Some(skew) = state.clocks.skew else { return };
    if !state.has_warned && skew.surely_exceeds(TOLERATED_SKEW_MS) {
        state.has_warned = true;
        let by = Span::seconds(skew.millis.unsigned_abs().saturating_add(500) / 1000);
        let direction = if skew.millis > 0 { "ahead of" } else { "behind" };
        tracing::warn!(
            "clock skew: router `{peer}` is {by} {direction} this one, so messages between them expire and \
             fall due at the wrong time; synchronise the clocks"
        );
    } else if state.has_warned && skew.is_surely_within(TOLERATED_SKEW_MS / 2) {
        state.has_warned = false;
        tracing::info!("the clock of router `{peer}` agrees with this one's again");
    }
}
