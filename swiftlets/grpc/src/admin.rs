//! The admin API. Its calls go to the management service undecoded, so no method is named here.

use std::convert::Infallible;
use std::task::{Context, Poll};

use apus_kernel::services::{self, MAX_ADMIN_REQUEST_BYTES, Management};
use apus_message::RouterName;
use apus_proto::admin::{ROUTER_HEADER, admin_server};
use bytes::{Buf, BufMut, Bytes};
use futures_util::future::BoxFuture;
use futures_util::{StreamExt, TryFutureExt, TryStreamExt};
use tonic::body::Body;
use tonic::codec::{Codec, DecodeBuf, Decoder, EncodeBuf, Encoder};
use tonic::server::{Grpc, NamedService};
use tonic::{Request, Response, Status};

use crate::caller::Caller;
use crate::responses::ResponseStream;

#[derive(Clone)]
pub struct AdminApi;

impl NamedService for AdminApi {
    const NAME: &'static str = admin_server::SERVICE_NAME;
}

impl tower::Service<hyper::Request<Body>> for AdminApi {
    type Response = hyper::Response<Body>;
    type Error = Infallible;
    type Future = BoxFuture<'static, Result<Self::Response, Infallible>>;

    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<Result<(), Infallible>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, call: hyper::Request<Body>) -> Self::Future {
        let method = call.uri().path().splitn(3, '/').last().unwrap_or_default().to_owned();
        let service = tower::service_fn(move |call| answer(method.clone(), call));
        // On the wire, a unary call is a stream of one response.
        let mut grpc = Grpc::new(Undecoded).max_decoding_message_size(MAX_ADMIN_REQUEST_BYTES);
        Box::pin(async move { Ok(grpc.server_streaming(service, call).await) })
    }
}

async fn answer(method: String, call: Request<Bytes>) -> Result<Response<ResponseStream<Bytes>>, Status> {
    let Caller { context, peer, principal, .. } = Caller::of(&call);
    let router = call
        .metadata()
        .get(ROUTER_HEADER)
        .map(|name| String::from_utf8_lossy(name.as_bytes()).parse::<RouterName>());
    let router = router
        .transpose()
        .map_err(|error| Status::invalid_argument(format!("`{ROUTER_HEADER}`: {error}")))?;
    let caller = services::Caller { principal, listener: "grpc", peer: peer.to_string() };
    let (management, request) = (context.service::<dyn Management>(), call.into_inner());
    // The headers go first, so that a client can tell a router that dies at work from a wrong port.
    let responses = async move { management.call(caller, router, &method, request).await };
    Ok(Response::new(responses.try_flatten_stream().map_err(Status::from).boxed()))
}

struct Undecoded;

impl Codec for Undecoded {
    type Encode = Bytes;
    type Decode = Bytes;
    type Encoder = Self;
    type Decoder = Self;

    fn encoder(&mut self) -> Self {
        Self
    }

    fn decoder(&mut self) -> Self {
        Self
    }
}

impl Encoder for Undecoded {
    type Item = Bytes;
    type Error = Status;

    fn encode(&mut self, message: Bytes, out: &mut EncodeBuf<'_>) -> Result<(), Status> {
        out.put(message);
        Ok(())
    }
}

impl Decoder for Undecoded {
    type Item = Bytes;
    type Error = Status;

    fn decode(&mut self, message: &mut DecodeBuf<'_>) -> Result<Option<Bytes>, Status> {
        Ok(Some(message.copy_to_bytes(message.remaining())))
    }
}
