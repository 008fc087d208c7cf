//! Connections that behave like TCP's: frames arrive late or never, but in order. A cut holds frames
//! back, and they arrive if it heals in time, even from a router that has died meanwhile.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::sync::Arc;
use std::time::Duration;

use apus_kernel::{BoxError, Host};
use apus_proto::route::{Frame, frame, packet};
use apus_swiftlet_routing::{Connection, Transport};
use async_trait::async_trait;
use futures_util::FutureExt;
use parking_lot::Mutex;
use prost::Message;
use tokio::sync::{mpsc, watch};
use tokio::time::{Instant, sleep_until};

use crate::plan::{Router, name};
use crate::record::Record;
use crate::scheduler::{Process, millis};

const FRAMES_UNDER_WAY: usize = 32;
const BYTES_PER_MILLISECOND: u64 = 2000;

/// From one router to another.
pub type Hop = (Router, Router);

#[derive(Default)]
pub struct Conditions {
    /// Several faults may cut one hop, and each takes back its own entry.
    pub cuts: Vec<Hop>,
    pub delays: BTreeMap<Hop, Duration>,
    /// Machines without power, which do not even hang up.
    pub dark: BTreeSet<Router>,
}

impl Conditions {
    fn lets_pass(&self, hop: Hop) -> bool {
        !self.cuts.contains(&hop) && !self.dark.contains(&hop.0) && !self.dark.contains(&hop.1)
    }
}

/// A listening router, and the way to hand it a connection with its origin.
type Port = (Router, mpsc::UnboundedSender<(Connection, String)>);

pub struct Network {
    process: Arc<Process>,
    record: Arc<Record>,
    pub conditions: watch::Sender<Conditions>,
    /// Where messages or their receipts were last on the way. Faults there do the most harm.
    pub busy: watch::Sender<Hop>,
    ports: Mutex<BTreeMap<String, Port>>,
    /// Dropping a sender resets its connection.
    connections: Mutex<Vec<(Hop, watch::Sender<()>)>>,
    /// The target, epoch and number of each message that has reached its target.
    arrived: Mutex<BTreeSet<(Router, u64, u64)>>,
}

impl Network {
    pub fn new(process: Arc<Process>, record: Arc<Record>) -> Arc<Self> {
        let (conditions, busy, ports, connections, arrived) = Default::default();
        Arc::new(Self { process, record, conditions, busy, ports, connections, arrived })
    }

    pub fn plug_in(self: &Arc<Self>, router: Router) -> Arc<dyn Transport> {
        let (port, dialled) = mpsc::unbounded_channel();
        self.ports.lock().insert(format!("{}:1", name(router)), (router, port));
        Arc::new(Socket { network: self.clone(), router, dialled: dialled.into() })
    }

    pub fn unplug(&self, router: Router) {
        self.ports.lock().values_mut().filter(|(owner, _)| *owner == router).for_each(|(_, port)| {
            *port = mpsc::unbounded_channel().0;
        });
    }

    /// Ends connections at once, with all that is under way on them.
    pub fn reset(&self, is_hit: impl Fn(Hop) -> bool) {
        self.connections.lock().retain(|&((a, b), _)| !is_hit((a, b)) && !is_hit((b, a)));
    }

    async fn passage(&self, hop: Hop, due: Instant) {
        sleep_until(due).await;
        if !self.conditions.borrow().lets_pass(hop) {
            let _ = self.conditions.subscribe().wait_for(|conditions| conditions.lets_pass(hop)).await;
        }
    }

    /// The two ends of one direction of a connection.
    fn pipe(
        self: &Arc<Self>,
        hop: Hop,
        mut reset: watch::Receiver<()>,
    ) -> (mpsc::Sender<Frame>, mpsc::Receiver<Frame>) {
        let ((entry, source), (sink, exit), network) = (mpsc::channel(1), mpsc::channel(1), self.clone());
        self.process.spawn(Box::pin(async move {
            tokio::select! {
                biased;
                _ = reset.changed() => {}
                () = network.carry(hop, source, sink) => {}
            }
        }));
        (entry, exit)
    }

    async fn carry(&self, hop: Hop, mut source: mpsc::Receiver<Frame>, sink: mpsc::Sender<Frame>) {
        // `None` is the sender's hanging up.
        let mut under_way = VecDeque::<(Instant, Option<Frame>)>::new();
        let (latency, mut last_due, mut is_open) = (millis(1..40), Instant::now(), true);
        loop {
            let next = under_way.front().map(|(due, _)| *due);
            tokio::select! {
                biased;
                () = self.passage(hop, next.unwrap_or(last_due)), if next.is_some() => {
                    let Some((_, Some(frame))) = under_way.pop_front() else { return };
                    let Ok(room) = sink.reserve().await else { return };
                    self.note_arrival(hop, &frame);
                    room.send(frame);
                }
                frame = source.recv(), if is_open && under_way.len() < FRAMES_UNDER_WAY => {
                    let delay = self.conditions.borrow().delays.get(&hop).copied().unwrap_or_default();
                    let bytes = frame.as_ref().map_or(0, |frame| self.note_departure(hop, frame));
                    last_due = last_due.max(Instant::now() + latency + delay)
                        + Duration::from_millis(bytes / BYTES_PER_MILLISECOND);
                    is_open = frame.is_some();
                    under_way.push_back((last_due, frame));
                }
            }
        }
    }

    /// Returns its size.
    fn note_departure(&self, hop: Hop, frame: &Frame) -> u64 {
        let bytes = frame.encode_to_vec();
        self.record.digest(&[&[hop.0 as u8, hop.1 as u8], &bytes]);
        self.record.count("frames", 1);
        if let Some(frame::Kind::Packet(packet)) = &frame.kind
            && !matches!(packet.kind, Some(packet::Kind::Floors(_) | packet::Kind::Segment(_)))
        {
            self.busy.send_replace(hop);
        }
        bytes.len() as u64
    }

    fn note_arrival(&self, (from, to): Hop, frame: &Frame) {
        let Some(frame::Kind::Packet(packet)) = &frame.kind else { return };
        tracing::info!("r{from} > r{to}: {:?}", without_bodies(packet));
        match &packet.kind {
            _ if packet.to != name(to) => {}
            Some(packet::Kind::Batch(batch)) => {
                let mut arrived = self.arrived.lock();
                let whole = batch.pieces.iter().filter(|piece| piece.remaining == 0);
                let again = whole.filter(|piece| !arrived.insert((to, batch.epoch, piece.number)));
                self.record.count("resent messages that reached their target again", again.count() as u64);
                self.record.count("batches that crossed over 3 links", (packet.passed.len() > 3).into());
            }
            Some(packet::Kind::Receipt(receipt)) => {
                self.record.count("receipts that report parked batches", (!receipt.parked.is_empty()).into());
                self.record.count("receipts that report a gap", receipt.gap.is_some().into());
                self.record
                    .count("receipts that report a full queue or disk", receipt.blocked.is_some().into());
            }
            _ => {}
        }
    }
}

fn without_bodies(packet: &apus_proto::route::Packet) -> apus_proto::route::Packet {
    let mut packet = packet.clone();
    match &mut packet.kind {
        Some(packet::Kind::Batch(batch)) => batch.pieces.iter_mut().for_each(|piece| piece.sections.clear()),
        Some(packet::Kind::Segment(segment)) => segment.data.clear(),
        _ => {}
    }
    packet
}

struct Socket {
    network: Arc<Network>,
    router: Router,
    dialled: tokio::sync::Mutex<mpsc::UnboundedReceiver<(Connection, String)>>,
}

#[async_trait]
impl Transport for Socket {
    async fn dial(&self, address: &str) -> Result<Connection, BoxError> {
        let (network, here) = (&self.network, self.router);
        let port = || network.ports.lock().get(address).cloned().ok_or("no such host");
        let (there, _) = port()?;
        network.passage((here, there), Instant::now() + millis(1..40)).await;
        network.passage((there, here), Instant::now() + millis(1..40)).await;

        let (connection, reset) = watch::channel(());
        let (out, back) = (network.pipe((here, there), reset.clone()), network.pipe((there, here), reset));
        let theirs = Connection { inbound: out.1, outbound: back.0 };
        port()?.1.send((theirs, name(here))).map_err(|_| "connection refused")?;
        let mut connections = network.connections.lock();
        connections.retain(|(_, connection)| !connection.is_closed());
        connections.push(((here, there), connection));
        Ok(Connection { inbound: back.1, outbound: out.0 })
    }

    async fn accept(&self) -> (Connection, String) {
        self.dialled.lock().await.recv().map(|dialled| dialled.expect("a router dies with its port")).await
    }
}
