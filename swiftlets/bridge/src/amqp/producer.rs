//! The link on which messages go out, and what the broker's outcomes mean.

use std::collections::VecDeque;

use apus_amqp::{Connection, Error, LinkId, Outcome, codec, condition};
use apus_message::{Envelope, Message, Timestamp};

use super::{HEADER, failure};
use crate::driver::{Event, Failure};

/// Errors that are about the message. Any other may be about the broker's state, and pass.
const FINAL: [&str; 4] = [
    condition::MESSAGE_SIZE_EXCEEDED,
    condition::DECODE_ERROR,
    condition::INVALID_FIELD,
    condition::NOT_IMPLEMENTED,
];

#[derive(Default)]
pub struct Producer {
    /// For want of credit.
    pub waiting: VecDeque<(u64, Message)>,
    pub max_message_bytes: Option<u64>,
    /// It is reported once the other outcomes are in, since what has none will be sent again.
    setback: Option<Failure>,
    has_sent: bool,
    /// The only message that the link has carried, until it is answered.
    only_one: Option<u64>,
}

/// Unlike the header of a delivery, it says nothing of earlier ones.
fn header(envelope: &Envelope) -> Vec<u8> {
    let left = |expiry: Timestamp| u32::try_from(expiry.0.saturating_sub(Timestamp::now().0).max(1)).ok();
    let mut header = Vec::new();
    codec::list(codec::described(&mut header, HEADER))
        .flag(envelope.persistent)
        .field(envelope.priority)
        .optional(envelope.expires_at.and_then(left))
        .finish();
    header
}

impl Producer {
    pub fn send(
        &mut self,
        engine: &mut Connection,
        link: LinkId,
        events: &mut VecDeque<Event>,
    ) -> Result<(), Failure> {
        while self.setback.is_none()
            && engine.status(link).credit > 0
            && let Some((number, message)) = self.waiting.pop_front()
        {
            let header = header(&message.envelope);
            let size = header.len() as u64 + message.size();
            match self.max_message_bytes.filter(|limit| size > *limit) {
                Some(limit) => {
                    let cause = format!("it has {size} bytes, and the broker takes at most {limit}");
                    events.push_back(Event::Refused { number, cause });
                }
                None => {
                    self.note_sent(number);
                    engine.send(link, number, false, &header, &message.sections);
                }
            }
        }
        let status = engine.status(link);
        self.setback.take_if(|_| status.unsettled == 0 && !status.busy).map_or(Ok(()), Err)
    }

    fn note_sent(&mut self, number: u64) {
        self.only_one = (!self.has_sent).then_some(number);
        self.has_sent = true;
    }

    /// Some brokers refuse a message by ending the link. It is blamed only if no other can be meant.
    pub fn on_ended(&self, error: Option<&Error>) -> Option<Event> {
        let error = error.filter(|error| FINAL.contains(&error.condition.as_str()))?;
        Some(Event::Refused { number: self.only_one?, cause: error.to_string() })
    }

    pub fn on_outcome(&mut self, number: u64, outcome: Option<Outcome>, is_exchange: bool) -> Option<Event> {
        self.only_one = None;
        let setback = match outcome {
            Some(Outcome::Accepted) => return Some(Event::Sent { number }),
            // That is how RabbitMQ says that a topic has no subscriber.
            Some(Outcome::Released) if is_exchange => return Some(Event::Sent { number }),
            Some(Outcome::Rejected(Some(error))) if FINAL.contains(&error.condition.as_str()) => {
                return Some(Event::Refused { number, cause: error.to_string() });
            }
            Some(Outcome::Rejected(error)) => failure(
                error.as_deref().cloned(),
                "the broker rejects messages without a reason; it may be full",
            ),
            _ => Failure::new("the broker hands messages back; the destination may be missing"),
        };
        self.setback.get_or_insert(setback);
        None
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_ended_link_refuses_a_message_only_if_it_was_alone_and_the_error_is_about_it() {
        let too_large = Error::new(condition::MESSAGE_SIZE_EXCEEDED, "too large");
        let mut producer = Producer::default();
        assert_eq!(producer.on_ended(Some(&too_large)), None);

        producer.note_sent(7);
        let refused = Event::Refused { number: 7, cause: too_large.to_string() };
        assert_eq!(producer.on_ended(Some(&too_large)), Some(refused));
        assert_eq!(producer.on_ended(Some(&Error::new(condition::NOT_FOUND, "no such queue"))), None);
        assert_eq!(producer.on_ended(None), None);

        producer.on_outcome(7, Some(Outcome::Accepted), false);
        assert_eq!(producer.on_ended(Some(&too_large)), None);
        producer.note_sent(8);
        assert_eq!(producer.on_ended(Some(&too_large)), None);
    }
}
