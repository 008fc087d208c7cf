//! A connection to a router, and the calls that have one answer.

use std::sync::Arc;
use std::time::Duration;

use apus_proto::admin::admin_client::AdminClient;
use apus_proto::admin::{
    Connector, DropCount, ForgetRouterRequest, Lane, ListConnectorsRequest, ListDropsRequest,
    ListLanesRequest, ListNamesRequest, ListNamesResponse, ListQueuesRequest, ListReplicationsRequest,
    ListRoutersRequest, ListTracesRequest, Queue, RelocateQueueRequest, Replication, Router, SetTraceRequest,
    Trace,
};
use apus_proto::client::messaging_client::MessagingClient;
use apus_proto::client::{LookupRequest, LookupResponse};
use tonic::transport::{Channel, Endpoint};
use tonic::{Response, Status};

use crate::{Consumer, ConsumerOptions, Error, RouterUrl, Sender};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);
/// After this much silence the router is pinged, and then has as long again to answer.
const PING_AFTER: Duration = Duration::from_secs(10);
const CALL_WINDOW_BYTES: u32 = 512 * 1024;
/// Room for all calls that a router permits, so that a consumer that is not read holds up no other call.
const CONNECTION_WINDOW_BYTES: u32 = 128 * CALL_WINDOW_BYTES;
/// Above the highest `max-message-size`, so that whatever a router holds can be received.
const MAX_RESPONSE_BYTES: usize = i32::MAX as usize;

/// Something that the client deals with by itself, but that a person may want to know.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Notice {
    /// A sender waits for room, for this reason.
    Blocked(String),
    /// A consumer has lost its router and tries to get it back.
    Reconnecting(Error),
    /// Messages whose acknowledgement was lost come again, and a subscription has missed what was
    /// published meanwhile.
    Reconnected,
}

/// Clones share one connection, which is made when a call needs it.
#[derive(Clone)]
pub struct Client {
    pub(crate) url: RouterUrl,
    channel: Channel,
    pub(crate) notify: Arc<dyn Fn(Notice) + Send + Sync>,
}

impl Client {
    /// # Panics
    /// Outside a Tokio runtime.
    pub fn new(url: RouterUrl) -> Self {
        let channel = Endpoint::from(url.0.clone())
            .connect_timeout(CONNECT_TIMEOUT)
            .http2_keep_alive_interval(PING_AFTER)
            .keep_alive_timeout(PING_AFTER)
            .initial_stream_window_size(CALL_WINDOW_BYTES)
            .initial_connection_window_size(CONNECTION_WINDOW_BYTES)
            .connect_lazy();
        Self { url, channel, notify: Arc::new(drop) }
    }

    pub fn on_notice(self, notify: impl Fn(Notice) + Send + Sync + 'static) -> Self {
        Self { notify: Arc::new(notify), ..self }
    }

    pub fn url(&self) -> &RouterUrl {
        &self.url
    }

    pub async fn sender(&self, address: &str) -> Result<Sender, Error> {
        Sender::open(self, address).await
    }

    pub async fn consumer(&self, address: &str, options: ConsumerOptions) -> Result<Consumer, Error> {
        Consumer::open(self, address, options).await
    }

    /// A name that is not found is no error: see the `status` of the answer.
    pub async fn lookup(&self, name: &str) -> Result<LookupResponse, Error> {
        self.answer(self.messaging().lookup(LookupRequest { name: name.into() }).await)
    }

    pub async fn queues(&self) -> Result<Vec<Queue>, Error> {
        Ok(self.answer(self.admin().list_queues(ListQueuesRequest {}).await)?.queues)
    }

    pub async fn routers(&self) -> Result<Vec<Router>, Error> {
        Ok(self.answer(self.admin().list_routers(ListRoutersRequest {}).await)?.routers)
    }

    pub async fn connectors(&self) -> Result<Vec<Connector>, Error> {
        Ok(self.answer(self.admin().list_connectors(ListConnectorsRequest {}).await)?.connectors)
    }

    pub async fn lanes(&self) -> Result<Vec<Lane>, Error> {
        Ok(self.answer(self.admin().list_lanes(ListLanesRequest {}).await)?.lanes)
    }

    pub async fn drops(&self) -> Result<Vec<DropCount>, Error> {
        Ok(self.answer(self.admin().list_drops(ListDropsRequest {}).await)?.drops)
    }

    pub async fn forget_router(&self, name: &str) -> Result<(), Error> {
        self.answer(self.admin().forget_router(ForgetRouterRequest { name: name.into() }).await).map(drop)
    }

    /// Returns how many messages are to follow the queue.
    pub async fn relocate_queue(&self, name: &str, to: &str) -> Result<u64, Error> {
        let request = RelocateQueueRequest { name: name.into(), to: to.into() };
        Ok(self.answer(self.admin().relocate_queue(request).await)?.messages)
    }

    /// This router's JNDI names, or with `network` those of all routers, joined into one response.
    pub async fn names(&self, network: bool) -> Result<ListNamesResponse, Error> {
        let mut parts = self.answer(self.admin().list_names(ListNamesRequest { network }).await)?;
        let mut whole = ListNamesResponse::default();
        while let Some(part) = parts.message().await.map_err(|status| Error::in_call(&self.url, &status))? {
            whole.names.extend(part.names);
            whole.missing_routers.extend(part.missing_routers);
        }
        Ok(whole)
    }

    pub async fn replications(&self) -> Result<Vec<Replication>, Error> {
        Ok(self.answer(self.admin().list_replications(ListReplicationsRequest {}).await)?.replications)
    }

    pub async fn traces(&self) -> Result<Vec<Trace>, Error> {
        Ok(self.answer(self.admin().list_traces(ListTracesRequest {}).await)?.traces)
    }

    /// Switches a trace space on for the names that match `filter`, or off without one.
    pub async fn set_trace(&self, space: &str, filter: Option<&str>) -> Result<(), Error> {
        let request = SetTraceRequest { space: space.into(), filter: filter.map(String::from) };
        self.answer(self.admin().set_trace(request).await).map(drop)
    }

    pub(crate) fn messaging(&self) -> MessagingClient<Channel> {
        MessagingClient::new(self.channel.clone()).max_decoding_message_size(MAX_RESPONSE_BYTES)
    }

    fn admin(&self) -> AdminClient<Channel> {
        AdminClient::new(self.channel.clone()).max_decoding_message_size(MAX_RESPONSE_BYTES)
    }

    pub(crate) fn answer<T>(&self, response: Result<Response<T>, Status>) -> Result<T, Error> {
        response.map(Response::into_inner).map_err(|status| Error::at_start(&self.url, &status))
    }
}
