//! A router in this process, seen as a listener sees it.

use std::collections::VecDeque;
use std::future::poll_fn;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use apus_kernel::facts::{ListenerBound, RouteUp};
use apus_kernel::services::{
    Consumer, ConsumerOptions, Delivery, Origin, Outcome, Position, Queues, Refusal, Sender, Store,
    SubscriptionName, Taken, Topics, Transaction, WhenFull,
};
use apus_kernel::{DropReason, Kernel};
use apus_message::{Address, Body, Content, Envelope, Message, MessageId, Selector};
use tempfile::TempDir;

pub const NOTHING: [&str; 0] = [];

pub async fn in_time<T>(work: impl Future<Output = T>) -> T {
    tokio::time::timeout(Duration::from_secs(60), work).await.expect("it should have happened by now")
}

pub async fn until(check: impl Fn() -> bool) {
    in_time(async {
        while !check() {
            tokio::time::sleep(Duration::from_millis(5)).await;
        }
    })
    .await;
}

pub fn address(text: &str) -> Address {
    text.parse().unwrap()
}

pub fn content(body: &str) -> Content {
    Content { body: Body::Text(body.into()), ..Content::default() }
}

pub fn text(body: &str) -> Message {
    content(body).into_message(Envelope::persistent())
}

/// Its id is its body.
pub fn identified(body: &str) -> Message {
    let mut content = content(body);
    content.properties.message_id = Some(MessageId::String(body.into()));
    content.into_message(Envelope::persistent())
}

pub fn body(delivery: &Delivery) -> String {
    match delivery.message.content().unwrap().body {
        Body::Text(text) => text,
        other => panic!("the body is no text: {other:?}"),
    }
}

pub fn bodies(deliveries: &[Delivery]) -> Vec<String> {
    deliveries.iter().map(body).collect()
}

pub fn numbers(deliveries: &[Delivery]) -> Vec<Position> {
    deliveries.iter().map(|delivery| delivery.number).collect()
}

pub fn selecting(selector: &str) -> ConsumerOptions {
    ConsumerOptions { selector: Selector::parse(selector).unwrap(), ..ConsumerOptions::default() }
}

pub fn durable_name(name: &str) -> SubscriptionName {
    SubscriptionName { client_id: Some("app".into()), name: name.into(), durable: true }
}

pub fn durable(name: &str) -> ConsumerOptions {
    let (client_id, subscription) = (Some("app".into()), Some(durable_name(name)));
    ConsumerOptions { client_id, subscription, ..ConsumerOptions::default() }
}

pub struct Router {
    kernel: Kernel,
    pub queues: Arc<dyn Queues>,
    pub topics: Arc<dyn Topics>,
    name: &'static str,
    /// What it starts with.
    pub keys: String,
    directory: TempDir,
}

fn config(name: &str, keys: &str, directory: &Path) -> apus::Config {
    let yaml = format!("router: {name}\ndata-dir: data\nstore: {{ segment-size: 1MiB }}\n{keys}");
    apus::Config::from_text(&yaml, directory).unwrap()
}

impl Router {
    pub async fn start(keys: &str) -> Self {
        Self::start_in(TempDir::new().unwrap(), "hq", keys.into()).await
    }

    /// Routers `hq` and `shop`, which have a route to each other.
    pub async fn pair(keys: &str) -> (Self, Self) {
        let hq = Self::start(&format!("routing: {{ listen: 127.0.0.1:0 }}\n{keys}")).await;
        let shop = hq.spoke("shop", keys).await;
        (hq, shop)
    }

    /// A router that dials this one. They have a route to each other.
    pub async fn spoke(&self, name: &'static str, keys: &str) -> Self {
        let port = self.kernel.context().bus().get::<ListenerBound>("routing").unwrap().address;
        let keys = format!("routing: {{ connectors: {{ hub: {{ url: \"http://{port}\" }} }} }}\n{keys}");
        let spoke = Self::start_in(TempDir::new().unwrap(), name, keys).await;
        until(|| self.reaches(name) && spoke.reaches(self.name)).await;
        spoke
    }

    pub fn port(&self, section: &str) -> std::net::SocketAddr {
        self.kernel.context().bus().get::<ListenerBound>(section).unwrap().address
    }

    pub fn reaches(&self, router: &str) -> bool {
        self.kernel.context().bus().get::<RouteUp>(router).is_some()
    }

    async fn start_in(directory: TempDir, name: &'static str, keys: String) -> Self {
        let kernel = in_time(apus::start(&config(name, &keys, directory.path()))).await.unwrap();
        let (queues, topics) = (kernel.context().service(), kernel.context().service());
        Self { kernel, queues, topics, name, keys, directory }
    }

    pub async fn restart(self) -> Self {
        self.restart_when(|| true).await
    }

    pub async fn restart_when(self, is_time: impl Fn() -> bool) -> Self {
        drop((self.queues, self.topics));
        in_time(self.kernel.stop()).await;
        until(is_time).await;
        Self::start_in(self.directory, self.name, self.keys).await
    }

    pub async fn stop(self) {
        in_time(self.kernel.stop()).await;
    }

    pub fn service<S: ?Sized + Send + Sync + 'static>(&self) -> Arc<S> {
        self.kernel.context().service()
    }

    pub fn reload(&mut self, keys: &str) {
        self.kernel.reload(&config(self.name, keys, self.directory.path()).settings());
    }

    pub fn sender(&self, to: &str, when_full: WhenFull) -> Box<dyn Sender> {
        self.queues.sender(&address(to), Origin::Local, when_full).unwrap()
    }

    /// Waits for the confirms, but not for room.
    pub async fn try_send(
        &self,
        to: &str,
        messages: impl IntoIterator<Item = Message>,
    ) -> Result<(), Refusal> {
        let mut sender = self.queues.sender(&address(to), Origin::Local, WhenFull::Refuse)?;
        let (mut batch, mut confirm_at) = (VecDeque::from_iter(messages), Position(0));
        while !batch.is_empty() {
            confirm_at =
                confirm_at.max(in_time(poll_fn(|cx| sender.poll_send(cx, &mut batch))).await?.confirm_at);
        }
        self.synced(confirm_at).await
    }

    /// Sends persistent messages, each with its body as its id.
    pub async fn send(&self, to: &str, bodies: impl IntoIterator<Item = impl ToString>) {
        self.try_send(to, bodies.into_iter().map(|body| identified(&body.to_string()))).await.unwrap();
    }

    pub async fn commit(&self, mut transaction: Box<dyn Transaction>) -> Result<(), Refusal> {
        self.synced(in_time(poll_fn(|cx| transaction.poll_commit(cx))).await?).await
    }

    async fn synced(&self, position: Position) -> Result<(), Refusal> {
        Ok(in_time(self.kernel.context().service::<dyn Store>().synced(position)).await?)
    }

    pub fn try_inbox(&self, from: &str, options: &ConsumerOptions) -> Result<Inbox, Refusal> {
        self.queues.consumer(&address(from), options).map(Inbox)
    }

    pub fn inbox_with(&self, from: &str, options: &ConsumerOptions) -> Inbox {
        self.try_inbox(from, options).unwrap()
    }

    pub fn inbox(&self, from: &str) -> Inbox {
        self.inbox_with(from, &ConsumerOptions::default())
    }

    pub fn depth(&self, queue: &str) -> u64 {
        self.queues.status().iter().find(|status| status.name.as_str() == queue).unwrap().depth.messages
    }

    pub fn is_full(&self, queue: &str) -> bool {
        self.queues.status().iter().any(|status| status.name.as_str() == queue && status.full)
    }

    pub fn drops(&self, reason: DropReason) -> u64 {
        self.kernel.context().drops().get(reason)
    }

    pub fn bytes_on_disk(&self) -> u64 {
        fn size(path: &Path) -> u64 {
            match path.read_dir() {
                Ok(entries) => entries.flatten().map(|entry| size(&entry.path())).sum(),
                Err(_) => path.metadata().map_or(0, |file| file.len()),
            }
        }
        size(self.directory.path())
    }
}

pub struct Inbox(pub Box<dyn Consumer>);

impl Inbox {
    /// Waits for so many deliveries, and leaves them unsettled.
    pub async fn take(&mut self, count: u32) -> Vec<Delivery> {
        let mut deliveries = Vec::new();
        self.0.set_credit(count);
        while deliveries.len() < count as usize {
            assert!(in_time(self.0.take(&mut deliveries)).await);
        }
        deliveries
    }

    pub async fn receive(&mut self, count: u32) -> Vec<String> {
        let deliveries = self.take(count).await;
        self.0.settle(&numbers(&deliveries), Outcome::Accepted);
        bodies(&deliveries)
    }

    pub async fn settle_next(&mut self, outcome: Outcome) {
        let deliveries = self.take(1).await;
        self.0.settle(&numbers(&deliveries), outcome);
    }

    pub async fn poll(&mut self) -> Taken {
        in_time(poll_fn(|cx| self.0.poll_take(cx, &mut Vec::new()))).await
    }

    /// Accepts all that there is now.
    pub async fn drain(&mut self) -> Vec<String> {
        let mut deliveries = Vec::new();
        self.0.set_credit(u32::MAX);
        while in_time(poll_fn(|cx| self.0.poll_take(cx, &mut deliveries))).await == Taken::Some {}
        self.0.set_credit(0);
        self.0.settle(&numbers(&deliveries), Outcome::Accepted);
        bodies(&deliveries)
    }
}
