//! Connectors: each dials its URL for ever, whatever went wrong and at whichever point.

use std::collections::BTreeMap;
use std::io;
use std::sync::Arc;
use std::time::Duration;

use apus_kernel::services::ConnectorStatus;
use apus_kernel::{BoxError, Space, Span};
use apus_message::{RouterName, Timestamp};
use apus_proto::route::Hello;
use apus_proto::route::routing_client::RoutingClient;
use hyper_util::rt::TokioIo;
use parking_lot::Mutex;
use tokio::net::TcpStream;
use tokio_stream::wrappers::ReceiverStream;
use tokio_util::sync::{CancellationToken, DropGuard};
use tonic::transport::Endpoint;

use super::proof::Evidence;
use super::session::{End, Session, from_grpc, opening_with};
use super::socket::{Pulse, WatchedSocket};
use super::{HTTP2_FRAME_BYTES, Transport, WINDOW_BYTES, describe, handshake};
use crate::service::Routing;
use crate::settings::ConnectorSettings;

const SHORTEST_PAUSE: Duration = Duration::from_millis(50);
const LONGEST_PAUSE: Duration = Duration::from_secs(5);

struct Connector {
    label: String,
    settings: ConnectorSettings,
    /// In place of gRPC.
    transport: Option<Arc<dyn Transport>>,
    state: Mutex<State>,
}

#[derive(Clone)]
struct State {
    /// The peer, or why there is none.
    link: Result<RouterName, String>,
    /// When it last came up or went down.
    since: Timestamp,
    last_peer: Option<RouterName>,
}

impl State {
    /// Returns how it was before.
    fn set(&mut self, link: Result<RouterName, String>, now: Timestamp) -> Result<RouterName, String> {
        if link.is_ok() != self.link.is_ok() {
            self.since = now;
        }
        self.last_peer = link.clone().ok().or(self.last_peer.take());
        std::mem::replace(&mut self.link, link)
    }
}

#[derive(Default)]
pub(crate) struct Connectors(Mutex<BTreeMap<String, (Arc<Connector>, DropGuard)>>);

impl Connectors {
    /// Leaves the links of unchanged connectors alone.
    pub fn configure(
        &self,
        routing: &Arc<Routing>,
        wanted: &BTreeMap<String, ConnectorSettings>,
        transport: Option<&Arc<dyn Transport>>,
    ) {
        let mut running = self.0.lock();
        running.retain(|label, (connector, _)| wanted.get(label) == Some(&connector.settings));
        for (label, settings) in wanted {
            running.entry(label.clone()).or_insert_with(|| {
                let (link, since) = (Err(ConnectorStatus::CONNECTING.into()), routing.context.now());
                let state = Mutex::new(State { link, since, last_peer: None });
                let connector = Arc::new(Connector {
                    label: label.clone(),
                    settings: settings.clone(),
                    transport: transport.cloned(),
                    state,
                });
                let removed = CancellationToken::new();
                let dialling =
                    removed.clone().run_until_cancelled_owned(connector.clone().keep_linked(routing.clone()));
                routing.context.spawn(async { dialling.await.unwrap_or_default() });
                (connector, removed.drop_guard())
            });
        }
    }

    pub fn status(&self) -> Vec<ConnectorStatus> {
        let status = |(connector, _): &(Arc<Connector>, _)| {
            let State { link, since, last_peer } = connector.state.lock().clone();
            ConnectorStatus {
                name: connector.label.clone(),
                url: connector.settings.url.clone().into(),
                peer: link.clone().ok(),
                error: link.err(),
                since,
                last_peer,
            }
        };
        self.0.lock().values().map(status).collect()
    }
}

impl Connector {
    async fn keep_linked(self: Arc<Self>, routing: Arc<Routing>) {
        let mut pause = SHORTEST_PAUSE;
        loop {
            let end = self.link(&routing).await;
            let (End::Refused(why) | End::Broken(why)) = &end;
            routing.context.tracer().event(
                Space::Routing,
                &self.label,
                format_args!("the connector will dial again: {why}"),
            );
            let before = self.state.lock().set(Err(why.clone()), routing.context.now());
            if before.as_ref() != Err(why) {
                let (label, address) = (&self.label, self.settings.url.host_and_port());
                tracing::warn!("connector {label:?} to {address} is down, and keeps trying: {why}");
            }
            if before.is_ok() && matches!(end, End::Broken(_)) {
                pause = SHORTEST_PAUSE;
            }
            // The jitter keeps a hub's spokes from all returning in the same instant.
            tokio::time::sleep(pause.mul_f64(0.5 + fastrand::f64() / 2.0)).await;
            pause = LONGEST_PAUSE.min(pause * 2);
        }
    }

    async fn link(&self, routing: &Routing) -> End {
        let hello = Hello {
            cost: self.settings.cost.get(),
            link_id: fastrand::u64(..),
            connector: self.label.clone(),
            ..handshake::hello(routing)
        };
        let pulse = Pulse::new(routing.context.stopping());
        let _close = pulse.closed.clone().drop_guard();
        let session =
            match tokio::time::timeout(routing.idle_timeout, self.connect(routing, &hello, pulse)).await {
                Ok(Ok(session)) => session,
                Ok(Err(error)) => return End::Broken(describe(&*error)),
                Err(_) => return End::Broken(format!("no answer within {}", Span(routing.idle_timeout))),
            };
        let on_up = |peer: &RouterName| {
            tracing::info!("connector {:?} is linked to router `{peer}`", self.label);
            _ = self.state.lock().set(Ok(peer.clone()), routing.context.now());
        };
        session.run(routing, &hello, true, on_up).await
    }

    async fn connect(&self, routing: &Routing, hello: &Hello, pulse: Pulse) -> Result<Session, BoxError> {
        if let Some(transport) = &self.transport {
            let connection = transport.dial(self.settings.url.host_and_port()).await?;
            return Ok(connection.open(hello, pulse, routing.idle_timeout).await);
        }
        let stream = TcpStream::connect(self.settings.url.host_and_port()).await?;
        stream.set_nodelay(true)?;
        let stream = match self.settings.url.tls_host() {
            Some(host) => routing.context.tls().connect(stream, host, &["h2"]).await?,
            None => stream.into(),
        };
        let evidence = Evidence::of(&stream);
        // The channel gets this one connection: redialling is ours to do, with a new handshake.
        let mut socket =
            Some(TokioIo::new(WatchedSocket::new(stream, pulse.clone(), routing.idle_timeout, None)));
        let once = tower::service_fn(move |_| {
            std::future::ready(socket.take().ok_or(io::Error::from(io::ErrorKind::ConnectionReset)))
        });
        // Plain as far as tonic knows, since TLS is below it.
        let channel = Endpoint::from_shared(format!("http://{}", self.settings.url.host_and_port()))?
            .initial_stream_window_size(WINDOW_BYTES)
            .initial_connection_window_size(WINDOW_BYTES)
            .max_frame_size(HTTP2_FRAME_BYTES)
            .connect_with_connector(once)
            .await?;
        let (outbound, frames) = opening_with(hello);
        let inbound = RoutingClient::new(channel).link(ReceiverStream::new(frames)).await?.into_inner();
        Ok(Session { inbound: from_grpc(inbound), outbound, pulse, evidence })
    }
}
