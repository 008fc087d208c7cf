//! The links of a connection. Each has a session of its own, since some brokers end the session for a
//! link's fault.

mod answers;
mod requests;

use std::collections::{BTreeMap, VecDeque};

use apus_amqp::{Attach, Connection, LinkId, Receipt, SessionId};
use apus_message::Kind;

use super::dialect::Dialect;
use super::failure;
use super::management::Management;
use super::producer::Producer;
use super::receiver::Receiver;
use crate::Profile;
use crate::driver::{Event, Failure};

enum Role {
    Producer(Producer),
    Consumer(u64, Receiver),
    Browser(u64, Receiver),
    /// Prepares the consumer with this number, or without one deletes the subscription.
    Management(Option<u64>, Management),
    Unsubscriber,
    /// It awaits the answer to its detach.
    Leaving,
}

impl Role {
    fn failed(&self, failure: Failure) -> Option<Event> {
        Some(match *self {
            Self::Producer(_) => Event::ProducerFailed(failure),
            Self::Consumer(consumer, _) | Self::Management(Some(consumer), _) => {
                Event::ConsumerFailed { consumer, failure }
            }
            Self::Browser(browser, _) => Event::BrowseDone { browser, result: Err(failure) },
            Self::Unsubscriber | Self::Management(None, _) => Event::Unsubscribed(Err(failure)),
            Self::Leaving => return None,
        })
    }
}

struct Link {
    session: SessionId,
    role: Role,
    is_attached: bool,
}

pub struct Links {
    pub dialect: Dialect,
    pub events: VecDeque<Event>,
    links: BTreeMap<LinkId, Link>,
    /// Without a receipt, the broker has settled the delivery itself.
    deliveries: BTreeMap<u64, (LinkId, Option<Receipt>)>,
    last_number: u64,
}

impl Links {
    pub fn new(dialect: Dialect) -> Self {
        Self {
            dialect,
            events: VecDeque::new(),
            links: BTreeMap::new(),
            deliveries: BTreeMap::new(),
            last_number: 0,
        }
    }

    pub fn is_empty(&self) -> bool {
        self.links.is_empty()
    }

    pub fn draining(&mut self) -> impl Iterator<Item = &mut Receiver> {
        self.links.values_mut().filter_map(|link| match &mut link.role {
            Role::Consumer(_, receiver) | Role::Browser(_, receiver) if receiver.is_draining() => {
                Some(receiver)
            }
            _ => None,
        })
    }

    fn next_number(&mut self) -> u64 {
        self.last_number += 1;
        self.last_number
    }

    fn open(&mut self, engine: &mut Connection, attach: Attach, mut role: Role) {
        let name = attach.name.clone();
        let opened = engine.begin().and_then(|session| {
            let link = engine.attach(session, attach)?;
            if let Role::Management(_, management) = &mut role {
                management.attach_replies(engine, session, &name)?;
            }
            Ok((link, session))
        });
        match opened {
            Ok((link, session)) => _ = self.links.insert(link, Link { session, role, is_attached: false }),
            Err(error) => self.events.extend(role.failed(failure(Some(error), ""))),
        }
    }

    fn open_consumer(&mut self, engine: &mut Connection, consumer: u64, selector: Option<&str>) {
        let attach = self.dialect.consumer(consumer, selector);
        let role = Role::Consumer(consumer, Receiver::new(&attach, false));
        self.open(engine, attach, role);
    }

    /// Detaches a link, and returns what it was for.
    fn leave(&mut self, engine: &mut Connection, id: LinkId) -> Role {
        let Some(link) = self.links.get_mut(&id) else { return Role::Leaving };
        let is_subscriber = self.dialect.kind == Kind::Topic
            && self.dialect.profile != Profile::Rabbitmq
            && matches!(link.role, Role::Consumer(..));
        // Closing it would delete the subscription.
        engine.detach(id, !is_subscriber, None);
        self.deliveries.retain(|_, (other, _)| *other != id);
        std::mem::replace(&mut link.role, Role::Leaving)
    }

    fn fail(&mut self, engine: &mut Connection, id: LinkId, failure: Failure) {
        let role = self.leave(engine, id);
        self.events.extend(role.failed(failure));
    }

    pub fn detach_all(&mut self, engine: &mut Connection) {
        for id in Vec::from_iter(self.links.keys().copied()) {
            self.leave(engine, id);
        }
    }

    /// Does what requests and the broker's answers have made possible.
    pub fn advance(&mut self, engine: &mut Connection) {
        let mut ended = Vec::new();
        for (&id, link) in self.links.iter_mut().filter(|(_, link)| link.is_attached) {
            match &mut link.role {
                Role::Producer(producer) => {
                    ended.extend(producer.send(engine, id, &mut self.events).err().map(|it| (id, Err(it))));
                }
                Role::Consumer(consumer, receiver) => {
                    self.events
                        .extend(receiver.steer(engine, id).then_some(Event::Drained { consumer: *consumer }));
                }
                Role::Browser(browser, receiver) => {
                    let done = Event::BrowseDone { browser: *browser, result: Ok(()) };
                    self.events.extend(receiver.steer(engine, id).then_some(done));
                }
                Role::Management(_, management) => {
                    ended.extend(management.advance(engine, id).then_some((id, Ok(()))));
                }
                Role::Unsubscriber | Role::Leaving => {}
            }
        }
        for (id, result) in ended {
            match (self.leave(engine, id), result) {
                (role, Err(failure)) => self.events.extend(role.failed(failure)),
                (Role::Management(Some(consumer), _), Ok(())) => self.open_consumer(engine, consumer, None),
                (_, Ok(())) => self.events.push_back(Event::Unsubscribed(Ok(()))),
            }
        }
    }
}
