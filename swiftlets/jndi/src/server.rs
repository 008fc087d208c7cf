//! Serves `sys$jndi` for clients and `swiftmq.jndi` for other routers.

use std::num::NonZeroU64;
use std::sync::Arc;

use apus_kernel::services::{
    Access, Consumer, ConsumerOptions, Identity, Limits, Listing, Origin, Outcome, Principal, Queues,
};
use apus_kernel::{BoxError, DropReason, Size};
use apus_message::{Address, Content, Kind, MessageId, QueueName};
use tokio::sync::Semaphore;

use crate::directory::Directory;
use crate::protocol::{Answer, Request, status};
use crate::rights;

/// Beyond these, whoever asks loses credit until earlier requests are answered.
const REQUEST_LIMITS: Limits =
    Limits { max_messages: NonZeroU64::new(10_000), max_bytes: Some(Size::mebibytes(4)) };
/// Lookups that may wait for other routers at one time. Further requests get a 504 at once.
const MAX_WAITING: u32 = 10_000;
/// A listing holds every name of the network, so it counts as this many.
const LISTING_WEIGHT: u32 = 100;

/// All that is kept of a request while it is worked on.
struct Asker {
    principal: Principal,
    reply_to: Option<Address>,
    request_id: Option<MessageId>,
}

impl Asker {
    fn of(request: &Content, directory: &Directory) -> Self {
        // Qpid JMS notes in an annotation whether the reply-to address is a topic.
        let kind = request
            .annotations
            .iter()
            .find(|(key, _)| key == "x-opt-jms-reply-to")
            .and_then(|(_, kind)| kind.as_i64());
        let kind = kind.map(|kind| if kind % 2 == 1 { Kind::Topic } else { Kind::Queue });
        let reply_to =
            request.properties.reply_to.as_deref().and_then(|address| address.parse::<Address>().ok());
        Self {
            principal: rights::asker_of(request, &*directory.context.service::<dyn Access>()),
            reply_to: reply_to.map(|address| address.or_kind(kind)),
            request_id: request.properties.message_id.clone(),
        }
    }

    async fn answer(self, directory: &Directory, request: &Request, answer: Answer) {
        let answer = rights::disclosed(&self.principal, request, answer);
        self.tell(directory, &answer).await;
    }

    async fn tell(self, directory: &Directory, answer: &Answer) {
        let Some(reply_to) = &self.reply_to else {
            return tracing::warn!("a lookup has no valid reply-to address, so it cannot be answered");
        };
        let mut reply = answer.to_reply(self.request_id, directory.context.router().as_str());
        // With the asker's rights, or a lookup would be a way to send anywhere.
        let mut sender = self.principal;
        if reply_to.name.starts_with(QueueName::TEMPORARY_PREFIX)
            && !matches!(sender.identity(), Some(Identity::User(_)))
        {
            (sender, reply.properties.user_id) = (Principal::default(), Some(QueueName::LOOKUP.into()));
        }
        if let Err(refusal) = directory.questions.send(&sender, reply_to, reply, None).await {
            tracing::debug!("the answer to a lookup cannot be sent: {refusal}");
            directory.context.drops().add(DropReason::DestinationGone, 1);
        }
    }
}

/// Hands over each message's content. A message that cannot be decoded goes to `dlq`.
async fn consume<F: Future<Output = ()>>(mut consumer: Box<dyn Consumer>, handle: impl Fn(Content) -> F) {
    let mut deliveries = Vec::new();
    loop {
        consumer.set_credit(256);
        if !consumer.take(&mut deliveries).await {
            return;
        }
        for delivery in deliveries.drain(..) {
            let outcome = match delivery.message.content() {
                Ok(content) => {
                    handle(content).await;
                    Outcome::Accepted
                }
                Err(error) => Outcome::Rejected(format!("it is not a lookup message: {error}")),
            };
            consumer.settle(&[delivery.number], outcome);
        }
        tokio::task::yield_now().await;
    }
}

pub(crate) fn start(directory: &Arc<Directory>) -> Result<(), BoxError> {
    let (queues, plain) = (directory.context.service::<dyn Queues>(), ConsumerOptions::default());
    let requests = queues.serve(QueueName::LOOKUP.parse()?, REQUEST_LIMITS);
    let (questions, replies) =
        (queues.consumer(&directory.everyone, &plain)?, directory.questions.inbox.consumer(&plain)?);
    let (directory, places) = (directory.clone(), Arc::new(Semaphore::new(MAX_WAITING as usize)));
    directory.context.clone().spawn(async move {
        tokio::join!(
            consume(requests, |request| serve_client(&directory, &places, request)),
            consume(questions, |question| serve_router(&directory, question)),
            consume(replies, |reply| {
                if rights::is_genuine(&reply, &*directory.context.service::<dyn Access>()) {
                    directory.questions.hear(&reply);
                }
                std::future::ready(())
            }),
        );
    });
    Ok(())
}

async fn serve_client(directory: &Arc<Directory>, places: &Arc<Semaphore>, request: Content) {
    let asker = Asker::of(&request, directory);
    let request = match Request::from_content(&request) {
        Ok(request) => request,
        Err(answer) => return asker.tell(directory, &answer).await,
    };
    if let Some(refusal) = rights::refusal(&asker.principal, &request) {
        return asker.tell(directory, &refusal).await;
    }
    if let Request::Lookup(name) = &request
        && let Some(found @ Answer::Found(_)) = directory.names.resolve(name, Origin::Local)
    {
        directory.trace(name, format_args!("lookup, answered here: {found}"));
        return asker.answer(directory, &request, found).await;
    }
    let weight = if matches!(request, Request::List { .. }) { LISTING_WEIGHT } else { 1 };
    let Ok(place) = places.clone().try_acquire_many_owned(weight) else {
        let detail = "too many requests are waiting for other routers already".into();
        return asker.tell(directory, &Answer::Failed(status::TIMED_OUT, detail)).await;
    };
    let directory = directory.clone();
    directory.context.clone().spawn(async move {
        asker.answer(&directory, &request, carry_out(&directory, request.clone()).await).await;
        drop(place);
    });
}

async fn carry_out(directory: &Directory, request: Request) -> Answer {
    let (operation, name, answer) = match request {
        Request::List { network } => {
            let Listing { names, missing } = directory.list(network).await;
            return Answer::Names { names, missing };
        }
        Request::Lookup(name) => {
            ("lookup", name.clone(), directory.look_up(&name, directory.deadline()).await)
        }
        Request::Bind { name, target, replace } => {
            ("bind", name.clone(), directory.bind(name, target, replace).await)
        }
        Request::Unbind(name) => ("unbind", name.clone(), directory.unbind(&name).await),
    };
    directory.trace(&name, format_args!("{operation} ends: {answer}"));
    answer
}

async fn serve_router(directory: &Directory, question: Content) {
    if directory.questions.is_ours(&question) {
        return;
    }
    let (asker, no) = (Asker::of(&question, directory), Answer::Failed(status::NOT_FOUND, "not here".into()));
    let Ok(request) = Request::from_content(&question) else { return asker.tell(directory, &no).await };
    let answer = match &request {
        Request::Lookup(name) => {
            let answer = directory.names.resolve(name, Origin::Routed).unwrap_or(no);
            let from = asker
                .reply_to
                .as_ref()
                .and_then(|address| address.router.as_ref())
                .map_or("", |router| router.as_str());
            directory.trace(name, format_args!("router `{from}` asks: {answer}"));
            answer
        }
        Request::List { .. } => {
            Answer::Names { names: directory.names.registrations(Origin::Routed), missing: Vec::new() }
        }
        _ => no,
    };
    asker.answer(directory, &request, answer).await;
}
