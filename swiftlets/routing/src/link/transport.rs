//! Links over something other than gRPC, for a program that embeds routers. A transport only moves
//! frames; handshakes, heartbeats and redialling stay the router's.

use std::sync::Arc;
use std::time::Duration;

use apus_kernel::{BoxError, Span};
use apus_proto::route::frame::Kind;
use apus_proto::route::{Frame, Hello};
use async_trait::async_trait;
use futures_util::{StreamExt, stream};
use tokio::sync::mpsc;

use super::proof::Evidence;
use super::session::Session;
use super::socket::Pulse;
use super::{accept, handshake};
use crate::service::Routing;

/// One end of a connection. Frames arrive in order or not at all, and dropping it hangs up.
pub struct Connection {
    pub inbound: mpsc::Receiver<Frame>,
    pub outbound: mpsc::Sender<Frame>,
}

#[async_trait]
pub trait Transport: Send + Sync {
    /// `address` is the `HOST:PORT` of a connector's URL.
    async fn dial(&self, address: &str) -> Result<Connection, BoxError>;

    /// The next connection that another router has dialled, and where it comes from.
    async fn accept(&self) -> (Connection, String);
}

impl Connection {
    pub(super) async fn open(self, hello: &Hello, pulse: Pulse, idle_timeout: Duration) -> Session {
        // If the other side has hung up already, the reader finds that out.
        let _ = self.outbound.send(Frame { kind: Some(Kind::Hello(hello.clone())) }).await;
        let inbound = stream::unfold((self.inbound, pulse.clone()), move |(mut frames, pulse)| async move {
            let frame = match tokio::time::timeout(idle_timeout, frames.recv()).await {
                Ok(frame) => frame.inspect(|_| pulse.hear()).map(Ok)?,
                Err(_) => Err(format!("nothing heard for {}", Span(idle_timeout))),
            };
            Some((frame, (frames, pulse)))
        });
        Session { inbound: inbound.boxed(), outbound: self.outbound, pulse, evidence: Evidence::default() }
    }
}

pub(crate) async fn accept_from(routing: Arc<Routing>, transport: Arc<dyn Transport>) {
    loop {
        let (connection, address) = transport.accept().await;
        let hello = handshake::hello(&routing);
        let pulse = Pulse::new(routing.context.stopping());
        let session = connection.open(&hello, pulse, routing.idle_timeout).await;
        routing.context.spawn(accept::serve(routing.clone(), session, hello, address));
    }
}
