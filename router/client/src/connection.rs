//! The connection to one router of a failover list.

use std::error::Error as _;
use std::time::Duration;

use apus_proto::client::messaging_client::MessagingClient;
use tokio::sync::mpsc;
use tokio_stream::wrappers::UnboundedReceiverStream;
use tonic::client::Grpc;
use tonic::service::interceptor::InterceptedService;
use tonic::transport::{self, Endpoint, Uri};
use tonic::{Response, Status, Streaming};

use crate::security::{Authorization, Security, SecurityError};
use crate::{Error, RouterUrl};

pub(crate) type Channel = InterceptedService<transport::Channel, Authorization>;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);
/// After this much silence the router is pinged, and then has as long again to answer.
const PING_AFTER: Duration = Duration::from_secs(10);
const CALL_WINDOW_BYTES: u32 = 512 * 1024;
/// Room for all calls that a router permits, so that a consumer that is not read holds up no other call.
const CONNECTION_WINDOW_BYTES: u32 = 128 * CALL_WINDOW_BYTES;
/// Above the highest `max-message-size`, so that whatever a router holds can be received.
const MAX_RESPONSE_BYTES: usize = i32::MAX as usize;

/// It is made when a call needs it, and again after it has broken.
#[derive(Clone, Debug)]
pub(crate) struct Connection {
    pub url: RouterUrl,
    channel: Channel,
}

impl Connection {
    pub fn new(uri: &Uri, security: &Security) -> Result<Self, SecurityError> {
        let mut endpoint = Endpoint::from(uri.clone());
        if uri.scheme_str() == Some("https") {
            let cause = |error: transport::Error| error.source().unwrap_or(&error).to_string();
            endpoint = endpoint.tls_config(security.tls()).map_err(|error| SecurityError(cause(error)))?;
        }
        let channel = endpoint
            .connect_timeout(CONNECT_TIMEOUT)
            .http2_keep_alive_interval(PING_AFTER)
            .keep_alive_timeout(PING_AFTER)
            .initial_stream_window_size(CALL_WINDOW_BYTES)
            .initial_connection_window_size(CONNECTION_WINDOW_BYTES)
            .connect_lazy();
        Ok(Self {
            url: RouterUrl(vec![uri.clone()]),
            channel: InterceptedService::new(channel, security.authorization()),
        })
    }

    pub fn messaging(&self) -> MessagingClient<Channel> {
        MessagingClient::new(self.channel.clone()).max_decoding_message_size(MAX_RESPONSE_BYTES)
    }

    pub fn grpc(&self) -> Grpc<Channel> {
        Grpc::new(self.channel.clone()).max_decoding_message_size(MAX_RESPONSE_BYTES)
    }

    pub fn answer<T>(&self, response: Result<Response<T>, Status>) -> Result<T, Error> {
        response.map(Response::into_inner).map_err(|status| Error::at_start(&self.url, &status))
    }

    /// The next response of a call that should go on.
    pub async fn next<T>(&self, responses: &mut Streaming<T>) -> Result<T, Error> {
        let response = responses.message().await.map_err(|status| Error::in_call(&self.url, &status))?;
        response.ok_or_else(|| Error::interrupted(&self.url, "it ended the call"))
    }

    /// Passes over the remaining responses.
    pub async fn end<T>(&self, responses: &mut Streaming<T>) -> Result<(), Error> {
        while responses.message().await.map_err(|status| Error::in_call(&self.url, &status))?.is_some() {}
        Ok(())
    }

    pub fn not_opened(&self) -> Error {
        Error::interrupted(&self.url, "it did not open the call")
    }
}

/// The requests of a call, beginning with `open`. Each caller bounds what it adds.
pub(crate) fn requests<T>(open: T) -> (mpsc::UnboundedSender<T>, UnboundedReceiverStream<T>) {
    let (requests, stream) = mpsc::unbounded_channel();
    let _ = requests.send(open);
    (requests, UnboundedReceiverStream::new(stream))
}
