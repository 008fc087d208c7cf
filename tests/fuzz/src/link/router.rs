//! The router under test, with its connections and clients.

use std::collections::VecDeque;
use std::sync::Arc;
use std::task::{Context, Waker};
use std::time::Duration;

use apus_kernel::services::{Consumer, ConsumerOptions, Origin, Outcome, Queues, Routes, WhenFull};
use apus_kernel::{BoxError, Epoch, Host, Kernel, RouterSettings, Settings, Size, Swiftlet};
use apus_message::{Content, Envelope, Timestamp};
use apus_proto::route::Frame;
use apus_swiftlet_auth::AuthSwiftlet;
use apus_swiftlet_queues::{QueueSettings, QueuesSettings, QueuesSwiftlet};
use apus_swiftlet_routing::{Connection, RoutingSwiftlet, Transport};
use apus_swiftlet_store::simulation::{SimDisk, SimulatedStore};
use apus_swiftlet_topics::{TopicSettings, TopicsSettings, TopicsSwiftlet};
use async_trait::async_trait;
use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use prost::Message;
use tokio::sync::{Mutex, mpsc};
use tokio::time::Instant;

pub const NAME: &str = "hub";
pub const START: Timestamp = Timestamp(1_000_000);
/// The most that the other side would decode.
const MAX_FRAME_BYTES: usize = 4 << 20;
const FRAMES_UNDER_WAY: usize = 64;

/// Nothing in it depends on the real time or on chance.
struct Machine {
    started: Instant,
    epoch: u64,
}

impl Host for Machine {
    fn spawn(&self, task: BoxFuture<'static, ()>) {
        tokio::spawn(task);
    }

    fn spawn_blocking(&self, work: Box<dyn FnOnce() + Send>) {
        work();
    }

    fn now(&self) -> Timestamp {
        START.after(self.started.elapsed())
    }

    fn new_epoch(&self) -> Epoch {
        Epoch(self.epoch)
    }
}

struct Port(Mutex<mpsc::UnboundedReceiver<Connection>>);

#[async_trait]
impl Transport for Port {
    async fn dial(&self, _: &str) -> Result<Connection, BoxError> {
        Err("the router has no connectors".into())
    }

    async fn accept(&self) -> (Connection, String) {
        (self.0.lock().await.recv().await.expect("the port outlives the router"), "script".into())
    }
}

pub struct Router {
    kernel: Kernel,
    disk: SimDisk,
    port: mpsc::UnboundedSender<Connection>,
    connections: [Option<Connection>; 3],
    consumers: Vec<Box<dyn Consumer>>,
}

fn settings() -> Settings {
    let pattern = |text: &str| text.parse::<apus_message::TopicPattern>().expect("a valid pattern");
    let queue = |name, max_messages: u64| {
        let settings = QueueSettings { max_messages: max_messages.try_into().ok(), ..Default::default() };
        (pattern(name).try_into().expect("a valid name"), settings)
    };
    let router = RouterSettings {
        name: NAME.parse().expect("a valid name"),
        data_dir: "unused".into(),
        auto_create: false,
        global: true,
        max_message_size: Size(200),
        duplicate_window: 10,
        ad_hoc_topic_prefixes: Vec::new(),
        allow_anonymous: false,
    };
    Settings::new(router)
        .with(QueuesSettings([queue("orders", 0), queue("narrow", 1)].into()))
        .with(TopicsSettings([(pattern("news.>"), TopicSettings::default())].into()))
}

impl Router {
    pub async fn start(disk: SimDisk, epoch: u64) -> Self {
        let (port, dialled) = mpsc::unbounded_channel();
        let swiftlets: Vec<Box<dyn Swiftlet>> = vec![
            Box::new(SimulatedStore { disk: disk.clone(), sync_time: || Duration::from_millis(1) }),
            Box::new(QueuesSwiftlet::default()),
            Box::new(AuthSwiftlet::default()),
            Box::new(TopicsSwiftlet::default()),
            Box::new(RoutingSwiftlet::over(Arc::new(Port(dialled.into())))),
        ];
        let machine = Arc::new(Machine { started: Instant::now(), epoch });
        let kernel = Kernel::start_on(machine, swiftlets, &settings()).await.expect("the router starts");
        Self { kernel, disk, port, connections: Default::default(), consumers: Vec::new() }
    }

    pub async fn stop(mut self) {
        tokio::time::sleep(Duration::from_millis(10)).await;
        self.check();
        self.consumers.clear();
        self.kernel.stop().await;
    }

    pub async fn restart(self) -> Self {
        let (disk, epoch) = (self.disk.clone(), self.kernel.context().epoch().0 + 1);
        self.stop().await;
        Self::start(disk, epoch).await
    }

    /// Lets clients and neighbours take what there is, and asks for all that an operator can see.
    pub fn check(&mut self) {
        for consumer in &mut self.consumers {
            let mut deliveries = Vec::new();
            consumer.set_credit(2);
            _ = consumer.poll_take(&mut Context::from_waker(Waker::noop()), &mut deliveries);
            consumer.settle(&Vec::from_iter(deliveries.iter().map(|it| it.number)), Outcome::Accepted);
        }
        (0..2).for_each(|connection| drop(self.received(connection)));
        let routes = self.kernel.context().service::<dyn Routes>();
        _ = (routes.links(), routes.lanes(), routes.parked(), routes.interest());
        for router in routes.routers() {
            assert!(router.path.last().is_none_or(|last| *last == router.name), "{:?}", router.path);
            assert!(router.path.iter().all(|hop| hop.as_str() != NAME), "a route leads through its start");
        }
        assert_eq!(self.kernel.failure().now_or_never(), None);
    }

    pub fn has_links(&self) -> bool {
        !self.kernel.context().service::<dyn Routes>().links().is_empty()
    }

    pub fn send(&mut self, connection: usize, frame: Frame) {
        let connection = self.connections[connection].get_or_insert_with(|| {
            let (there, back) = (mpsc::channel(FRAMES_UNDER_WAY), mpsc::channel(FRAMES_UNDER_WAY));
            self.port.send(Connection { inbound: there.1, outbound: back.0 }).expect("the port is open");
            Connection { inbound: back.1, outbound: there.0 }
        });
        // The router may have hung up.
        _ = connection.outbound.try_send(frame);
    }

    pub fn hang_up(&mut self, connection: usize) {
        self.connections[connection] = None;
    }

    pub fn received(&mut self, connection: usize) -> Vec<Frame> {
        let next = || self.connections[connection].as_mut()?.inbound.try_recv().ok();
        std::iter::from_fn(next).inspect(|frame| assert!(frame.encoded_len() <= MAX_FRAME_BYTES)).collect()
    }

    /// One persistent message and one that is not. The router is free to refuse them.
    pub fn produce(&self, address: &str) {
        let (queues, Ok(address)) = (self.kernel.context().service::<dyn Queues>(), address.parse()) else {
            return;
        };
        let Ok(mut sender) = queues.sender(&address, Origin::Local, WhenFull::Wait) else { return };
        for envelope in [Envelope::persistent(), Envelope::non_persistent()] {
            let mut batch = VecDeque::from([Content::default().with_property("n", 1).into_message(envelope)]);
            _ = sender.poll_send(&mut Context::from_waker(Waker::noop()), &mut batch);
        }
    }

    pub fn consume(&mut self, address: &str) {
        let queues = self.kernel.context().service::<dyn Queues>();
        let consumer = |address| queues.consumer(&address, &ConsumerOptions::default()).ok();
        self.consumers.extend(address.parse().ok().and_then(consumer));
    }
}
