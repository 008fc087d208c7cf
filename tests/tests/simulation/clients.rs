//! Producers and consumers. They use a router's services as its listeners do, and die with it.

use std::collections::BTreeMap;
use std::sync::Arc;

use apus_kernel::Context;
use apus_kernel::services::{
    Consumer, ConsumerOptions, Delivery, Origin, Outcome, Queues, Refusal, Store, StoreError,
    SubscriptionName, WhenFull,
};
use apus_message::{Body, Content, Envelope, Message, Selector};
use parking_lot::Mutex;
use tokio::sync::watch;
use tokio::time::sleep;

use crate::ledger::{Breach, Id, Ledger, Sent, Sink};
use crate::plan::{FUSSY_LIMIT, Place, Plan, Producer, Router, name};
use crate::record::Record;
use crate::scheduler::{millis, one_in};

pub struct Clients {
    pub plan: Plan,
    pub ledger: Mutex<Ledger>,
    pub record: Arc<Record>,
    pub producing: watch::Sender<bool>,
}

/// A body is its message's id over and over. `None` for any other.
pub fn id_of(message: &Message) -> Option<Id> {
    let Body::Bytes(body) = message.content().ok()?.body else { return None };
    let id = body.first_chunk()?;
    (body == id.repeat(body.len() / id.len())).then_some(Id::from_le_bytes(*id))
}

impl Clients {
    pub fn start(self: &Arc<Self>, router: Router, context: &Context) {
        let plan = &self.plan;
        for &producer in plan.producers.iter().filter(|producer| producer.origin == router) {
            context.spawn(self.clone().produce(context.clone(), producer));
        }
        if plan.ends.contains(&router) {
            for place in [Place::Inbox, Place::Narrow, Place::DeadLetters, Place::News] {
                self.attach(context, (router, place));
            }
        }
        if router == plan.ends[1] && plan.uses(Place::Fetched) {
            self.attach(context, (plan.ends[0], Place::Fetched));
        }
    }

    async fn produce(self: Arc<Self>, context: Context, producer: Producer) {
        let (queues, store) = (context.service::<dyn Queues>(), context.service::<dyn Store>());
        let address = producer.place.address(producer.target).parse().unwrap();
        let mut producing = self.producing.subscribe();
        let mut sender = None;
        loop {
            sleep(millis(0..5000)).await;
            producing.wait_for(|producing| *producing).await.unwrap();
            let mut unconfirmed = Vec::new();
            let burst = async {
                let sender = match &mut sender {
                    Some(sender) => sender,
                    None => sender.insert(queues.sender(&address, Origin::Local, WhenFull::Wait)?),
                };
                for _ in 0..fastrand::u32(1..=4) {
                    let id = self.ledger.lock().next_id();
                    let message = self.compose(&context, producer, id);
                    let position = sender.send(message.clone()).await?;
                    self.accepted(producer, id, &message);
                    unconfirmed.push((id, position));
                }
                Ok(())
            };
            match burst.await {
                Ok(()) => {}
                Err(Refusal::Store(StoreError::Full)) => {
                    self.record.event("sends refused by a full disk", producer)
                }
                // It has not met the target yet, or has lost its disk since.
                Err(Refusal::UnknownRouter(_)) => {}
                Err(refusal) => self.ledger.lock().report(Breach::Failed, format!("{producer:?}: {refusal}")),
            }
            for (id, position) in unconfirmed {
                store.synced(position).await.unwrap();
                self.ledger.lock().sent.entry(id).and_modify(|sent| sent.confirmed = true);
                self.record.event("messages confirmed", id);
            }
        }
    }

    fn compose(&self, context: &Context, producer: Producer, id: Id) -> Message {
        let is_plain = matches!(producer.place, Place::Inbox | Place::Narrow | Place::DeadLetters);
        let bytes = match fastrand::u32(..100) {
            // More than one batch takes.
            0 if is_plain && self.plan.fussy != Some(producer.origin) => fastrand::usize(140_000..300_000),
            1..6 => fastrand::usize(2000..12_000),
            _ => fastrand::usize(4..400),
        };
        let body = Body::Bytes(id.to_le_bytes().repeat(bytes / 4).into());
        let expires_at =
            (is_plain && producer.persistent && one_in(10)).then(|| context.now().after(millis(1..10_000)));
        let content = Content { body, ..Content::default() }.with_property("even", id.is_multiple_of(2));
        content.into_message(Envelope {
            persistent: producer.persistent,
            expires_at,
            ..Envelope::persistent()
        })
    }

    fn accepted(&self, producer: Producer, id: Id, message: &Message) {
        let (Producer { origin, target, place, persistent }, plan) = (producer, &self.plan);
        let (ledger, is_large) = (&mut *self.ledger.lock(), message.sections.len() > FUSSY_LIMIT);
        let sinks = match place {
            Place::News => {
                let subscribers = plan.ends.iter().filter(|&&end| end != plan.choosy || id.is_multiple_of(2));
                let mut is_owed =
                    |end| persistent && !ledger.account(origin).lapsed && !ledger.account(end).lapsed;
                subscribers.map(|&end| ((end, place), is_owed(end))).collect()
            }
            _ if is_large && plan.fussy == Some(target) => {
                BTreeMap::from([((target, Place::DeadLetters), true)])
            }
            _ => BTreeMap::from([((target, place), true)]),
        };
        let (origin_disk, crashes) =
            (ledger.account(origin).disk, (ledger.account(origin).crashes, ledger.account(target).crashes));
        let expires = message.envelope.expires_at.is_some();
        ledger.sent.insert(id, Sent { producer, expires, sinks, confirmed: false, origin_disk, crashes });
        self.record.event("messages sent", (id, producer, message.size()));
        self.record.count("messages sent that are larger than a batch", is_large.into());
        self.record.count("messages sent that are not persistent", (!persistent).into());
    }

    pub fn attach(self: &Arc<Self>, context: &Context, sink: Sink) {
        let (router, place) = sink;
        let (mut options, mut address) = (ConsumerOptions::default(), place.address(router));
        match place {
            Place::DeadLetters => address = "queue:dlq".into(),
            Place::Roaming => address = "queue:roaming".into(),
            Place::News => {
                options.subscription =
                    Some(SubscriptionName { client_id: None, name: "reader".into(), durable: true });
                options.selector = Selector::parse("even").unwrap().filter(|_| self.plan.choosy == router);
            }
            _ => {}
        }
        let (queues, address) = (context.service::<dyn Queues>(), address.parse().unwrap());
        let attach = move || queues.consumer(&address, &options);
        // At once, so that a wiped router has its subscription again before any link is up.
        let (mut attached, clients, router) = (attach(), self.clone(), context.clone());
        context.spawn(async move {
            while let Err(Refusal::UnknownRouter(_) | Refusal::Unreachable(_)) = attached {
                sleep(millis(500..1000)).await;
                attached = attach();
            }
            let end = match attached {
                Ok(consumer) => clients.consume(&router, sink, consumer).await,
                Err(refusal) => refusal.to_string(),
            };
            clients
                .ledger
                .lock()
                .report(Breach::Failed, format!("the consumer of {sink:?} has ended: {end}"));
        });
    }

    async fn consume(&self, context: &Context, sink: Sink, mut consumer: Box<dyn Consumer>) -> String {
        let (store, mut taken) = (context.service::<dyn Store>(), Vec::new());
        loop {
            // Backlogs make queues page, fill and hold something worth losing.
            if sink.1 == Place::Narrow || one_in(10) {
                sleep(millis(0..3000)).await;
            }
            consumer.set_credit(fastrand::u32(1..=10));
            if !consumer.take(&mut taken).await {
                return "it was closed".into();
            }
            consumer.set_credit(0);
            let ids: Vec<_> =
                taken.iter().filter_map(|delivery| self.inspect(context, sink, delivery)).collect();
            sleep(millis(0..50)).await;
            let numbers: Vec<_> = taken.drain(..).map(|delivery| delivery.number).collect();
            store.synced(consumer.settle(&numbers, Outcome::Accepted)).await.unwrap();
            ids.into_iter().for_each(|id| self.ledger.lock().settle(sink, id));
        }
    }

    fn inspect(&self, context: &Context, sink: Sink, delivery: &Delivery) -> Option<Id> {
        let (message, mut ledger) = (&delivery.message, self.ledger.lock());
        let Some(id) = id_of(message) else {
            ledger.report(Breach::Wrong, format!("a body at {sink:?} is damaged"));
            return None;
        };
        let what = match sink.1 {
            Place::Inbox | Place::Narrow => "deliveries from queues",
            Place::DeadLetters => "deliveries of dead letters",
            Place::News => "deliveries to durable subscribers",
            Place::Fetched => "deliveries from another router's queue",
            Place::Roaming => "deliveries from a relocated queue",
        };
        self.record.event(what, (id, sink, delivery.number, message.envelope.delivery_count));
        ledger.deliver(sink, id, delivery);
        if message.envelope.is_expired(context.now()) {
            ledger
                .report(Breach::Wrong, format!("message {id} is delivered at {sink:?} after it has expired"));
        }
        if sink.1 == Place::DeadLetters {
            let (content, origin) = (message.content().ok()?, name(ledger.sent.get(&id)?.producer.origin));
            if content.property("ApusDeadLetterReason").is_none()
                || content.property("ApusOriginRouter") != Some(&origin.as_str().into())
            {
                ledger.report(Breach::Wrong, format!("dead letter {id} lacks its reason or its origin"));
            }
        }
        Some(id)
    }
}
