//! Serves `sys$jndi` for clients and `swiftmq.jndi` for other routers.

use std::collections::HashMap;
use std::num::NonZeroU64;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use apus_kernel::facts::{RouteUp, RouterKnown};
use apus_kernel::services::{
    Consumer, ConsumerOptions, LOOKUP_TOPIC, Limits, Origin, Outcome, Queues, Refusal, TemporaryDestination,
    WhenFull,
};
use apus_kernel::{BoxError, Context, Size};
use apus_message::{Address, Content, Envelope, Kind, Message, MessageId, QueueName, RouterName, Timestamp};
use parking_lot::Mutex;
use tokio::sync::{Semaphore, watch};
use tokio::time::Instant;

use crate::fan_out::{FanOut, Standing};
use crate::names::{Names, Resolution};
use crate::protocol::{self, Answer};
use crate::settings::MAX_ALIAS_DEPTH;

/// Beyond these, whoever asks loses credit until earlier requests are answered.
const REQUEST_LIMITS: Limits =
    Limits { max_messages: NonZeroU64::new(10_000), max_bytes: Some(Size::mebibytes(4)) };
/// Lookups that may wait for other routers at one time. Further ones get a 504 at once.
const MAX_FAN_OUTS: usize = 10_000;
/// Added to the lifetime of a question, so that clocks that differ do not expire it on arrival.
const CLOCK_ALLOWANCE: Duration = Duration::from_secs(3600);

pub(crate) struct Server {
    context: Context,
    queues: Arc<dyn Queues>,
    names: Arc<Names>,
    topic: Address,
    /// Where other routers send their answers.
    answers: Box<dyn TemporaryDestination>,
    questions: Mutex<HashMap<MessageId, watch::Sender<FanOut>>>,
    last_question: AtomicU64,
    fan_outs: Arc<Semaphore>,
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

fn list(routers: &[RouterName]) -> String {
    routers.iter().map(|router| format!("`{router}`")).collect::<Vec<_>>().join(", ")
}

impl Server {
    pub fn start(context: &Context, names: Arc<Names>) -> Result<(), BoxError> {
        let queues = context.service::<dyn Queues>();
        let server = Arc::new(Self {
            context: context.clone(),
            names,
            topic: Address::topic(&LOOKUP_TOPIC.parse()?),
            answers: queues.create_temporary(Kind::Queue)?,
            questions: Mutex::default(),
            last_question: AtomicU64::new(0),
            fan_outs: Arc::new(Semaphore::new(MAX_FAN_OUTS)),
            queues,
        });
        let requests = server.queues.serve(QueueName::LOOKUP.parse()?, REQUEST_LIMITS);
        let plain = ConsumerOptions::default();
        let (questions, answers) =
            (server.queues.consumer(&server.topic, &plain)?, server.answers.consumer(&plain)?);
        context.spawn(async move {
            tokio::join!(
                consume(requests, |request| server.serve_client(request)),
                consume(questions, |question| server.serve_router(question)),
                consume(answers, |answer| async { server.hear(answer) }),
            );
        });
        Ok(())
    }

    async fn serve_client(self: &Arc<Self>, request: Content) {
        let answer = match protocol::requested_name(&request)
            .map(|name| (self.answer_here(&name, Origin::Local), name))
        {
            Ok((Some(found @ Answer::Found(_)), _)) | Err(found) => found,
            Ok((_, name)) => match self.fan_outs.clone().try_acquire_owned() {
                Err(_) => {
                    Answer::TimedOut(format!("{MAX_FAN_OUTS} lookups are waiting for other routers already"))
                }
                Ok(place) => {
                    // Only the properties, so that a waiting lookup does not hold a large body.
                    let (server, request) =
                        (self.clone(), Content { properties: request.properties, ..Content::default() });
                    return self.context.spawn(async move {
                        server.reply(&request, &server.look_up(&name).await).await;
                        drop(place);
                    });
                }
            },
        };
        self.reply(&request, &answer).await;
    }

    async fn serve_router(&self, question: Content) {
        if question.properties.reply_to != Some(self.answers.address().without_kind()) {
            let answer = protocol::requested_name(&question)
                .ok()
                .and_then(|name| self.answer_here(&name, Origin::Routed));
            self.reply(&question, &answer.unwrap_or(Answer::NotFound(String::new()))).await;
        }
    }

    fn hear(&self, answer: Content) {
        let questions = self.questions.lock();
        let question = answer.properties.correlation_id.as_ref().and_then(|id| questions.get(id));
        if let Some((question, router)) = question.zip(protocol::text(&answer, "router")) {
            question.send_modify(|fan_out| fan_out.hear(router, Answer::offered_in(&answer)));
        }
    }

    fn answer_here(&self, name: &Address, asker: Origin) -> Option<Answer> {
        match self.names.resolve(name, asker) {
            Resolution::Bound(binding) => Some(Answer::Found(binding)),
            Resolution::Alias { target, depth } => Some(Answer::Referral { target, depth }),
            Resolution::Unknown => None,
        }
    }

    /// Follows aliases from router to router, all within one time-out.
    async fn look_up(&self, asked: &Address) -> Answer {
        let timeout = self.names.settings.read().lookup_timeout.0;
        let (deadline, mut name, mut aliases) = (Instant::now() + timeout, asked.clone(), 0_usize);
        while aliases <= MAX_ALIAS_DEPTH {
            let answer = match self.answer_here(&name, Origin::Local) {
                Some(answer) => answer,
                None => self.ask_everyone(&name, deadline).await,
            };
            let Answer::Referral { target, depth } = answer else { return answer };
            (name, aliases) = (target, aliases.saturating_add(depth));
        }
        Answer::NotFound(format!(
            "`{asked}` leads through more than {MAX_ALIAS_DEPTH} aliases, or round in a cycle"
        ))
    }

    async fn ask_everyone(&self, name: &Address, deadline: Instant) -> Answer {
        let mut routes = self.context.bus().watch::<RouteUp>();
        let id = MessageId::Ulong(self.last_question.fetch_add(1, Ordering::Relaxed));
        let (question, mut heard) = watch::channel(FanOut::new(routes.next().await));
        self.questions.lock().insert(id.clone(), question.clone());

        let ask = async {
            let expires_at = Some(Timestamp::now().after(deadline - Instant::now() + CLOCK_ALLOWANCE));
            let request = protocol::request(name, id.clone(), self.answers.address());
            if let Err(refusal) = self
                .send(
                    &self.topic,
                    request.into_message(Envelope { expires_at, ..Envelope::non_persistent() }),
                )
                .await
            {
                return Answer::TimedOut(format!("the other routers could not be asked: {refusal}"));
            }
            loop {
                match heard.borrow_and_update().standing() {
                    Standing::Won(answer) => return answer,
                    Standing::Nobody => return self.not_found(name),
                    Standing::Open => {}
                }
                tokio::select! {
                    _ = heard.changed() => {}
                    reachable = routes.next() => question.send_modify(|fan_out| fan_out.keep_waiting_for(&reachable)),
                }
            }
        };
        let answer = tokio::time::timeout_at(deadline, ask).await;
        self.questions.lock().remove(&id);
        answer.or_else(|_| question.send_replace(FanOut::new(Vec::new())).give_up()).unwrap_or_else(
            |silent| {
                Answer::TimedOut(format!("no answer about `{name}` came in time from {}", list(&silent)))
            },
        )
    }

    fn not_found(&self, name: &Address) -> Answer {
        let bus = self.context.bus();
        let known = bus.all::<RouterKnown>().into_iter().map(|known| known.router);
        let away: Vec<_> = known.filter(|router| bus.get::<RouteUp>(router.as_str()).is_none()).collect();
        let absent =
            if away.is_empty() { String::new() } else { format!("; away, and not asked: {}", list(&away)) };
        Answer::NotFound(format!("no reachable router has the name `{name}`{absent}"))
    }

    async fn reply(&self, request: &Content, answer: &Answer) {
        let Some(reply_to) = &request.properties.reply_to else {
            return tracing::warn!("a lookup has no reply-to address, so it cannot be answered");
        };
        let reply = answer.to_reply(request.properties.message_id.clone(), self.context.router().as_str());
        let send = async {
            let address = reply_to.parse::<Address>()?.or_kind(reply_kind(request));
            self.send(&address, reply.into_message(Envelope::non_persistent())).await
        };
        if let Err(refusal) = send.await {
            tracing::debug!("the answer to a lookup cannot be sent: {refusal}");
            self.context.drops().add(apus_kernel::DropReason::DestinationGone, 1);
        }
    }

    async fn send(&self, address: &Address, message: Message) -> Result<(), Refusal> {
        self.queues.sender(address, Origin::Local, WhenFull::Refuse)?.send(message).await.map(drop)
    }
}

/// Qpid JMS notes in an annotation whether the reply-to address is a topic.
fn reply_kind(request: &Content) -> Option<Kind> {
    let (_, kind) = request.annotations.iter().find(|(key, _)| key == "x-opt-jms-reply-to")?;
    Some(if kind.as_i64()? % 2 == 1 { Kind::Topic } else { Kind::Queue })
}
