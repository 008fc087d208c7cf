//! Where each message of a move or a replay goes, and the senders that take them there.

use std::collections::HashMap;

use apus_kernel::services::{Disposal, LOOKUP_TOPIC, Origin, Refusal, Right, Sender, WhenFull};
use apus_message::{Address, Message, QueueName, TopicPattern};

use crate::audience::Audience;
use crate::dead_letters::{Whence, revive};
use crate::guard::Guard;
use crate::queue::{Queue, Role};
use crate::sender::QueueSender;

/// How many open senders, and how many full destinations, a replay remembers.
const MAX_WAYS: usize = 4096;

#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct Way {
    address: Address,
    audience: Option<Audience>,
}

enum Task {
    Move(Way),
    /// The address of an `Audience`.
    HandOver(Address),
    Replay,
}

pub(super) struct Courier {
    guard: Guard,
    task: Task,
    senders: HashMap<Way, Result<QueueSender, Refusal>>,
    /// These get nothing more, since a later message would overtake the one that they refused.
    full: HashMap<Way, Refusal>,
}

impl Courier {
    /// `None` for a purge. It fails if the target would refuse whatever the message.
    pub fn new(guard: Guard, source: &Queue, disposal: Disposal) -> Result<Option<Self>, Refusal> {
        let task = match disposal {
            Disposal::Purge => return Ok(None),
            Disposal::Move(address) => Task::Move(Way { address, audience: None }),
            Disposal::HandOver(router) => {
                if !matches!(source.role, Role::Subscription { definition: Some(_), .. }) {
                    return Err(Refusal::NotPermitted(
                        "only a durable subscription has its like on other routers".into(),
                    ));
                }
                if router == *guard.manager.context.router() {
                    return Err(Refusal::InUse(format!("the subscription is on `{router}` already")));
                }
                Task::HandOver(Audience::of(source).address(&router))
            }
            Disposal::Replay => Task::Replay,
        };
        let mut senders = HashMap::new();
        if let Task::Move(way) = &task {
            check_ordinary(&guard, &way.address)?;
            senders.insert(way.clone(), Ok(open(&guard, way)?));
        }
        Ok(Some(Self { guard, task, senders, full: HashMap::new() }))
    }

    /// Where a message goes, and as what.
    pub fn prepare(&self, message: &Message) -> Result<(Way, Message), Refusal> {
        match &self.task {
            Task::Move(way) => {
                let mut message = message.clone();
                // It is sent anew, so the bridges of its target apply.
                message.envelope.bridged = false;
                Ok((way.clone(), message))
            }
            Task::HandOver(subscription) => {
                let topic = message.envelope.topic.as_deref().unwrap_or_default();
                self.for_subscribers(topic, subscription.clone(), message.clone())
            }
            Task::Replay => match revive(message)? {
                (Whence::Subscribers(topic, them), message) => self.for_subscribers(&topic, them, message),
                (Whence::Queue(address), message) => {
                    self.check_is_queue(&address).map(|()| (Way { address, audience: None }, message))
                }
            },
        }
    }

    fn for_subscribers(
        &self,
        topic: &str,
        them: Address,
        mut message: Message,
    ) -> Result<(Way, Message), Refusal> {
        let address = Address::topic(&topic.parse::<TopicPattern>()?);
        let audience = Audience::named(&them.name)
            .filter(|_| topic != LOOKUP_TOPIC)
            .ok_or_else(|| Refusal::Malformed(format!("`{them}` names no subscribers of `{topic}`")))?;
        if them.router.as_ref().is_none_or(|router| router == self.guard.manager.context.router()) {
            return Ok((Way { address, audience: Some(audience) }, message));
        }
        self.guard.principal.check(Right::Send, &address)?;
        message.envelope.topic = Some(topic.into());
        Ok((Way { address: them, audience: None }, message))
    }

    /// Earlier releases named a subscription's topic, and not the subscription.
    fn check_is_queue(&self, address: &Address) -> Result<(), Refusal> {
        let (manager, name) = (&self.guard.manager, address.name.as_str());
        let is_topic = address.router.as_ref() == Some(manager.context.router())
            && manager.named(name).is_none()
            && manager.moved_to(name).is_none()
            && !manager.is_permitted(&name.parse()?)
            && manager.topics()?.is_declared(&name.parse()?);
        if is_topic {
            return Err(Refusal::NotPermitted(format!(
                "it does not say which subscriber of `{name}` it was for; move it instead"
            )));
        }
        check_name(name)
    }

    pub fn sender(&mut self, way: &Way) -> Result<&mut dyn Sender, Refusal> {
        if let Some(refusal) = self.full.get(way) {
            return Err(refusal.clone());
        }
        if self.senders.len() > MAX_WAYS {
            self.senders.clear();
        }
        let guard = &self.guard;
        let sender = self.senders.entry(way.clone()).or_insert_with(|| {
            if way.audience.is_none() && Audience::named(&way.address.name).is_none() {
                check_ordinary(guard, &way.address)?;
            }
            open(guard, way)
        });
        match sender {
            Ok(sender) => Ok(sender),
            Err(refusal) => Err(refusal.clone()),
        }
    }

    /// Says whether the refusal holds for the following messages too.
    pub fn refused(&mut self, way: &Way, refusal: &Refusal) -> bool {
        if matches!(refusal, Refusal::QueueFull { .. }) {
            self.full.entry(way.clone()).or_insert_with(|| refusal.clone());
        }
        self.full.contains_key(way) || self.senders.get(way).is_some_and(Result::is_err)
    }

    /// A replay has other destinations to serve, and a damaged message delays only itself.
    pub fn stops_at(&self, refusal: &Refusal) -> bool {
        match refusal {
            Refusal::Store(_) => true,
            Refusal::Malformed(_) => false,
            _ => !matches!(self.task, Task::Replay) || self.full.len() > MAX_WAYS,
        }
    }
}

fn open(guard: &Guard, Way { address, audience }: &Way) -> Result<QueueSender, Refusal> {
    QueueSender::redirecting(guard.clone(), address.clone(), *audience, Origin::Local, WhenFull::Refuse)
}

/// The router's own destinations go by who has sent a message, which a moved one does not say.
fn check_ordinary(Guard { manager, principal }: &Guard, address: &Address) -> Result<(), Refusal> {
    check_name(&address.name)?;
    check_name(&manager.resolve_for(principal, address, Origin::Local)?.address().name)
}

fn check_name(name: &str) -> Result<(), Refusal> {
    if name == LOOKUP_TOPIC
        || (QueueName::is_reserved(name) && !name.starts_with(QueueName::TEMPORARY_PREFIX))
    {
        return Err(Refusal::NotPermitted(format!(
            "`{name}` is the router's own; choose an ordinary destination"
        )));
    }
    Ok(())
}
