//! The payload of a transfer, and everything that a router reads from a message or changes in it.

use std::borrow::Cow;

use apus_amqp::codec::Encode;
use apus_amqp::{Control, TransactionId};
use apus_message::{Body, Content, Envelope, Kind, Message, MessageId, Properties, Timestamp, Value};
use bytes::Bytes;

use super::value::{most_bytes_from, sample};

const NOW: Timestamp = Timestamp(1_000_000);

pub fn seeds() -> Vec<Vec<u8>> {
    let content = Content {
        annotations: vec![
            ("x-opt-delivery-time".into(), Value::Timestamp(5)),
            ("x-opt-jms-dest".into(), Value::Byte(0)),
        ],
        properties: Properties {
            message_id: Some(MessageId::Uuid([1; 16])),
            user_id: Some("till".into()),
            to: Some("orders".into()),
            correlation_id: Some(MessageId::Ulong(2)),
            group_id: Some("g".into()),
            ..Properties::default()
        },
        ..Content::default()
    };
    let content = content.with_property("topic", "sales.eu").with_property("JMSXUserID", "boss");
    let envelope = Envelope { expires_at: Some(Timestamp(2_000_000)), priority: 9, ..Envelope::persistent() };
    let bodies = [Body::Text("tea".into()), Body::Bytes("tea".into()), Body::Sequence(sample())];
    let mut seeds: Vec<_> = bodies
        .map(|body| payload_of(&Content { body, ..content.clone() }.into_message(envelope.clone())))
        .into();
    for control in
        [Control::Declare { global: false }, Control::Discharge { id: TransactionId(1), fail: true }]
    {
        seeds.push(Vec::new());
        control.encode(seeds.last_mut().expect("it was just added"));
    }
    seeds
}

fn payload_of(message: &Message) -> Vec<u8> {
    let mut payload = Vec::new();
    message.write_header(NOW, &mut payload);
    [&payload[..], &message.sections].concat()
}

pub fn check(payload: &[u8]) -> bool {
    if let Ok(control) = Control::from_payload(payload) {
        let mut again = Vec::new();
        control.encode(&mut again);
        assert_eq!(Control::from_payload(&again), Ok(control));
    }
    let Ok(message) = Message::from_payload(Cow::Borrowed(payload), NOW) else {
        // Links and the journal bring sections that this router has not checked.
        check_edits(&Message { envelope: Envelope::persistent(), sections: Bytes::copy_from_slice(payload) });
        return false;
    };
    assert!(payload.ends_with(&message.sections));
    let delivered = accepted(&message);
    assert_eq!(delivered.sections, message.sections);
    assert_eq!(delivered.envelope.persistent, message.envelope.persistent);
    assert_eq!(delivered.envelope.priority, message.envelope.priority);

    let [marked, lasting, vouched, ..] = check_edits(&message).each_ref().map(accepted);
    assert_eq!((marked.handling(), marked.to()), (message.handling(), message.to()));
    assert_eq!(lasting.envelope.expires_at, None);
    if let Ok(content) = vouched.content() {
        assert_eq!(content.properties.user_id, Some("till".into()));
    }
    if let Ok(content) = marked.content() {
        assert_eq!(content.property("reason"), Some(&"why".into()));
    }
    true
}

/// The message as the next router's listener would take it.
fn accepted(message: &Message) -> Message {
    Message::from_payload(payload_of(message).into(), NOW).expect("a valid message stays valid")
}

/// Returns the message with a property added, without its expiry, vouched for, and after the other edits.
fn check_edits(message: &Message) -> [Message; 5] {
    assert!(message.header_size() <= message.size());
    _ = (message.handling(), message.to(), message.to_kind(), message.publication());
    if let Ok(content) = message.content() {
        let rebuilt = content.into_message(message.envelope.clone());
        assert!(rebuilt.sections.len() <= most_bytes_from(&message.sections) * 4);
    }
    let vouched = message.clone().vouched_for(|_| Some("till".into()));
    if let Ok(content) = vouched.content() {
        assert!(content.properties.user_id.is_none_or(|user| user == "till"), "a forged user id is left");
        let mut claims = content.application_properties.iter().filter(|(name, _)| name == "JMSXUserID");
        assert!(claims.all(|(_, user)| user.as_str() == Some("till")), "a forged user id is left");
    }
    let edited = [
        message.with_properties(&[("reason", "why".into())]),
        message.without_expiry(),
        vouched,
        message.readdressed("other", Kind::Topic),
        message.with_body_section(),
    ];
    assert!(edited.iter().all(|edit| edit.sections.len() <= most_bytes_from(&message.sections)));
    edited
}
