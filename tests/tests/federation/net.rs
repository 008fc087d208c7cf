//! A network whose routers are linked, reconfigured and restarted by name.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::future::poll_fn;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use apus_kernel::facts::ListenerBound;
use apus_kernel::services::{
    Consumer, ConsumerOptions, LinkStatus, Origin, Outcome, Position, Queues, Routes, Store,
    SubscriptionName, WhenFull,
};
use apus_kernel::{Context, Kernel};
use apus_message::{Body, Content, Envelope, Message, Selector, Value};
use tempfile::TempDir;

pub async fn in_time<T>(what: &str, work: impl Future<Output = T>) -> T {
    let done = tokio::time::timeout(Duration::from_secs(120), work).await;
    done.unwrap_or_else(|_| panic!("timed out waiting until {what}"))
}

pub async fn until(what: &str, mut check: impl FnMut() -> bool) {
    in_time(what, async {
        while !check() {
            tokio::time::sleep(Duration::from_millis(10)).await;
        }
    })
    .await;
}

struct Node {
    kernel: Option<Kernel>,
    directory: TempDir,
    /// Keys of the `routing` section, in flow style.
    routing: String,
    dials: BTreeSet<String>,
}

pub struct Net {
    /// Configuration that all routers have.
    keys: String,
    nodes: BTreeMap<String, Node>,
}

impl Net {
    /// `links` is written `a-b b-c`, where the first of each pair dials. A name alone is a router without a
    /// link. This waits for no route.
    pub async fn new(keys: &str, links: &str) -> Self {
        Self::with_routing(keys, "", links).await
    }

    /// Every router starts with these further `routing` keys.
    pub async fn with_routing(keys: &str, routing: &str, links: &str) -> Self {
        let mut net = Self { keys: keys.into(), nodes: BTreeMap::new() };
        for name in BTreeSet::from_iter(links.split(['-', ' '])) {
            let (directory, (kernel, dials)) = (TempDir::new().unwrap(), Default::default());
            net.nodes.insert(name.into(), Node { kernel, directory, routing: routing.into(), dials });
            net.start(name).await;
        }
        net.link(links);
        net
    }

    fn config(&self, name: &str) -> apus::Config {
        let node = &self.nodes[name];
        let running = node.dials.iter().filter(|peer| self.nodes[*peer].kernel.is_some());
        let connectors: String =
            running.map(|peer| format!("{peer}: {{ url: \"http://{}\" }}, ", self.address(peer))).collect();
        let yaml = format!(
            "router: {name}\ndata-dir: data\nstore: {{ segment-size: 1MiB }}\n{}\n\
             routing: {{ listen: 127.0.0.1:0, connectors: {{ {connectors} }}, {} }}",
            self.keys, node.routing
        );
        apus::Config::from_text(&yaml, node.directory.path()).unwrap()
    }

    fn node(&mut self, name: &str) -> &mut Node {
        self.nodes.get_mut(name).unwrap()
    }

    fn reload(&mut self, name: &str) {
        let settings = self.config(name).settings();
        self.node(name).kernel.iter_mut().for_each(|kernel| kernel.reload(&settings));
    }

    pub fn link(&mut self, links: &str) {
        let mut diallers = BTreeSet::new();
        for (from, to) in links.split(' ').filter_map(|link| link.split_once('-')) {
            self.node(from).dials.insert(to.into());
            diallers.insert(from);
        }
        diallers.into_iter().for_each(|name| self.reload(name));
    }

    pub fn unlink(&mut self, from: &str, to: &str) {
        assert!(self.node(from).dials.remove(to));
        self.reload(from);
    }

    /// Replaces the router's further `routing` keys.
    pub fn configure(&mut self, name: &str, routing: &str) {
        let before = self.config(name);
        self.set_routing(name, routing);
        assert_eq!(before.needs_restart_for(&self.config(name)), [""; 0]);
        self.reload(name);
    }

    /// Likewise for a router that is stopped, with keys that a reload could not change.
    pub fn set_routing(&mut self, name: &str, routing: &str) {
        self.node(name).routing = routing.into();
    }

    /// It gets a new port, which its diallers are told.
    pub async fn start(&mut self, name: &str) {
        let kernel = in_time("a router starts", apus::start(&self.config(name))).await.unwrap();
        self.node(name).kernel = Some(kernel);
        let diallers = self.nodes.iter().filter(|(_, node)| node.dials.contains(name));
        for dialler in Vec::from_iter(diallers.map(|(name, _)| name.clone())) {
            self.reload(&dialler);
        }
    }

    pub async fn stop(&mut self, name: &str) {
        in_time("a router stops", self.node(name).kernel.take().unwrap().stop()).await;
    }

    pub async fn restart(&mut self, name: &str) {
        self.stop(name).await;
        self.start(name).await;
    }

    pub fn context(&self, name: &str) -> &Context {
        self.nodes[name].kernel.as_ref().unwrap().context()
    }

    pub fn address(&self, name: &str) -> SocketAddr {
        self.context(name).bus().get::<ListenerBound>("routing").unwrap().address
    }

    pub fn routes(&self, name: &str) -> Arc<dyn Routes> {
        self.context(name).service()
    }

    pub fn queues(&self, name: &str) -> Arc<dyn Queues> {
        self.context(name).service()
    }

    /// Waits until these are all its routes, each written like `b>c`, by the name of their last router.
    pub async fn expect_routes(&self, name: &str, expected: &str) {
        until(&format!("`{name}` has the routes {expected}"), || {
            let paths = self.routes(name).routers().into_iter().map(|router| router.path);
            let texts = paths.map(|path| Vec::from_iter(path.into_iter().map(String::from)).join(">"));
            texts.filter(|text| !text.is_empty()).eq(expected.split_whitespace())
        })
        .await;
    }

    /// Waits until these are all the routers to which it publishes, one for each entry of their interest.
    pub async fn expect_interest(&self, name: &str, expected: &str) {
        until(&format!("`{name}` publishes to {expected}"), || {
            let interest = self.routes(name).interest();
            interest.iter().map(|entry| entry.router.as_str()).eq(expected.split_whitespace())
        })
        .await;
    }

    pub fn link_to(&self, name: &str, peer: &str) -> Option<LinkStatus> {
        self.routes(name).links().into_iter().find(|link| link.peer.as_str() == peer)
    }

    /// The bytes of messages that it has sent over that link.
    pub fn data_sent(&self, name: &str, peer: &str) -> u64 {
        self.link_to(name, peer).map(|link| link.sent.bytes - link.sent.control_bytes).unwrap()
    }

    /// How many messages it holds for other routers.
    pub fn backlog(&self, name: &str) -> u64 {
        self.routes(name).lanes().iter().map(|lane| lane.messages).sum()
    }

    pub async fn handed_over(&self, name: &str) {
        until(&format!("the lanes of `{name}` are empty"), || self.backlog(name) == 0).await;
    }

    pub async fn send(&self, name: &str, to: &str, messages: impl IntoIterator<Item = Message>) {
        let mut sender =
            self.queues(name).sender(&to.parse().unwrap(), Origin::Local, WhenFull::Wait).unwrap();
        let (mut batch, mut confirm_at) = (VecDeque::from_iter(messages), Position(0));
        while !batch.is_empty() {
            let accepted = in_time("a send is taken", poll_fn(|cx| sender.poll_send(cx, &mut batch))).await;
            confirm_at = confirm_at.max(accepted.unwrap().confirm_at);
        }
        self.context(name).service::<dyn Store>().synced(confirm_at).await.unwrap();
    }

    pub fn inbox_with(&self, name: &str, from: &str, options: &ConsumerOptions) -> Inbox {
        Inbox(self.queues(name).consumer(&from.parse().unwrap(), options).unwrap())
    }

    pub fn inbox(&self, name: &str, from: &str) -> Inbox {
        self.inbox_with(name, from, &ConsumerOptions::default())
    }
}

pub fn selecting(selector: &str) -> ConsumerOptions {
    ConsumerOptions { selector: Selector::parse(selector).unwrap(), ..ConsumerOptions::default() }
}

pub fn durable(selector: &str) -> ConsumerOptions {
    let name = SubscriptionName { client_id: Some("app".into()), name: "kept".into(), durable: true };
    ConsumerOptions { client_id: name.client_id.clone(), subscription: Some(name), ..selecting(selector) }
}

/// A persistent message with the property `n`, and a body of about `bytes` that begins with the same.
pub fn padded(n: i32, bytes: usize) -> Message {
    let mut content = Content { body: Body::Text(format!("{n}{}", " ".repeat(bytes))), ..Content::default() };
    content.application_properties.extend([("n".into(), Value::Int(n))]);
    content.into_message(Envelope::persistent())
}

pub fn numbered(numbers: impl IntoIterator<Item = i32>) -> impl Iterator<Item = Message> {
    numbers.into_iter().map(|n| padded(n, 0))
}

pub struct Inbox(pub Box<dyn Consumer>);

impl Inbox {
    pub async fn receive(&mut self, count: usize) -> Vec<i32> {
        let mut deliveries = Vec::new();
        self.0.set_credit(count as u32);
        while deliveries.len() < count {
            assert!(in_time("messages arrive", self.0.take(&mut deliveries)).await);
        }
        self.0.settle(&Vec::from_iter(deliveries.iter().map(|it| it.number)), Outcome::Accepted);
        let number = |message: &Message| match message.content().unwrap().body {
            Body::Text(text) => text.trim().parse::<i32>().unwrap(),
            other => panic!("the body is no text: {other:?}"),
        };
        deliveries.iter().map(|delivery| number(&delivery.message)).collect()
    }

    pub async fn expect(&mut self, numbers: impl IntoIterator<Item = i32>) {
        let expected = Vec::from_iter(numbers);
        assert_eq!(self.receive(expected.len()).await, expected);
    }
}
