//! Links: one bidirectional gRPC stream each, the same on both sides once it is dialled.

mod accept;
mod admission;
mod announcer;
mod dial;
mod handshake;
mod line;
mod proof;
mod session;
mod skew;
mod socket;
mod transit;
mod transport;
mod trust;

use std::collections::BTreeSet;
use std::io;
use std::sync::Arc;
use std::time::Duration;

use apus_proto::route as wire;
use parking_lot::Mutex;
use tokio::sync::mpsc;
use tokio::time::Instant;

pub(crate) use accept::accept;
use announcer::News;
pub(crate) use dial::Connectors;
use handshake::Peer;
use line::Line;
pub(crate) use line::is_data;
use socket::Pulse;
use transit::Transit;
pub(crate) use transport::accept_from;
pub use transport::{Connection, Transport};

/// HTTP/2's default window of 64 KiB would leave a long link idle most of the time.
const WINDOW_BYTES: u32 = 8 << 20;
const HTTP2_FRAME_BYTES: u32 = 256 << 10;
const CONTROL_FRAMES: usize = 16_384;

pub(crate) struct Link {
    pub peer: Peer,
    pub line: Line,
    pub news: News,
    /// The routers to which the peer has announced routes that it may not speak for.
    pub doubted: Mutex<BTreeSet<String>>,
    pulse: Pulse,
    /// This router's own batches. It is short and fair, which is what interleaves the lanes.
    pub batches: mpsc::Sender<wire::Packet>,
    control: mpsc::Sender<wire::frame::Kind>,
    transit: Transit,
}

/// The other ends of a link's queues.
struct Outbox {
    batches: mpsc::Receiver<wire::Packet>,
    control: mpsc::Receiver<wire::frame::Kind>,
}

impl Link {
    fn new(peer: Peer, pulse: Pulse) -> (Arc<Self>, Outbox) {
        let (batches, control) = (mpsc::channel(1), mpsc::channel(CONTROL_FRAMES));
        let link = Self {
            peer,
            line: Line::default(),
            news: News::default(),
            doubted: Mutex::default(),
            pulse,
            batches: batches.0,
            control: control.0,
            transit: Transit::default(),
        };
        (Arc::new(link), Outbox { batches: batches.1, control: control.1 })
    }

    /// Queues a packet without waiting. If there is no room it is lost, and its lane asks again.
    pub fn post(&self, packet: wire::Packet) {
        if is_data(&packet) {
            self.transit.push(packet);
        } else {
            self.post_control(wire::frame::Kind::Packet(packet));
        }
    }

    fn post_control(&self, frame: wire::frame::Kind) {
        let _ = self.control.try_send(frame);
    }

    pub fn close(&self) {
        self.pulse.closed.cancel();
    }

    /// Whether the peer is still there. It takes all of `patience` to say yes, since a router that has
    /// just died may have left bytes on the way.
    async fn answers_probe(&self, patience: Duration) -> bool {
        let asked = Instant::now();
        self.post_control(wire::frame::Kind::Ping(wire::Ping { wants_answer: true }));
        let stays_open = tokio::time::timeout(patience, self.pulse.closed.cancelled()).await.is_err();
        stays_open && self.pulse.last_heard() > asked
    }
}

/// The root cause, since tonic's own words ("transport error") say little.
fn describe(error: &(dyn std::error::Error + 'static)) -> String {
    let root = std::iter::successors(Some(error), |error| error.source()).last().unwrap_or(error);
    match root.downcast_ref::<tonic::Status>() {
        Some(status) if status.code() == tonic::Code::Unimplemented => {
            "that port serves gRPC, but not links; use the other router's `routing.listen` port".into()
        }
        Some(status) => status.message().escape_debug().to_string(),
        None if root
            .downcast_ref::<io::Error>()
            .is_some_and(|it| it.kind() == io::ErrorKind::UnexpectedEof) =>
        {
            "the other router has closed the connection".into()
        }
        None => root.to_string(),
    }
}
