//! Bridges. A second router, reached over AMQP through a gate, is the foreign broker.

mod always_on;
mod demand;
mod lifecycle;
mod local;
mod settings;
mod user_ids;

use std::net::SocketAddr;

use apus_kernel::services::{BridgeReports, BridgeState, BridgeStatus};
use apus_message::{Envelope, Message, MessageId};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::watch;

use crate::router::*;

/// A port that outlasts the router behind it. Each change cuts its connections.
struct Gate {
    address: SocketAddr,
    target: watch::Sender<Option<SocketAddr>>,
}

impl Gate {
    async fn to(router: &Router) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let (address, (target, targets)) = (listener.local_addr().unwrap(), watch::channel(None));
        tokio::spawn(async move {
            loop {
                let (mut near, mut targets) = (listener.accept().await.unwrap().0, targets.clone());
                tokio::spawn(async move {
                    let target: SocketAddr = (*targets.borrow_and_update())?;
                    let mut far = TcpStream::connect(target).await.ok()?;
                    near.set_nodelay(true).and(far.set_nodelay(true)).ok()?;
                    tokio::select! {
                        _ = tokio::io::copy_bidirectional(&mut near, &mut far) => Some(()),
                        _ = targets.changed() => None,
                    }
                });
            }
        });
        let gate = Self { address, target };
        gate.open(router);
        gate
    }

    fn open(&self, router: &Router) {
        self.target.send_replace(Some(router.port("amqp")));
    }

    fn shut(&self) {
        self.target.send_replace(None);
    }

    /// One entry of `bridges.foreign`.
    fn bridge(&self, name: &str, destination: &str, keys: &str) -> String {
        let url = format!("amqp://{}", self.address);
        format!(
            "{name}: {{ url: '{url}', destination: '{destination}', reconnect: [{{ every: 20ms }}], {keys} }}"
        )
    }
}

const BROKER: &str = "amqp: { listen: 127.0.0.1:0 }\ntopics: { news: {} }\n";

/// A broker with the queue `far` and the topic `news`.
async fn broker() -> (Router, Gate) {
    let broker = Router::start(&format!("{BROKER}queues: {{ far: {{}} }}")).await;
    let gate = Gate::to(&broker).await;
    (broker, gate)
}

fn foreign(bridges: &[String]) -> String {
    format!("bridges: {{ foreign: {{ {} }} }}\n", bridges.join(", "))
}

/// A router on which `near` is bridged to `destination`.
async fn bridged(gate: &Gate, destination: &str, keys: &str) -> Router {
    Router::start(&foreign(&[gate.bridge("near", destination, keys)])).await
}

fn bridges(router: &Router) -> Vec<BridgeStatus> {
    router.service::<dyn BridgeReports>().status()
}

async fn until_state(router: &Router, state: BridgeState, cause: &str) {
    let fits =
        |it: &BridgeStatus| it.state == state && it.cause.as_deref().unwrap_or_default().contains(cause);
    until(|| bridges(router).iter().any(fits)).await;
}

fn is_subscribed(broker: &Router, name: &str) -> bool {
    let client_id = Some(name.into());
    broker.topics.find(&apus_kernel::services::SubscriptionName { client_id, ..durable_name(name) }).is_some()
}

/// Its body, its id and its property `n` are the number.
fn numbered(number: i32) -> Message {
    let mut content = content(&number.to_string()).with_property("n", number);
    content.properties.message_id = Some(MessageId::String(number.to_string()));
    content.into_message(Envelope::persistent())
}

fn strings(numbers: impl IntoIterator<Item = i32>) -> Vec<String> {
    numbers.into_iter().map(|number| number.to_string()).collect()
}

/// Publishes until another router's interest has arrived. These messages have no property `n`.
async fn until_heard(publisher: &Router, topic: &str, is_heard: impl Fn() -> bool) {
    in_time(async {
        while !is_heard() {
            publisher.try_send(topic, [text("anyone?")]).await.unwrap();
            tokio::time::sleep(std::time::Duration::from_millis(5)).await;
        }
    })
    .await;
}
