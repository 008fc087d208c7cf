//! Routers in this process, seen through the gRPC client.

use std::net::SocketAddr;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use apus_client::{Body, Client, Consumer, ConsumerOptions, Message, Outcome, PropertyKind, text};
use apus_kernel::Kernel;
use apus_kernel::facts::ListenerBound;
use tempfile::TempDir;
use tokio::net::{TcpListener, TcpStream};
use tokio::time::{sleep, timeout};

const DEADLINE: Duration = Duration::from_secs(60);
const POLL_PAUSE: Duration = Duration::from_millis(10);

pub async fn in_time<T>(what: &str, work: impl Future<Output = T>) -> T {
    timeout(DEADLINE, work).await.unwrap_or_else(|_| panic!("timed out waiting for {what}"))
}

pub async fn eventually<T>(what: &str, mut check: impl AsyncFnMut() -> Option<T>) -> T {
    in_time(what, async {
        loop {
            match check().await {
                Some(found) => return found,
                None => sleep(POLL_PAUSE).await,
            }
        }
    })
    .await
}

pub struct Site {
    kernel: Kernel,
    pub client: Client,
    directory: TempDir,
}

impl Site {
    /// `links` are the addresses that it dials, each with its cost. `keys` is further configuration.
    pub async fn start(name: &str, links: &[(SocketAddr, u32)], keys: &str) -> Self {
        let connector = |(index, (address, cost)): (usize, &(SocketAddr, u32))| {
            format!("link{index}: {{ url: \"http://{address}\", cost: {cost} }}")
        };
        let connectors = links.iter().enumerate().map(connector).collect::<Vec<_>>().join(", ");
        let ports = format!(
            "grpc: {{ listen: 127.0.0.1:0 }}\nrouting: {{ listen: 127.0.0.1:0, connectors: {{ {connectors} }} }}"
        );
        Self::start_in(TempDir::new().unwrap(), name, &format!("{ports}\n{keys}")).await
    }

    /// `keys` has to open the gRPC port.
    pub async fn start_in(directory: TempDir, name: &str, keys: &str) -> Self {
        let yaml = format!("router: {name}\ndata-dir: data\nstore: {{ segment-size: 1MiB }}\n{keys}");
        let config = apus::Config::from_text(&yaml, directory.path()).unwrap();
        let kernel = in_time("a router to start", apus::start(&config)).await.unwrap();
        let client = Client::new(format!("http://{}", bound(&kernel, "grpc")).parse().unwrap());
        Self { kernel, client, directory }
    }

    pub async fn stop(self) -> TempDir {
        in_time("a router to stop", self.kernel.stop()).await;
        self.directory
    }

    pub fn address(&self, section: &str) -> SocketAddr {
        bound(&self.kernel, section)
    }

    /// For another router's `links`.
    pub fn at_cost(&self, cost: u32) -> (SocketAddr, u32) {
        (self.address("routing"), cost)
    }

    /// Waits until this is the route to the last of these routers.
    pub async fn route(&self, path: &[&str]) {
        eventually(&format!("the route {path:?}"), async || {
            self.client.routers().await.unwrap().into_iter().find(|router| router.path == path)
        })
        .await;
    }

    pub async fn away(&self, name: &str) {
        eventually(&format!("router `{name}` to be away"), async || {
            let routers = self.client.routers().await.unwrap();
            routers.into_iter().find(|router| router.name == name && !router.reachable)
        })
        .await;
    }

    /// Waits until its first connector is linked, and returns the peer.
    pub async fn peer(&self) -> String {
        eventually("a link", async || self.client.connectors().await.unwrap().remove(0).peer).await
    }

    /// Waits until its first connector is down for a reason that holds `words`.
    pub async fn refused(&self, words: &str) {
        eventually(&format!("a connector to say {words:?}"), async || {
            self.client.connectors().await.unwrap().remove(0).error.filter(|error| error.contains(words))
        })
        .await;
    }

    /// Waits until other routers have acknowledged all that this one held for them.
    pub async fn handed_over(&self) {
        eventually("the lanes to empty", async || {
            self.client.lanes().await.unwrap().iter().all(|lane| lane.messages == 0).then_some(())
        })
        .await;
    }

    pub async fn depth(&self, queue: &str) -> u64 {
        self.client.queues().await.unwrap().iter().find(|status| status.name == queue).unwrap().messages
    }

    pub async fn send(&self, address: &str, bodies: impl IntoIterator<Item = impl Into<String>>) {
        in_time(&format!("confirms from `{address}`"), async {
            let mut sender = self.client.sender(address).await.unwrap();
            for body in bodies {
                sender.send(text(body)).await.unwrap();
            }
            sender.finish().await.unwrap();
        })
        .await;
    }

    pub async fn inbox(&self, address: &str) -> Inbox {
        Inbox(self.client.consumer(address, ConsumerOptions::default()).await.unwrap())
    }
}

fn bound(kernel: &Kernel, section: &str) -> SocketAddr {
    kernel.context().bus().get::<ListenerBound>(section).unwrap().address
}

/// A consumer that accepts whatever it receives.
pub struct Inbox(Consumer);

impl Inbox {
    pub async fn next(&mut self) -> Message {
        let delivery = in_time("a message", self.0.receive()).await.unwrap();
        self.0.settle([delivery.id], Outcome::Accepted);
        delivery.message
    }

    pub async fn expect(&mut self, bodies: impl IntoIterator<Item = impl Into<String>>) {
        for expected in bodies {
            assert_eq!(body(&self.next().await), expected.into());
        }
    }

    pub async fn close(self) {
        in_time("a consumer to close", self.0.close()).await.unwrap();
    }
}

pub fn body(message: &Message) -> &str {
    match &message.body {
        Some(Body::Text(text)) => text,
        other => panic!("the body is no text: {other:?}"),
    }
}

pub fn property<'a>(message: &'a Message, name: &str) -> &'a str {
    match message.properties.get(name).and_then(|value| value.kind.as_ref()) {
        Some(PropertyKind::String(text)) => text,
        other => panic!("the property `{name}` is no string: {other:?}"),
    }
}

/// A port that can be dialled before the router behind it has started.
pub struct Relay(TcpListener);

impl Relay {
    pub async fn new() -> Self {
        Self(TcpListener::bind("127.0.0.1:0").await.unwrap())
    }

    pub fn at_cost(&self, cost: u32) -> (SocketAddr, u32) {
        (self.0.local_addr().unwrap(), cost)
    }

    /// Returns the running count of its connections.
    pub fn lead_to(self, site: &Site) -> Arc<AtomicUsize> {
        let (target, connections) = (site.address("routing"), Arc::new(AtomicUsize::new(0)));
        let count = connections.clone();
        tokio::spawn(async move {
            loop {
                let (mut near, _) = self.0.accept().await.unwrap();
                count.fetch_add(1, Ordering::SeqCst);
                let mut far = TcpStream::connect(target).await.unwrap();
                tokio::spawn(async move { tokio::io::copy_bidirectional(&mut near, &mut far).await });
            }
        });
        connections
    }
}
