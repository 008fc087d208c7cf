//! The client API: hands each call to its module, and holds what they share.

use std::sync::Arc;
use std::time::Duration;

use apus_kernel::services::Store;
use apus_kernel::{BoxError, Context, RouterSettings, Size};
use apus_proto::client::messaging_server::Messaging;
use apus_proto::client::{
    BrowseRequest, BrowseResponse, CheckSubscriptionRequest, CheckSubscriptionResponse, ConsumeRequest,
    ConsumeResponse, DeregisterSubscriptionRequest, DeregisterSubscriptionResponse, LookupRequest,
    LookupResponse, RegisterSubscriptionRequest, RegisterSubscriptionResponse, RequestRequest,
    RequestResponse, Resumable, SendRequest, SendResponse, TransactRequest, TransactResponse,
    UnsubscribeRequest, UnsubscribeResponse, consume_request, send_request,
};
use hyper::rt::Executor;
use tokio_util::sync::CancellationToken;
use tonic::{Request, Response, Status, Streaming};

use crate::caller::Caller;
use crate::client_ids::HeldId;
use crate::connection::Tasks;
use crate::consumers::Consumers;
use crate::mapping::{CompleteAddress, Mapper, MessageType};
use crate::responses::ResponseStream;
use crate::resumable::{Token, Tokens};
use crate::{browse, consume, lookup, request, send, status, subscriptions, transact};

const OPEN_TIMEOUT: Duration = Duration::from_secs(10);
const DEFAULT_MESSAGE_TYPE: &str = "default-message-type";

type Answer<T> = Result<Response<T>, Status>;

pub struct Shared {
    pub context: Context,
    pub store: Arc<dyn Store>,
    pub max_message_size: Size,
    pub consumers: Consumers,
    pub tokens: Tokens,
}

impl Shared {
    /// Takes a call's token and its client id.
    pub async fn identify(
        &self,
        caller: &Caller,
        resumable: Option<Resumable>,
        client_id: &str,
    ) -> Result<(Option<Token>, Option<HeldId>), Status> {
        // The call that it takes over from may hold the id. A new token, though, is made only for a call
        // that opens, or a client that keeps trying would push out others' tokens.
        if resumable.as_ref().is_some_and(|resumable| resumable.resume) {
            return Ok((self.tokens.take(resumable).await?, caller.client_ids.hold(client_id)?));
        }
        let client_id = caller.client_ids.hold(client_id)?;
        Ok((self.tokens.take(resumable).await?, client_id))
    }

    pub fn spawn(&self, call: impl Future<Output = ()> + Send + 'static) {
        Tasks(self.context.clone()).execute(call);
    }

    pub fn spawn_until(&self, end: CancellationToken, call: impl Future<Output = ()> + Send + 'static) {
        self.spawn(async move { _ = end.run_until_cancelled(call).await });
    }
}

pub struct MessagingApi {
    shared: Arc<Shared>,
    default_message_type: MessageType,
    reply_addresses: CompleteAddress,
}

impl MessagingApi {
    pub fn new(
        context: &Context,
        settings: &RouterSettings,
        default_message_type: MessageType,
    ) -> Result<Self, BoxError> {
        let shared = Arc::new(Shared {
            context: context.clone(),
            store: context.service(),
            max_message_size: settings.max_message_size,
            consumers: Consumers::default(),
            tokens: Tokens::recover(context.service())?,
        });
        Ok(Self {
            shared,
            default_message_type,
            reply_addresses: request::reply_addresses(context, settings),
        })
    }

    fn mapper<T>(&self, call: &Request<T>) -> Result<Mapper, Status> {
        let default_type = match call.metadata().get(DEFAULT_MESSAGE_TYPE).map(|name| name.as_bytes()) {
            None => self.default_message_type,
            Some(b"text") => MessageType::Text,
            Some(b"bytes") => MessageType::Bytes,
            Some(_) => {
                return Err(Status::invalid_argument(format!(
                    "`{DEFAULT_MESSAGE_TYPE}` is `text` or `bytes`"
                )));
            }
        };
        Ok(Mapper::new(default_type, self.reply_addresses.clone()))
    }

    async fn until_stopped<T>(&self, work: impl Future<Output = Result<T, Status>>) -> Result<T, Status> {
        self.shared.context.stopping().run_until_cancelled(work).await.ok_or_else(status::stopping)?
    }

    async fn first<T>(&self, requests: &mut Streaming<T>) -> Result<T, Status> {
        let request =
            tokio::time::timeout(OPEN_TIMEOUT, requests.message()).await.map_err(|_| status::not_opened())?;
        request
            .map_err(|status| status::unreadable(status, self.shared.max_message_size))?
            .ok_or_else(status::not_opened)
    }
}

#[tonic::async_trait]
impl Messaging for MessagingApi {
    type SendStream = ResponseStream<SendResponse>;
    type ConsumeStream = ResponseStream<ConsumeResponse>;
    type TransactStream = ResponseStream<TransactResponse>;
    type BrowseStream = ResponseStream<BrowseResponse>;

    async fn send(&self, call: Request<Streaming<SendRequest>>) -> Answer<Self::SendStream> {
        let (caller, mapper, mut requests) = (Caller::of(&call), self.mapper(&call)?, call.into_inner());
        let Some(send_request::Kind::Open(open)) = self.first(&mut requests).await?.kind else {
            return Err(status::not_opened());
        };
        send::open(&self.shared, &caller, mapper, open, requests).await.map(Response::new)
    }

    async fn consume(&self, call: Request<Streaming<ConsumeRequest>>) -> Answer<Self::ConsumeStream> {
        let (caller, mut requests) = (Caller::of(&call), call.into_inner());
        let Some(consume_request::Kind::Open(open)) = self.first(&mut requests).await?.kind else {
            return Err(status::not_opened());
        };
        consume::open(&self.shared, &caller, open, requests).await.map(Response::new)
    }

    async fn transact(&self, call: Request<Streaming<TransactRequest>>) -> Answer<Self::TransactStream> {
        let (caller, mapper, mut requests) = (Caller::of(&call), self.mapper(&call)?, call.into_inner());
        let first = self.first(&mut requests).await?;
        transact::open(&self.shared, &caller, mapper, first, requests).await.map(Response::new)
    }

    async fn browse(&self, call: Request<BrowseRequest>) -> Answer<Self::BrowseStream> {
        browse::open(&self.shared, &Caller::of(&call), call.into_inner()).map(Response::new)
    }

    async fn request(&self, call: Request<RequestRequest>) -> Answer<RequestResponse> {
        let (caller, mapper) = (Caller::of(&call), self.mapper(&call)?);
        let reply =
            self.until_stopped(request::request(&self.shared, &caller, mapper, call.into_inner())).await?;
        Ok(Response::new(RequestResponse { reply: Some(reply) }))
    }

    async fn lookup(&self, call: Request<LookupRequest>) -> Answer<LookupResponse> {
        self.until_stopped(lookup::lookup(&*Caller::of(&call).destinations(), &call.get_ref().name))
            .await
            .map(Response::new)
    }

    async fn unsubscribe(&self, call: Request<UnsubscribeRequest>) -> Answer<UnsubscribeResponse> {
        subscriptions::unsubscribe(&self.shared, &Caller::of(&call), call.into_inner()).await?;
        Ok(Response::new(UnsubscribeResponse {}))
    }

    async fn register_subscription(
        &self,
        call: Request<RegisterSubscriptionRequest>,
    ) -> Answer<RegisterSubscriptionResponse> {
        subscriptions::register(
            &self.shared,
            &Caller::audited(&call),
            call.into_inner().registration.unwrap_or_default(),
        )
        .await?;
        Ok(Response::new(RegisterSubscriptionResponse {}))
    }

    async fn deregister_subscription(
        &self,
        call: Request<DeregisterSubscriptionRequest>,
    ) -> Answer<DeregisterSubscriptionResponse> {
        subscriptions::deregister(
            &self.shared,
            &Caller::audited(&call),
            &call.get_ref().client_id,
            &call.get_ref().name,
        )
        .await?;
        Ok(Response::new(DeregisterSubscriptionResponse {}))
    }

    async fn check_subscription(
        &self,
        call: Request<CheckSubscriptionRequest>,
    ) -> Answer<CheckSubscriptionResponse> {
        subscriptions::check(
            &self.shared,
            &Caller::of(&call),
            call.into_inner().registration.unwrap_or_default(),
        )
        .map(Response::new)
    }
}
