use apus_message::Body;
use apus_proto::client::message::Body as Typed;
use apus_proto::client::property_value::Kind as Scalar;
use apus_proto::client::{MapBody, PropertyValue, StreamBody};

use super::*;

fn hold_as(default: MessageType, sent: proto::Message) -> Result<Message, Status> {
    Mapper::new(default, Arc::new(|address| address)).hold(sent, &"orders@hq".parse().unwrap(), Timestamp(42))
}

fn hold(sent: proto::Message) -> Result<Message, Status> {
    hold_as(MessageType::Bytes, sent)
}

fn with_body(body: Typed) -> proto::Message {
    proto::Message { body: Some(body), ..Default::default() }
}

fn with_property(mut message: proto::Message, name: &str, kind: Scalar) -> proto::Message {
    message.properties.insert(name.into(), PropertyValue { kind: Some(kind) });
    message
}

#[test]
fn a_bare_text_becomes_a_proper_jms_text_message() {
    let held = hold(with_body(Typed::Text("tea".into()))).unwrap();
    let content = held.content().unwrap();
    assert_eq!(held.envelope, Envelope::persistent());
    assert!(content.properties.message_id.unwrap().to_string().starts_with("ID:"));
    assert_eq!(content.properties.creation_time, Some(Timestamp(42)));
    assert!(content.annotations.contains(&("x-opt-jms-msg-type".into(), Value::Byte(5))));
    assert_eq!(held.to_kind(), Some(Kind::Queue));
}

#[test]
fn every_body_and_property_type_passes_through_a_native_client_unchanged() {
    let nested = Value::List(vec![Value::Uuid([1; 16])]);
    for (body, is_typed) in [
        (Body::Value(Value::Map(vec![("k".into(), nested)])), true),
        (Body::Sequence(vec![true.into(), Value::Char('é')]), true),
        (Body::Value(Value::Map(vec![(1.into(), 1.into())])), false),
        (Body::Value(Value::Map(vec![("k".into(), 1.into()), ("k".into(), 2.into())])), false),
        (Body::Value(Value::Ulong(7)), false),
    ] {
        let original = Content { body, ..Content::default() }.with_property("when", Value::Timestamp(7));
        let received = to_client(&original.clone().into_message(Envelope::persistent()), true);
        assert_eq!(!matches!(received.body, Some(Typed::Amqp(_))), is_typed, "{original:?}");
        let resent = hold(received).unwrap().content().unwrap();
        assert_eq!(
            (resent.body, resent.application_properties),
            (original.body, original.application_properties)
        );
    }
}

#[test]
fn the_longest_map_and_stream_come_back_as_such() {
    let entries = (0..65_536).map(|number| (number.to_string(), PropertyValue::default())).collect();
    let items = vec![PropertyValue::default(); 65_536];
    for body in [Typed::Map(MapBody { entries }), Typed::Stream(StreamBody { items })] {
        assert!(to_client(&hold(with_body(body.clone())).unwrap(), false).body == Some(body));
    }
}

#[test]
fn a_message_that_cannot_be_decoded_is_handed_over_whole() {
    let held =
        Message { envelope: Envelope::persistent(), sections: vec![0, 0x53, 0x77, 0xa1, 1, 0xff].into() };
    assert_eq!(to_client(&held, false).body, Some(Typed::Amqp(held.sections)));
}

#[test]
fn an_untyped_body_goes_by_its_mark_and_else_by_the_default() {
    let (text, bytes) = (Body::Text("tea".into()), Body::Bytes("tea".into()));
    let untyped = || with_body(Typed::Untyped("tea".into()));
    let marked = |message, mark| with_property(message, "LBMMessageType", Scalar::Int(mark));
    let named = || with_body(Typed::Bytes("tea".into()));
    for (default, sent, expected) in [
        (MessageType::Bytes, untyped(), &bytes),
        (MessageType::Text, untyped(), &text),
        (MessageType::Text, named(), &bytes),
        (MessageType::Bytes, marked(untyped(), 0), &text),
        (MessageType::Bytes, marked(untyped(), 1), &bytes),
        (MessageType::Bytes, marked(named(), 0), &text),
        (MessageType::Bytes, proto::Message { delivery_count: 1, ..marked(named(), 0) }, &bytes),
    ] {
        assert_eq!(&hold_as(default, sent.clone()).unwrap().content().unwrap().body, expected, "{sent:?}");
    }
}

#[test]
fn a_header_set_as_a_property_goes_before_its_field() {
    let sent = proto::Message { priority: Some(1), ..Default::default() };
    let held = hold(with_property(sent, "JMSPriority", Scalar::String("8".into()))).unwrap();
    assert_eq!((held.envelope.priority, held.content().unwrap().application_properties), (8, Vec::new()));
}

#[test]
fn values_that_jms_has_no_place_for_are_refused() {
    let plain = proto::Message::default;
    let property = |name, kind| with_property(plain(), name, kind);
    let items = vec![PropertyValue::default(); 65_537];
    for (sent, named) in [
        (proto::Message { priority: Some(10), ..plain() }, "priority 10"),
        (proto::Message { delivery_mode: 3, ..plain() }, "delivery mode 3"),
        (proto::Message { reply_to: Some("a@".into()), ..plain() }, "reply_to"),
        (property("n", Scalar::Byte(128)), "property \"n\""),
        (property("c", Scalar::Char("ab".into())), "one character"),
        (property("JMSDeliveryMode", Scalar::Int(0)), "1 (non-persistent) or 2"),
        (property("JMSDeliveryMode", Scalar::Long(1 << 32 | 1)), "1 (non-persistent) or 2"),
        (property("JMSDeliveryMode", Scalar::String("PERSISTENT".into())), "1 (non-persistent) or 2"),
        (property("JMSPriority", Scalar::Int(-1)), "JMSPriority"),
        (property("JMSExpiration", Scalar::Double(1.0)), "JMSExpiration"),
        (property("JMSType", Scalar::Int(1)), "expected a string"),
        (
            with_property(
                with_body(Typed::Untyped(vec![b'a', 255].into())),
                "LBMMessageType",
                Scalar::Int(0),
            ),
            "byte 1",
        ),
        (with_body(Typed::Stream(StreamBody { items })), "65536 elements"),
        (with_body(Typed::Amqp(vec![1].into())), "not valid AMQP"),
    ] {
        let status = hold(sent).unwrap_err();
        assert_eq!(status.code(), tonic::Code::InvalidArgument);
        assert!(status.message().contains(named), "{status}");
    }
}
