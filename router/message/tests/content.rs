//! Messages as AMQP encodes them: taking them in, editing them, and handing them out.

use std::borrow::Cow;

use apus_amqp::codec::Encode;
use apus_message::{Body, Content, Envelope, Kind, Message, MessageId, Properties, Timestamp, Value};

const NOW: Timestamp = Timestamp(1_000_000);

fn section(code: u64, value: Value) -> Vec<u8> {
    let mut out = Vec::new();
    Value::described(Value::Ulong(code), value).encode(&mut out);
    out
}

fn header(ttl: Value) -> Vec<u8> {
    section(0x70, Value::List(vec![true.into(), Value::Ubyte(9), ttl, Value::Null, Value::Uint(3)]))
}

fn properties(expiry: Value) -> Vec<u8> {
    let mut fields = vec![Value::Null; 11];
    (fields[2], fields[8], fields[10]) = ("orders".into(), expiry, "group".into());
    section(0x73, Value::List(fields))
}

fn data(bytes: &'static [u8]) -> Vec<u8> {
    section(0x75, Value::Binary(bytes.into()))
}

fn received(sections: &[Vec<u8>]) -> Message {
    Message::from_payload(sections.concat().into(), NOW).unwrap()
}

fn rich_content(body: Body) -> Content {
    let properties = Properties {
        message_id: Some(MessageId::Uuid([7; 16])),
        user_id: Some("till".into()),
        to: Some("orders".into()),
        subject: Some("new".into()),
        reply_to: Some("replies@hq".into()),
        correlation_id: Some(MessageId::Ulong(17)),
        content_type: Some("text/plain".into()),
        content_encoding: Some("gzip".into()),
        absolute_expiry_time: Some(NOW),
        creation_time: Some(Timestamp(5)),
        group_id: Some("a".into()),
        group_sequence: Some(2),
        reply_to_group_id: Some("b".into()),
    };
    Content { properties, body, ..Content::default() }.with_property("amount", 1).with_property("amount", 2)
}

#[test]
fn content_survives_a_round_trip_and_names_its_jms_type() {
    for (body, jms_type) in [
        (Body::Empty, 0),
        (Body::Value(Value::Map(vec![("key".into(), 1.5.into())])), 2),
        (Body::Bytes(vec![1; 300].into()), 3),
        (Body::Sequence(vec![1.into(), Value::Null]), 4),
        (Body::Text("grüß".into()), 5),
    ] {
        let mut content = rich_content(body);
        let message =
            content.clone().into_message(Envelope { expires_at: Some(NOW), ..Envelope::persistent() });
        content.annotations.push(("x-opt-jms-msg-type".into(), Value::Byte(jms_type)));
        assert_eq!(content.application_properties, [("amount".into(), 2.into())]);
        assert_eq!(message.content(), Ok(content));
    }
}

#[test]
fn the_header_goes_into_the_envelope_and_the_rest_is_kept_byte_for_byte() {
    let annotations = Value::Map(vec![(Value::symbol("x-opt-jms-dest"), Value::Byte(1))]);
    let kept = [section(0x72, annotations), properties(Value::Null), data(&[1; 9000]), data(b"2")].concat();
    let payload = [header(Value::Null), section(0x71, Value::Map(Vec::new())), kept.clone()].concat();
    for payload in [Cow::Borrowed(&payload[..]), Cow::Owned(payload.clone())] {
        let message = Message::from_payload(payload, NOW).unwrap();
        // The header has been through three deliveries, which makes this a message that is sent on.
        assert_eq!(message.envelope, Envelope { priority: 9, delivery_count: 1, ..Envelope::persistent() });
        assert_eq!(message.sections, kept);
        assert_eq!((message.to(), message.to_kind()), (Some("orders"), Some(Kind::Topic)));
        assert_eq!(message.content().unwrap().body, Body::Bytes([&[1; 9000][..], b"2"].concat().into()));
    }
}

#[test]
fn the_earlier_of_ttl_and_absolute_time_is_the_expiry() {
    let time = Value::Timestamp;
    for (ttl, absolute, expected) in [
        (Value::Uint(500), Value::Null, Some(1_000_500)),
        (Value::Null, time(1_000_200), Some(1_000_200)),
        (Value::Uint(500), time(1_000_200), Some(1_000_200)),
        (Value::Uint(100), time(1_000_200), Some(1_000_100)),
        (Value::Uint(0), time(0), None),
    ] {
        assert_eq!(
            received(&[header(ttl), properties(absolute)]).envelope.expires_at,
            expected.map(Timestamp)
        );
    }
}

#[test]
fn a_delivery_gets_a_header_with_the_remaining_time_and_the_delivery_count() {
    let mut message = received(&[header(Value::Uint(500))]);
    message.envelope.delivery_count = 3;
    for (now, ttl) in [(1_000_200, 300), (2_000_000, 1)] {
        let mut written = Vec::new();
        message.write_header(Timestamp(now), &mut written);
        assert_eq!(written, header(Value::Uint(ttl)));
    }
}

#[test]
fn malformed_structure_is_refused_but_a_body_is_not_looked_into() {
    let value = section(0x77, Value::Null);
    for payload in [
        b"plain text".to_vec(),
        [data(b"1"), properties(Value::Null)].concat(),
        [data(b"1"), value.clone()].concat(),
        [value.clone(), value].concat(),
        section(0x79, Value::Null),
        section(0x74, "no map".into()),
        section(0x75, "no binary".into()),
        data(b"cut short")[..8].to_vec(),
    ] {
        assert!(Message::from_payload(payload[..].into(), NOW).is_err(), "{payload:02x?}");
    }
    let not_utf8 = vec![0x00, 0x53, 0x77, 0xa1, 1, 0xff];
    assert!(received(&[not_utf8]).content().is_err());
}

#[test]
fn sections_may_be_described_by_name() {
    let mut body = Vec::new();
    Value::described(Value::symbol("amqp:amqp-value:*"), "hello".into()).encode(&mut body);
    assert_eq!(received(&[body]).content().unwrap().body, Body::Text("hello".into()));
}

#[test]
fn properties_are_added_or_replaced_and_other_sections_keep_their_bytes() {
    let map = |entries: &[(&str, i32)]| {
        section(0x74, Value::Map(entries.iter().map(|&(key, value)| (key.into(), value.into())).collect()))
    };
    // A wide encoding, which would shrink if the body were written again.
    let (before, body) = (properties(Value::Null), vec![0x00, 0x53, 0x75, 0xb0, 0, 0, 0, 1, 7]);
    let added =
        received(&[before.clone(), body.clone()]).with_properties(&[("a", 1.into()), ("b", 2.into())]);
    assert_eq!(added.sections, [before.clone(), map(&[("a", 1), ("b", 2)]), body.clone()].concat());
    let replaced = added.with_properties(&[("a", 3.into())]);
    assert_eq!(replaced.sections, [before, map(&[("b", 2), ("a", 3)]), body].concat());
}

#[test]
fn a_malformed_message_becomes_the_body_of_one_with_the_properties() {
    let message = Message { envelope: Envelope::persistent(), sections: "garbage".into() };
    let content = message.with_properties(&[("reason", "why".into())]).content().unwrap();
    assert_eq!(content.property("reason"), Some(&"why".into()));
    assert_eq!(content.body, Body::Bytes("garbage".into()));
}

#[test]
fn clearing_the_expiry_leaves_the_other_properties() {
    let message = received(&[header(Value::Uint(5)), properties(Value::Timestamp(7)), data(b"1")]);
    assert_eq!(
        message.without_expiry(),
        received(&[header(Value::Null), properties(Value::Null), data(b"1")])
    );
}

#[test]
fn whatever_is_let_in_can_be_dead_lettered() {
    let sections = rich_content(Body::Text("hello".into())).into_message(Envelope::persistent()).sections;
    let mut admitted = 0;
    for seed in 0..20_000 {
        let mut rng = fastrand::Rng::with_seed(seed);
        let mut payload = [&header(Value::Uint(5))[..], &sections].concat();
        for _ in 0..rng.u8(1..4) {
            let at = rng.usize(..payload.len());
            payload[at] = rng.u8(..);
        }
        let Ok(message) = Message::from_payload(payload.into(), NOW) else { continue };
        admitted += 1;
        let dead = message.without_expiry().with_properties(&[("reason", "why".into())]);
        assert_eq!(Message::from_payload(dead.sections[..].into(), NOW).unwrap().envelope.expires_at, None);
        if let Ok(content) = message.content() {
            assert_eq!(dead.content().unwrap().body, content.body, "seed {seed}");
        }
    }
    assert!(admitted > 1000, "only {admitted} were let in");
}

#[test]
fn message_ids_are_printed_in_their_usual_forms() {
    assert_eq!(MessageId::Uuid([0xab; 16]).to_string(), "abababab-abab-abab-abab-abababababab");
    assert_eq!(MessageId::Binary(vec![1, 0xff].into()).to_string(), "01ff");
}
