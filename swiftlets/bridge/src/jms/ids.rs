//! AMQP ids of four types as the strings that Qpid JMS shows for them, and back.

use apus_message::MessageId;

const MARKED: &str = "ID:AMQP_";

pub fn message_id_text(id: &MessageId) -> String {
    match id {
        MessageId::String(text) if !text.starts_with("ID:") => format!("{MARKED}NO_PREFIX:{text}"),
        id => correlation_id_text(id),
    }
}

pub fn correlation_id_text(id: &MessageId) -> String {
    match id {
        MessageId::Ulong(_) => format!("{MARKED}ULONG:{id}"),
        MessageId::Uuid(_) => format!("{MARKED}UUID:{id}"),
        MessageId::Binary(bytes) => format!("{MARKED}BINARY:{bytes:X}"),
        MessageId::String(text) if marked(text).is_some() => format!("{MARKED}STRING:{text}"),
        MessageId::String(text) => text.clone(),
    }
}

pub fn from_text(text: &str) -> MessageId {
    marked(text).unwrap_or_else(|| MessageId::String(text.into()))
}

fn marked(text: &str) -> Option<MessageId> {
    Some(match text.strip_prefix(MARKED)?.split_once(':')? {
        ("ULONG", number) => MessageId::Ulong(number.parse().ok()?),
        ("UUID", uuid) => MessageId::Uuid(unhex(&uuid.replace('-', ""))?.try_into().ok()?),
        ("BINARY", hex) => MessageId::Binary(unhex(hex)?.into()),
        ("STRING" | "NO_PREFIX", text) => MessageId::String(text.into()),
        _ => return None,
    })
}

fn unhex(hex: &str) -> Option<Vec<u8>> {
    (0..hex.len()).step_by(2).map(|at| u8::from_str_radix(hex.get(at..at + 2)?, 16).ok()).collect()
}
