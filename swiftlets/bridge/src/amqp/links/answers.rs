//! From the broker's frames to the bridge's events.

use apus_amqp::{Attach, Connection, Error, LinkId, Outcome, Receipt, condition};
use apus_message::{Kind, Message};

use super::{Links, Role};
use crate::Profile;
use crate::amqp::{failure, receiver};
use crate::driver::{Event, Failure};

impl Links {
    pub fn on_event(&mut self, engine: &mut Connection, event: apus_amqp::Event<'_>) {
        use apus_amqp::Event as Heard;
        match event {
            Heard::Attached { link, attach } => self.on_attached(engine, link, &attach),
            Heard::Attach { link, attach } => {
                engine.refuse(
                    link,
                    *attach,
                    Error::new(condition::NOT_IMPLEMENTED, "a bridge accepts no links"),
                );
            }
            Heard::Message { link, receipt, payload, .. } => {
                self.on_message(engine, link, receipt, receiver::convert(payload));
            }
            Heard::Outcome { link, deliveries, outcome, .. } => {
                let is_exchange =
                    (self.dialect.profile, self.dialect.kind) == (Profile::Rabbitmq, Kind::Topic);
                for (token, receipt) in deliveries {
                    if let Some((receipt, outcome)) = receipt.zip(outcome.clone()) {
                        engine.settle(receipt, outcome);
                    }
                    if let Some(Role::Producer(producer)) =
                        self.links.get_mut(&link).map(|link| &mut link.role)
                    {
                        self.events.extend(producer.on_outcome(token, outcome.clone(), is_exchange));
                    }
                }
            }
            Heard::Detach { link, error, .. } => self.on_ended(engine, self.owner(link), error),
            Heard::End { session, error, .. } => {
                if let Some((&link, _)) = self.links.iter().find(|(_, link)| link.session == session) {
                    self.on_ended(engine, link, error);
                }
                engine.end(session, None);
            }
            _ => {}
        }
    }

    /// The link for management replies belongs to the one for requests.
    fn owner(&self, id: LinkId) -> LinkId {
        let is_owner = |role: &Role| matches!(role, Role::Management(_, it) if it.replies == Some(id));
        self.links.iter().find(|(_, link)| is_owner(&link.role)).map_or(id, |(&owner, _)| owner)
    }

    fn on_attached(&mut self, engine: &mut Connection, id: LinkId, answer: &Attach) {
        let owner = self.owner(id);
        let Some(link) = self.links.get_mut(&owner) else { return };
        let terminus = if answer.role == apus_amqp::Role::Sender { &answer.source } else { &answer.target };
        // Without it, a detach with the reason follows.
        if terminus.is_none() {
            return;
        }
        let checked = match &mut link.role {
            Role::Producer(producer) => {
                producer.max_message_bytes = answer.max_message_bytes;
                Ok(Some(Event::ProducerOpen))
            }
            Role::Consumer(consumer, receiver) => {
                receiver.check(answer).map(|()| Some(Event::ConsumerOpen { consumer: *consumer }))
            }
            Role::Browser(_, receiver) => receiver.check(answer).map(|()| None),
            Role::Management(_, management) if management.replies != Some(id) => return,
            Role::Management(..) | Role::Leaving => Ok(None),
            Role::Unsubscriber => {
                engine.detach(id, true, None);
                Ok(None)
            }
        };
        link.is_attached = true;
        match checked {
            Ok(event) => self.events.extend(event),
            Err(lack) => self.fail(engine, id, Failure::new(lack)),
        }
    }

    fn on_message(
        &mut self,
        engine: &mut Connection,
        id: LinkId,
        receipt: Option<Receipt>,
        message: Result<Message, String>,
    ) {
        let id = if self.links.contains_key(&id) { id } else { self.owner(id) };
        let delivery = self.next_number();
        match self.links.get_mut(&id).map(|link| &mut link.role) {
            Some(&mut Role::Consumer(consumer, ref mut receiver)) => {
                receiver.on_message();
                self.deliveries.insert(delivery, (id, receipt));
                self.events.push_back(match message {
                    Ok(message) => Event::Delivered { consumer, delivery, message },
                    Err(cause) => Event::Unconvertible { consumer, delivery, cause },
                });
            }
            Some(&mut Role::Browser(browser, ref mut receiver)) => {
                receiver.on_message();
                receipt.into_iter().for_each(|receipt| engine.settle(receipt, Outcome::Accepted));
                match message {
                    Ok(message) => self.events.push_back(Event::Browsed { browser, message }),
                    // It could not be fetched either. Another takes its place, or the queue would seem to end.
                    Err(_) => receiver.owed += 1,
                }
            }
            Some(Role::Management(_, management)) => {
                if let Err(failure) = management.on_reply(message) {
                    self.fail(engine, id, failure);
                }
            }
            _ => {}
        }
    }

    fn on_ended(&mut self, engine: &mut Connection, id: LinkId, error: Option<Error>) {
        let is_gone = error.as_ref().is_none_or(|error| error.condition == condition::NOT_FOUND);
        let role = self.leave(engine, id);
        if let Role::Producer(producer) = &role {
            self.events.extend(producer.on_ended(error.as_ref()));
        }
        match role {
            Role::Unsubscriber if is_gone => self.events.push_back(Event::Unsubscribed(Ok(()))),
            role => self.events.extend(role.failed(failure(error, "the broker has closed the link"))),
        }
        if let Some(link) = self.links.remove(&id) {
            engine.end(link.session, None);
        }
    }
}
