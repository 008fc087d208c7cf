//! A message as text, for people. Any message gives a view of bounded size, also a malformed one.

use std::fmt::{self, Display, Write};
use std::time::{Duration, UNIX_EPOCH};

use apus_kernel::services::{Delivery, dead_letter};
use apus_message::{Body, Content, Message, MessageId, Timestamp, Value};
use apus_proto::admin::MessageView;

const MAX_VALUE_CHARS: usize = 1024;
const MAX_BODY_CHARS: usize = 4096;
const MAX_PROPERTIES: usize = 128;
/// The year 10000, from which on RFC 3339 has no form.
const END_OF_TIME_MS: u64 = 253_402_300_800_000;

/// Stops formatting at its limit, so that a huge value costs no more than a long one.
struct Excerpt {
    text: String,
    room: usize,
}

impl Write for Excerpt {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        for character in text.chars() {
            self.room = self.room.checked_sub(1).ok_or(fmt::Error)?;
            self.text.push(character);
        }
        Ok(())
    }
}

/// Also says whether it is cut.
fn excerpt(value: impl Display, room: usize) -> (String, bool) {
    let mut excerpt = Excerpt { text: String::new(), room };
    let is_cut = write!(excerpt, "{value}").is_err();
    (excerpt.text, is_cut)
}

fn short(value: impl Display) -> String {
    excerpt(value, MAX_VALUE_CHARS).0
}

fn time(Timestamp(ms): Timestamp) -> String {
    match ms {
        ..END_OF_TIME_MS => {
            humantime::format_rfc3339_millis(UNIX_EPOCH + Duration::from_millis(ms)).to_string()
        }
        _ => ms.to_string(),
    }
}

struct Shown<'a>(&'a Value);

impl Display for Shown<'_> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let comma = |place: usize| if place > 0 { ", " } else { "" };
        match self.0 {
            Value::Null => out.write_str("null"),
            Value::Bool(value) => value.fmt(out),
            Value::Ubyte(number) => number.fmt(out),
            Value::Ushort(number) => number.fmt(out),
            Value::Uint(number) => number.fmt(out),
            Value::Ulong(number) => number.fmt(out),
            Value::Byte(number) => number.fmt(out),
            Value::Short(number) => number.fmt(out),
            Value::Int(number) => number.fmt(out),
            Value::Long(number) => number.fmt(out),
            Value::Float(number) => number.fmt(out),
            Value::Double(number) => number.fmt(out),
            Value::Decimal32(bytes) => Hex(bytes).fmt(out),
            Value::Decimal64(bytes) => Hex(bytes).fmt(out),
            Value::Decimal128(bytes) => Hex(bytes).fmt(out),
            Value::Char(character) => character.fmt(out),
            &Value::Timestamp(ms) => ms.try_into().map_or(ms.to_string(), |ms| time(Timestamp(ms))).fmt(out),
            Value::Uuid(uuid) => MessageId::Uuid(*uuid).fmt(out),
            Value::Binary(bytes) => Hex(bytes).fmt(out),
            Value::String(text) | Value::Symbol(text) => text.fmt(out),
            Value::List(items) | Value::Array(items) => {
                out.write_char('[')?;
                for (place, item) in items.iter().enumerate() {
                    write!(out, "{}{}", comma(place), Shown(item))?;
                }
                out.write_char(']')
            }
            Value::Map(entries) => {
                out.write_char('{')?;
                for (place, (key, value)) in entries.iter().enumerate() {
                    write!(out, "{}{}: {}", comma(place), Shown(key), Shown(value))?;
                }
                out.write_char('}')
            }
            Value::Described(_, value) => Shown(value).fmt(out),
        }
    }
}

struct Hex<'a>(&'a [u8]);

impl Display for Hex<'_> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.iter().try_for_each(|byte| write!(out, "{byte:02x}"))
    }
}

/// The JMS type and the text of a body. Bytes show as text if that is what they are, and else in hex.
fn body(body: Body, jms_type: Option<i64>) -> (&'static str, (String, bool)) {
    const OBJECT: i64 = 1;
    const TEXT: i64 = 5;
    let is_plain =
        |text: &&str| !text.chars().take(MAX_BODY_CHARS).any(|it| it.is_control() && !it.is_whitespace());
    let (kind, shown) = match body {
        Body::Empty => ("none", Default::default()),
        Body::Text(text) => ("text", excerpt(text, MAX_BODY_CHARS)),
        Body::Bytes(bytes) => match str::from_utf8(&bytes).ok().filter(is_plain) {
            Some(text) => {
                (if jms_type == Some(TEXT) { "text" } else { "bytes" }, excerpt(text, MAX_BODY_CHARS))
            }
            None => ("bytes", excerpt(Hex(&bytes), MAX_BODY_CHARS)),
        },
        Body::Sequence(items) => ("stream", excerpt(Shown(&Value::List(items)), MAX_BODY_CHARS)),
        Body::Value(map @ Value::Map(_)) => ("map", excerpt(Shown(&map), MAX_BODY_CHARS)),
        Body::Value(list @ Value::List(_)) => ("stream", excerpt(Shown(&list), MAX_BODY_CHARS)),
        Body::Value(value) => ("object", excerpt(Shown(&value), MAX_BODY_CHARS)),
    };
    (if jms_type == Some(OBJECT) { "object" } else { kind }, shown)
}

fn headers(message: &Message, content: &Content) -> impl Iterator<Item = (String, String)> + use<> {
    let (envelope, own) = (&message.envelope, content.properties.clone());
    let mode = if envelope.persistent { "PERSISTENT" } else { "NON_PERSISTENT" };
    let headers = [
        ("JMSMessageID", own.message_id.map(MessageId::into_text)),
        ("JMSCorrelationID", own.correlation_id.map(MessageId::into_text)),
        ("JMSDestination", envelope.topic.as_deref().map(String::from).or(own.to)),
        ("JMSReplyTo", own.reply_to),
        ("JMSType", own.subject),
        ("JMSDeliveryMode", Some(mode.into())),
        ("JMSPriority", Some(envelope.priority.to_string())),
        ("JMSTimestamp", own.creation_time.map(time)),
        ("JMSExpiration", envelope.expires_at.map(time)),
        ("JMSDeliveryTime", message.handling().deliver_at.map(time)),
        ("JMSRedelivered", Some((envelope.delivery_count > 0).to_string())),
        ("JMSXDeliveryCount", Some(envelope.delivery_count.saturating_add(1).to_string())),
        ("JMSXGroupID", own.group_id),
        ("JMSXGroupSeq", own.group_sequence.map(|number| number.to_string())),
        (
            "JMSXUserID",
            own.user_id.filter(|user| !user.is_empty()).map(|user| String::from_utf8_lossy(&user).into()),
        ),
    ];
    headers.into_iter().filter_map(|(name, value)| Some((name.into(), short(value?))))
}

pub(super) fn of(Delivery { number, message }: &Delivery) -> MessageView {
    let encoded = |_| Content { body: Body::Bytes(message.sections.clone()), ..Content::default() };
    let mut content = message.content().unwrap_or_else(encoded);
    let jms_type = content.annotations.iter().find(|(key, _)| key == "x-opt-jms-msg-type");
    let jms_type = jms_type.and_then(|(_, value)| value.as_i64());
    let (body_type, (body, body_is_cut)) = body(std::mem::take(&mut content.body), jms_type);
    let properties = content.application_properties.iter().take(MAX_PROPERTIES);
    let dead = |name| message.text_property(name).map(short);
    MessageView {
        number: number.0,
        bytes: message.size(),
        headers: headers(message, &content).collect(),
        properties: properties.map(|(name, value)| (short(name), short(Shown(value)))).collect(),
        body_type: body_type.into(),
        body,
        body_is_cut,
        dead_reason: dead(dead_letter::REASON),
        dead_origin: dead(dead_letter::ORIGIN),
        dead_destination: dead(dead_letter::DESTINATION),
    }
}
