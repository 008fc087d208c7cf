//! The side of a link that is dialled.

use std::convert::Infallible;
use std::pin::Pin;
use std::sync::Arc;

use apus_kernel::Listener;
use apus_message::RouterName;
use apus_proto::route::routing_server::{self, RoutingServer};
use apus_proto::route::{Frame, Hello};
use futures_util::{Stream, StreamExt};
use tokio::sync::mpsc;
use tokio_stream::wrappers::ReceiverStream;
use tonic::transport::Server;
use tonic::transport::server::Connected;
use tonic::{Request, Response, Status, Streaming};

use super::session::{End, Session, from_grpc, opening_with};
use super::socket::{Pulse, WatchedSocket};
use super::{HTTP2_FRAME_BYTES, WINDOW_BYTES, handshake};
use crate::service::Routing;

/// The listener limits how many handshakes there are. They run side by side, so that a silent dialler
/// holds up no other.
async fn shake_hands(
    routing: Arc<Routing>,
    listener: Listener,
    tls: bool,
    admitted: mpsc::Sender<WatchedSocket>,
) {
    loop {
        let (socket, _, place) = listener.accept().await;
        let (context, idle_timeout, admitted) =
            (routing.context.clone(), routing.idle_timeout, admitted.clone());
        routing.context.spawn(async move {
            if let Some(stream) = context.tls().admit("routing", socket, tls.then_some(&["h2"])).await {
                _ = admitted
                    .send(WatchedSocket::new(
                        stream,
                        Pulse::new(context.stopping()),
                        idle_timeout,
                        Some(place),
                    ))
                    .await;
            }
        });
    }
}

pub(crate) async fn accept(routing: Arc<Routing>, listener: Listener, tls: bool) {
    let (admitted, sockets) = mpsc::channel(1);
    routing.context.spawn(shake_hands(routing.clone(), listener, tls, admitted));
    let connections = ReceiverStream::new(sockets).map(Ok::<_, Infallible>);
    let mut server = Server::builder()
        .initial_stream_window_size(WINDOW_BYTES)
        .initial_connection_window_size(WINDOW_BYTES)
        .max_frame_size(HTTP2_FRAME_BYTES)
        .max_concurrent_streams(1);
    let served = server
        .add_service(RoutingServer::new(Acceptor(routing.clone())))
        .serve_with_incoming(connections)
        .await;
    if let Err(error) = served {
        routing.context.fail(format!("the routing listener has failed: {}", super::describe(&error)));
    }
}

struct Acceptor(Arc<Routing>);

#[tonic::async_trait]
impl routing_server::Routing for Acceptor {
    type LinkStream = Pin<Box<dyn Stream<Item = Result<Frame, Status>> + Send>>;

    async fn link(&self, request: Request<Streaming<Frame>>) -> Result<Response<Self::LinkStream>, Status> {
        let info = request.extensions().get::<<WatchedSocket as Connected>::ConnectInfo>().cloned();
        let Some((pulse, evidence, Some(address))) = info else {
            return Err(Status::aborted("the connection has closed"));
        };
        let routing = self.0.clone();
        let hello = handshake::hello(&routing);
        let (outbound, frames) = opening_with(&hello);
        let session = Session { inbound: from_grpc(request.into_inner()), outbound, pulse, evidence };
        self.0.context.spawn(serve(routing, session, hello, address.to_string()));
        Ok(Response::new(Box::pin(ReceiverStream::new(frames).map(Ok))))
    }
}

pub(super) async fn serve(routing: Arc<Routing>, session: Session, hello: Hello, address: String) {
    let mut peer = None;
    let on_up = |name: &RouterName| {
        tracing::info!("link from router `{name}` ({address}) is up");
        peer = Some(name.clone());
    };
    match (session.run(&routing, &hello, false, on_up).await, peer) {
        (End::Refused(why) | End::Broken(why), Some(peer)) => {
            tracing::warn!("link from router `{peer}` is down: {why}")
        }
        (End::Refused(why), None) => tracing::warn!("link from {address} is refused: {why}"),
        (End::Broken(why), None) => tracing::debug!("link from {address} broke off: {why}"),
    }
}
