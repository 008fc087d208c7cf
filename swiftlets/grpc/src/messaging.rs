//! The client API: opens each call, and gives those that stream a task of their own.

use std::sync::Arc;
use std::time::Duration;

use apus_kernel::services::{ConsumerOptions, Origin, Queues, Refusal, Store, WhenFull};
use apus_kernel::{Context, Size};
use apus_message::Address;
use apus_proto::client::messaging_server::Messaging;
use apus_proto::client::{
    ConsumeRequest, ConsumeResponse, ConsumerOpened, LookupRequest, LookupResponse, SendRequest,
    SendResponse, SenderOpened, consume_request, consume_response, send_request, send_response,
};
use hyper::rt::Executor;
use tonic::{Request, Response, Status, Streaming};

use crate::connection::{Caller, Tasks};
use crate::consume::ConsumeCall;
use crate::responses::{self, ResponseStream};
use crate::send::SendCall;
use crate::{lookup, status};

const OPEN_TIMEOUT: Duration = Duration::from_secs(10);

pub struct MessagingApi {
    tasks: Tasks,
    queues: Arc<dyn Queues>,
    store: Arc<dyn Store>,
    max_message_size: Size,
}

impl MessagingApi {
    pub fn new(context: &Context, max_message_size: Size) -> Self {
        Self {
            tasks: Tasks(context.clone()),
            queues: context.service(),
            store: context.service(),
            max_message_size,
        }
    }
}

async fn first<T>(requests: &mut Streaming<T>) -> Result<T, Status> {
    let request = tokio::time::timeout(OPEN_TIMEOUT, requests.message()).await;
    request.map_err(|_| status::not_opened())??.ok_or_else(status::not_opened)
}

/// Traces whether a call got its sender or consumer.
fn traced<T>(
    caller: &Caller,
    role: &str,
    address: &Address,
    opened: Result<T, Refusal>,
) -> Result<T, Status> {
    let address = address.without_kind();
    match &opened {
        Ok(_) => caller.trace(Some(&address), format_args!("opened a {role}")),
        Err(refusal) => caller.trace(Some(&address), format_args!("was refused a {role}: {refusal}")),
    }
    opened.map_err(status::refused)
}

#[tonic::async_trait]
impl Messaging for MessagingApi {
    type SendStream = ResponseStream<SendResponse>;
    type ConsumeStream = ResponseStream<ConsumeResponse>;

    async fn send(
        &self,
        call: Request<Streaming<SendRequest>>,
    ) -> Result<Response<Self::SendStream>, Status> {
        let (caller, mut requests) = (Caller::of(&call), call.into_inner());
        let Some(send_request::Kind::Open(open)) = first(&mut requests).await?.kind else {
            return Err(status::not_opened());
        };
        let address = status::parse_address(&open.address)?;
        let sender = self.queues.sender(&address, Origin::Local, WhenFull::Wait);
        let sender = traced(&caller, "producer", &address, sender)?;

        let opened = send_response::Kind::Opened(SenderOpened { max_message_bytes: self.max_message_size.0 });
        let (responses, stream) = responses::channel(SendResponse { kind: Some(opened) });
        let call = SendCall::new(requests, address, sender, self.store.clone(), self.max_message_size);
        self.tasks.execute(call.run(responses, self.tasks.0.stopping().clone()));
        Ok(Response::new(stream))
    }

    async fn consume(
        &self,
        call: Request<Streaming<ConsumeRequest>>,
    ) -> Result<Response<Self::ConsumeStream>, Status> {
        let (caller, mut requests) = (Caller::of(&call), call.into_inner());
        let Some(consume_request::Kind::Open(open)) = first(&mut requests).await?.kind else {
            return Err(status::not_opened());
        };
        let address = status::parse_address(&open.address)?;
        let consumer = self.queues.consumer(&address, &ConsumerOptions::default());
        let consumer = traced(&caller, "consumer", &address, consumer)?;

        let opened = consume_response::Kind::Opened(ConsumerOpened {});
        let (responses, stream) = responses::channel(ConsumeResponse { kind: Some(opened) });
        let call = ConsumeCall::new(requests, consumer, self.store.clone());
        self.tasks.execute(call.run(responses, self.tasks.0.stopping().clone()));
        Ok(Response::new(stream))
    }

    async fn lookup(&self, call: Request<LookupRequest>) -> Result<Response<LookupResponse>, Status> {
        let lookup = lookup::lookup(self.queues.as_ref(), &call.get_ref().name);
        let reply = self.tasks.0.stopping().run_until_cancelled(lookup).await;
        reply.ok_or_else(status::stopping)?.map(Response::new)
    }
}
