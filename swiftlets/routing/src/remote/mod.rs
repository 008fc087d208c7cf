//! What is done to other routers over channels: consuming and browsing their queues, asking one to adopt a
//! queue, and managing them.

mod client;
mod consumer;
mod home;
mod managing;
mod standing;

use std::collections::HashMap;
use std::sync::{Arc, OnceLock, Weak};
use std::time::Duration;

use apus_kernel::services::{
    Access, Consumer, ConsumerOptions, Identity, Management, Principal, Refusal, Relocation, RemoteQueues,
    Right,
};
use apus_message::{Address, QueueName, RouterName, Selector};
use apus_proto::route::opening::Purpose;
use apus_proto::route::refusal::Kind;
use apus_proto::route::{self as wire, Adopt, Answer, Consume, Opening, Segment};
use async_trait::async_trait;
use parking_lot::Mutex;
use tokio::time::timeout;

use crate::channel::{Channel, Channels};
use crate::network::Network;
use consumer::{RemoteConsumer, Shared};

const MAX_CONSUMERS: usize = 65_536;
const ANSWER_TIMEOUT: Duration = Duration::from_secs(30);
const MAX_REASON_CHARS: usize = 500;

type Place = (QueueName, RouterName);

#[derive(Default)]
struct Consumers {
    by_place: HashMap<Place, Vec<Arc<Shared>>>,
    count: usize,
}

pub(crate) struct Remote {
    this: Weak<Self>,
    network: Arc<Network>,
    channels: Arc<Channels>,
    consumers: Mutex<Consumers>,
    management: OnceLock<Weak<dyn Management>>,
}

fn to_wire(refusal: &Refusal) -> wire::Refusal {
    let kind = match refusal {
        Refusal::UnknownDestination { .. } => Kind::UnknownQueue,
        Refusal::InUse(_) => Kind::InUse,
        Refusal::LimitReached(_) => Kind::LimitReached,
        Refusal::Unreachable(_) | Refusal::Store(_) => Kind::Unreachable,
        _ => Kind::NotPermitted,
    };
    wire::Refusal { kind: kind.into(), reason: refusal.to_string() }
}

/// Another router's words go into logs and dead letters here.
fn tamed(text: &str) -> String {
    text.chars().filter(|character| !character.is_control()).take(MAX_REASON_CHARS).collect()
}

fn from_wire(refusal: &wire::Refusal, (queue, router): &Place) -> Refusal {
    let reason = tamed(&refusal.reason);
    match refusal.kind() {
        Kind::UnknownQueue => {
            Refusal::UnknownDestination { router: router.clone(), kind: "queue", name: queue.to_string() }
        }
        Kind::InUse => Refusal::InUse(reason),
        Kind::LimitReached => Refusal::LimitReached(reason),
        Kind::Unreachable => Refusal::Unreachable(reason),
        Kind::NotPermitted => Refusal::NotPermitted(reason),
    }
}

/// Dead letters move with this router's own rights, which a peer must not borrow by a queue's settings.
fn check_dead_letter_queue(peer: &Principal, settings: &str) -> Result<(), Refusal> {
    let settings: serde_json::Map<String, serde_json::Value> = serde_json::from_str(settings)
        .map_err(|error| Refusal::Malformed(format!("the queue's settings cannot be read: {error}")))?;
    let Some(target) = settings.get("dead-letter-queue").and_then(serde_json::Value::as_str) else {
        return Ok(());
    };
    let target: Address = target.parse()?;
    if target.name == QueueName::DEAD_LETTER && target.router.is_none() {
        return Ok(());
    }
    peer.check(Right::Send, &target.or_kind(Some(apus_message::Kind::Queue)))
}

fn no_path(router: &RouterName) -> Refusal {
    Refusal::Unreachable(format!("there is no path to router `{router}`; see `apus show routers`"))
}

impl Remote {
    pub fn new(network: &Arc<Network>) -> Arc<Self> {
        Arc::new_cyclic(|this| Self {
            this: this.clone(),
            network: network.clone(),
            channels: Channels::new(network),
            consumers: Mutex::default(),
            management: OnceLock::new(),
        })
    }

    pub fn receive(self: &Arc<Self>, from: &RouterName, segment: Segment) {
        if let Some(channel) = self.channels.receive(from, segment) {
            let (remote, from) = (self.clone(), from.clone());
            self.network.context.spawn(async move { remote.serve(from, channel).await.unwrap_or_default() });
        }
    }

    async fn serve(&self, from: RouterName, mut channel: Channel) -> Option<()> {
        let context = &self.network.context;
        let peer = context.service::<dyn Access>().principal(Identity::Router(from.clone()));
        match timeout(ANSWER_TIMEOUT, channel.receive::<Opening>()).await.ok()??.purpose? {
            Purpose::Consume(consume) => home::serve(context, &peer, consume, channel).await,
            Purpose::Manage(call) => self.serve_call(from, Some(call), channel).await,
            Purpose::Echo(_) => self.serve_call(from, None, channel).await,
            Purpose::Adopt(Adopt { queue, settings }) => {
                let adopted = async {
                    let queue = queue.parse()?;
                    peer.check(Right::Administer, &Address::queue(&queue, None))?;
                    check_dead_letter_queue(&peer, &settings)?;
                    context.service::<dyn Relocation>().adopt(&queue, &settings).await
                };
                channel.send(&Answer { refusal: adopted.await.err().as_ref().map(to_wire) }).await
            }
        }
    }

    fn check_known(&self, router: &RouterName) -> Result<(), Refusal> {
        self.network
            .known
            .contains(router)
            .then_some(())
            .ok_or_else(|| Refusal::UnknownRouter(router.clone()))
    }

    fn check_path(&self, router: &RouterName) -> Result<(), Refusal> {
        self.check_known(router)?;
        self.network.path(router).map(drop).ok_or_else(|| no_path(router))
    }

    fn forget(&self, place: &Place, ended: &Arc<Shared>) {
        let mut consumers = self.consumers.lock();
        consumers.count -= 1;
        let others = consumers.by_place.get_mut(place).expect("it was listed when it began");
        others.retain(|other| !Arc::ptr_eq(other, ended));
        if others.is_empty() {
            consumers.by_place.remove(place);
        }
    }
}

#[async_trait]
impl RemoteQueues for Remote {
    fn consumer(
        &self,
        queue: &QueueName,
        router: &RouterName,
        options: &ConsumerOptions,
    ) -> Result<Box<dyn Consumer>, Refusal> {
        // An empty listing would be a wrong answer; a consumer can wait.
        if options.browse { self.check_path(router) } else { self.check_known(router) }?;
        let (place, shared) =
            ((queue.clone(), router.clone()), Shared::new(&self.network.context, options.browse));
        let mut consumers = self.consumers.lock();
        if consumers.count >= MAX_CONSUMERS {
            return Err(Refusal::LimitReached(format!(
                "the router has reached its limit of {MAX_CONSUMERS} consumers of other routers' queues"
            )));
        }
        consumers.count += 1;
        let others = consumers.by_place.entry(place.clone()).or_default();
        let predecessors = others.iter().filter(|other| other.standing.lock().has_left).cloned().collect();
        others.push(shared.clone());
        let consume = Consume {
            queue: queue.to_string(),
            selector: options.selector.as_ref().map_or("", Selector::as_str).into(),
            browse: options.browse,
            client_id: options.client_id.clone(),
        };
        let remote = self.this.upgrade().expect("it is being called");
        self.network.context.spawn(client::run(remote, place, consume, shared.clone(), predecessors));
        Ok(Box::new(RemoteConsumer(shared)))
    }

    async fn ask_to_adopt(
        &self,
        queue: &QueueName,
        router: &RouterName,
        settings: String,
    ) -> Result<(), Refusal> {
        self.check_path(router)?;
        let mut channel = self.channels.open(router);
        let ask = async {
            let adopt = Adopt { queue: queue.to_string(), settings };
            channel.send(&Opening { purpose: Some(Purpose::Adopt(adopt)) }).await?;
            channel.receive::<Answer>().await
        };
        match timeout(ANSWER_TIMEOUT, ask).await {
            Ok(Some(Answer { refusal: None })) => Ok(()),
            Ok(Some(Answer { refusal: Some(refusal) })) => {
                Err(from_wire(&refusal, &(queue.clone(), router.clone())))
            }
            _ => Err(Refusal::Unreachable(format!(
                "router `{router}` did not answer; the queue has not moved, so try again"
            ))),
        }
    }
}
