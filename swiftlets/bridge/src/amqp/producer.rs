//! The link on which messages go out, and what the broker's outcomes mean.

use std::collections::VecDeque;

use apus_amqp::{Connection, LinkId, Outcome, codec, condition};
use apus_message::{Envelope, Message, Timestamp};

use super::{HEADER, failure};
use crate::driver::{Event, Failure};

/// Rejections that are about the message. Any other may be about the broker's state, and pass.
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
                None => engine.send(link, number, false, &header, &message.sections),
            }
        }
        let status = engine.status(link);
        self.setback.take_if(|_| status.unsettled == 0 && !status.busy).map_or(Ok(()), Err)
    }

    pub fn on_outcome(&mut self, number: u64, outcome: Option<Outcome>, is_exchange: bool) -> Option<Event> {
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
