//! Message ids as text. An AMQP id has one of four types, and a reply is matched only if its
//! correlation id has the same, so the type is spelled out the way JMS clients do it.

use apus_message::MessageId;
use uuid::Uuid;

const TYPED: &str = MessageId::TYPED;

/// Makes ids that no other sender makes, without drawing a random number for each.
pub struct IdSequence {
    prefix: String,
    last: u64,
}

impl Default for IdSequence {
    fn default() -> Self {
        Self { prefix: format!("ID:{}", Uuid::new_v4()), last: 0 }
    }
}

impl IdSequence {
    pub fn next(&mut self) -> String {
        self.last += 1;
        format!("{}:{}", self.prefix, self.last)
    }
}

/// A JMSMessageID always begins with `ID:`.
pub fn as_jms_message_id(text: &str) -> String {
    if text.starts_with("ID:") { text.into() } else { format!("{TYPED}NO_PREFIX:{text}") }
}

pub fn from_text(text: String) -> MessageId {
    typed(&text).unwrap_or(MessageId::String(text))
}

fn typed(text: &str) -> Option<MessageId> {
    Some(match text.strip_prefix(TYPED)?.split_once(':')? {
        ("ULONG", number) => MessageId::Ulong(number.parse().ok()?),
        ("UUID", uuid) => MessageId::Uuid(Uuid::parse_str(uuid).ok()?.into_bytes()),
        ("BINARY", hex) => {
            let byte = |at| u8::from_str_radix(hex.get(at..at + 2)?, 16).ok();
            MessageId::Binary((0..hex.len()).step_by(2).map(byte).collect::<Option<_>>()?)
        }
        ("STRING" | "NO_PREFIX", text) => MessageId::String(text.into()),
        _ => return None,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_id_of_any_type_comes_back_from_its_text() {
        let string = |text: &str| MessageId::String(text.into());
        for (id, text) in [
            (MessageId::Ulong(7), "ID:AMQP_ULONG:7"),
            (MessageId::Uuid([0xab; 16]), "ID:AMQP_UUID:abababab-abab-abab-abab-abababababab"),
            (MessageId::Binary(vec![0, 0xfe].into()), "ID:AMQP_BINARY:00FE"),
            (string("order-17"), "order-17"),
            (string("ID:AMQP_ULONG:7"), "ID:AMQP_STRING:ID:AMQP_ULONG:7"),
            (string("ID:AMQP_BINARY:0é"), "ID:AMQP_STRING:ID:AMQP_BINARY:0é"),
        ] {
            assert_eq!(id.clone().into_text(), text);
            assert_eq!(from_text(text.into()), id);
            assert_eq!(from_text(as_jms_message_id(text)), id);
        }
        assert_eq!(from_text("ID:AMQP_BINARY:0é".into()), string("ID:AMQP_BINARY:0é"));
    }
}
