//! The id, group and delivery time that queues read from every message.

use apus_message::{Content, Envelope, Handling, Message, MessageId, Properties, Timestamp, Value};

fn message(id: Option<MessageId>, group: Option<&str>, delivery_time: Option<Value>) -> Message {
    let mut annotations = vec![("x-opt-jms-dest".into(), Value::Byte(0))];
    annotations.extend(delivery_time.map(|time| ("x-opt-delivery-time".into(), time)));
    let properties = Properties { message_id: id, group_id: group.map(Into::into), ..Properties::default() };
    Content { annotations, properties, ..Content::default() }.into_message(Envelope::persistent())
}

#[test]
fn only_ids_that_can_tell_a_duplicate_are_given() {
    for (id, expected) in [
        (Some(MessageId::String("ID:1".into())), Some(&b"ID:1"[..])),
        (Some(MessageId::Uuid([7; 16])), Some(&[7; 16])),
        (Some(MessageId::Binary(vec![0x98; 300].into())), Some(&[0x98; 300])),
        (Some(MessageId::Ulong(u64::MAX)), None),
        (Some(MessageId::String(String::new())), None),
        (Some(MessageId::Binary(Vec::new().into())), None),
        (None, None),
    ] {
        let expected = Handling { message_id: expected, group: Some("eu"), deliver_at: None };
        assert_eq!(message(id, Some("eu"), None).handling(), expected);
    }
}

#[test]
fn an_empty_group_is_none() {
    assert_eq!(message(None, Some(""), None).handling(), Handling::default());
}

#[test]
fn the_delivery_time_is_a_long_or_a_timestamp() {
    for (time, expected) in [
        (Value::Long(5_000), Some(Timestamp(5_000))),
        (Value::Timestamp(5_000), Some(Timestamp(5_000))),
        (Value::Long(0), None),
        ("soon".into(), None),
    ] {
        assert_eq!(message(None, None, Some(time)).handling().deliver_at, expected);
    }
}

#[test]
fn what_is_cut_off_counts_as_absent() {
    let whole = message(Some(MessageId::Uuid([7; 16])), Some("eu"), Some(Value::Long(5_000)));
    let timed = Handling { deliver_at: Some(Timestamp(5_000)), ..Handling::default() };
    let cuts: Vec<_> = (0..=whole.sections.len())
        .map(|length| Message { sections: whole.sections.slice(..length), ..whole.clone() })
        .collect();
    let mut seen: Vec<_> = cuts.iter().map(Message::handling).collect();
    seen.dedup();
    assert_eq!(seen, [Handling::default(), timed, whole.handling()]);
}
