//! `sys$publish`: a queue in name only, whose messages are published on the topics that they name.
//! So are those that another router sends to an `Audience`.

use std::collections::VecDeque;
use std::task::{Context, Poll, ready};

use apus_kernel::services::{Accepted, Commit, Destination, LOOKUP_TOPIC, Origin, Refusal, Sender, WhenFull};
use apus_message::{Address, Kind, Message, QueueName};

use crate::audience::Audience;
use crate::guard::Guard;
use crate::manager::Manager;
use crate::rights::for_routers_only;
use crate::sender::QueueSender;

/// How many messages are decoded ahead to share a commit.
const MAX_RUN: usize = 64;

impl Manager {
    pub fn is_publish_queue(&self, address: &Address) -> bool {
        address.name == QueueName::PUBLISH
            && address.kind != Some(Kind::Topic)
            && address.router.as_ref().is_none_or(|router| router == self.context.router())
    }
}

pub(crate) fn publication(message: &Message) -> Result<(Address, Message), Refusal> {
    let (topic, message) = message.publication().map_err(|error| Refusal::Malformed(error.to_string()))?;
    // By way of another router's `sys$publish`, a user would ask with the grants of its own router.
    if topic.as_str() == LOOKUP_TOPIC {
        return Err(for_routers_only(LOOKUP_TOPIC));
    }
    Ok((Address::topic(&topic), message))
}

pub(crate) struct Publisher {
    guard: Guard,
    origin: Origin,
    when_full: WhenFull,
    audience: Option<Audience>,
    client_id: Option<String>,
    sender: Option<(Address, QueueSender)>,
    /// The batch's front message as it is published. It stays the same while the send waits.
    front: Option<(Address, Message)>,
}

impl Publisher {
    pub fn new(guard: Guard, origin: Origin, when_full: WhenFull, audience: Option<Audience>) -> Self {
        Self { guard, origin, when_full, audience, client_id: None, sender: None, front: None }
    }

    fn publication(&self, message: &Message) -> Result<(Address, Message), Refusal> {
        if self.audience.is_none() {
            return publication(message);
        }
        let topic = message.envelope.topic.as_deref().filter(|topic| *topic != LOOKUP_TOPIC);
        Ok((Address::topic(&topic.unwrap_or_default().parse()?), message.clone()))
    }

    /// What another router sends here is published from here, to the whole network.
    fn sender(&mut self, topic: &Address) -> Result<&mut QueueSender, Refusal> {
        if self.origin == Origin::Routed
            && self.audience.is_none()
            && !matches!(
                self.guard.manager.resolve(topic, Origin::Local)?,
                Destination::Topic { global: true, .. }
            )
        {
            let (name, here) = (&topic.name, self.guard.manager.context.router());
            return Err(Refusal::NotPermitted(format!("topic `{name}` on `{here}` is not `global`")));
        }
        let sender = match self.sender.take().filter(|(address, _)| address == topic) {
            Some((_, sender)) => sender,
            None if self.audience.is_some() => QueueSender::redirecting(
                self.guard.clone(),
                topic.clone(),
                self.audience,
                self.origin,
                self.when_full,
            )?,
            None => {
                let mut sender =
                    QueueSender::new(self.guard.clone(), topic.clone(), Origin::Local, self.when_full)?;
                self.client_id.iter().for_each(|client_id| sender.set_client_id(client_id));
                sender
            }
        };
        Ok(&mut self.sender.insert((topic.clone(), sender)).1)
    }
}

impl Sender for Publisher {
    fn poll_send_with(
        &mut self,
        cx: &mut Context<'_>,
        batch: &mut VecDeque<Message>,
        companion: &mut dyn FnMut(usize, &mut Commit),
    ) -> Poll<Result<Accepted, Refusal>> {
        let (topic, front) = self.front.take().map_or_else(|| self.publication(&batch[0]), Ok)?;
        let next = batch.iter().take(MAX_RUN).skip(1).map_while(|message| self.publication(message).ok());
        let alike = next.take_while(|(other, _)| *other == topic).map(|(_, message)| message);
        let mut run = [front.clone()].into_iter().chain(alike).collect();
        let sent = self.sender(&topic)?.poll_send_with(cx, &mut run, companion);
        if sent.is_pending() {
            self.front = Some((topic, front));
        }
        let accepted = ready!(sent)?;
        batch.drain(..accepted.count);
        Poll::Ready(Ok(accepted))
    }

    fn poll_room(&mut self, _: &mut Context<'_>) -> Poll<u64> {
        Poll::Ready(u64::MAX)
    }

    fn set_client_id(&mut self, client_id: &str) {
        (self.client_id, self.sender) = (Some(client_id.into()), None);
    }

    fn blocked_by(&self) -> Option<Refusal> {
        self.sender.as_ref()?.1.blocked_by()
    }
}
