//! What a dead letter says of where it was, and the way back there.

use apus_kernel::services::dead_letter::{ALL, DESTINATION, ORIGIN, REASON, SUBSCRIBERS};
use apus_kernel::services::{DeadLetter, Refusal};
use apus_message::{Address, Message, Value};

use crate::audience::Audience;
use crate::manager::Manager;

impl Manager {
    pub fn mark_dead(&self, message: &Message, why: &DeadLetter) -> Message {
        let (here, topic) = (self.context.router(), message.envelope.topic.as_deref());
        let subscribers = topic.and_then(|topic| match why.holder {
            Some(holder) => Some(Audience::of(&*self.get(holder)?)),
            None if why.destination == topic => Some(Audience::Router),
            None => Audience::named(&why.destination.parse::<Address>().ok()?.name),
        });
        let destination = subscribers.and(topic).unwrap_or(&why.destination);
        let mut properties: Vec<(_, Value)> = vec![
            (REASON, why.reason.as_str().into()),
            (ORIGIN, why.origin.as_str().into()),
            (DESTINATION, destination.into()),
        ];
        properties.extend(subscribers.map(|them| (SUBSCRIBERS, them.address(here).without_kind().into())));
        // It may have been a dead letter before.
        message.without_expiry().without_properties(&[SUBSCRIBERS]).with_properties(&properties)
    }
}

/// Where a dead letter was.
pub(crate) enum Whence {
    Queue(Address),
    /// The topic, and the address of an `Audience`.
    Subscribers(String, Address),
}

/// The message as it was, but for its expiry and its delivery count.
pub(crate) fn revive(letter: &Message) -> Result<(Whence, Message), Refusal> {
    let property = |name| {
        let lacking =
            || Refusal::Malformed(format!("it is no dead letter, as it lacks the property `{name}`"));
        letter.text_property(name).ok_or_else(lacking)
    };
    let (destination, origin) = (property(DESTINATION)?, property(ORIGIN)?);
    let mut message = letter.without_properties(&ALL);
    message.envelope.delivery_count = 0;
    let (whence, has_arrived) = match letter.text_property(SUBSCRIBERS) {
        Some(subscribers) => {
            let subscribers: Address = subscribers.parse()?;
            let has_arrived = Audience::named(&subscribers.name) != Some(Audience::Router);
            (Whence::Subscribers(destination.into(), subscribers), has_arrived)
        }
        None => {
            let mut queue: Address = destination.parse()?;
            // Only what was refused on its way is marked with a router.
            let has_arrived = queue.router.is_none();
            queue.router = Some(queue.router.map_or_else(|| origin.parse(), Ok)?);
            (Whence::Queue(queue), has_arrived)
        }
    };
    // Bridges have made their copies of what had reached its destination.
    message.envelope.bridged |= has_arrived;
    Ok((whence, message))
}
