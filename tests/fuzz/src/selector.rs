//! A selector, then the byte 0xff, then the sections of a message to evaluate it on.

use apus_message::{Content, Envelope, Message, MessageId, Properties, Selector, Value};
use bytes::Bytes;

/// UTF-8 never uses it.
const SEPARATOR: u8 = 0xff;

pub fn seeds() -> Vec<Vec<u8>> {
    let properties = Properties {
        message_id: Some(MessageId::Uuid([7; 16])),
        correlation_id: Some(MessageId::String("ID:AMQP_ULONG:1".into())),
        subject: Some("order".into()),
        group_id: Some("g".into()),
        group_sequence: Some(2),
        ..Properties::default()
    };
    let content = Content { properties, ..Content::default() }
        .with_property("i", i32::MIN)
        .with_property("l", i64::MAX)
        .with_property("d", 1.5)
        .with_property("f", Value::Float(1.1))
        .with_property("u", Value::Ulong(u64::MAX))
        .with_property("s", "tea_é%")
        .with_property("b", true);
    let sections = content.into_message(Envelope::persistent()).sections;
    [
        "JMSType = 'order' AND s IN ('it''s', 'tea') OR NOT (d * 1.2 > 5e-3)",
        "s NOT LIKE '%a!__!%%' ESCAPE '!' OR \"order-id\" IS NOT NULL",
        "-i / -1 + l % 0x11L - 021 NOT BETWEEN 0b101 AND 1_000 /* why */ AND b <> FALSE -- so\n",
        "f <= 1.1F AND u >= 7. AND Root.MQRFH2.usr.b = TRUE",
        "JMSMessageID LIKE 'ID:%' AND JMSCorrelationID <> JMSXGroupID OR JMSXUserID = JMSDeliveryMode",
        "JMSPriority + JMSXDeliveryCount + JMSXGroupSeq < JMSTimestamp - JMSExpiration OR JMSRedelivered",
    ]
    .map(|text| [text.as_bytes(), &[SEPARATOR], &sections].concat())
    .into()
}

pub fn check(input: &[u8]) -> bool {
    let mut parts = input.splitn(2, |&byte| byte == SEPARATOR);
    let text = String::from_utf8_lossy(parts.next().unwrap_or_default());
    let sections = Bytes::copy_from_slice(parts.next().unwrap_or_default());
    let message = Message { envelope: Envelope::persistent(), sections };
    let selector = match Selector::parse(&text) {
        Ok(Some(selector)) => selector,
        Ok(None) => return false,
        Err(error) => {
            assert!((1..=text.chars().count() + 1).contains(&error.position()), "{error}");
            let shown = error.to_string();
            assert!(shown.len() < 1000 && !shown.contains(char::is_control), "{shown:?}");
            return false;
        }
    };
    assert_eq!(selector.as_str(), text);
    let matches = selector.matches(&message);

    // `None` where the additions pass a limit.
    let within = |before: &str, after: &str| match Selector::parse(&format!("{before}({text}){after}")) {
        Ok(selector) => Some(selector.expect("it is not blank").matches(&message)),
        Err(error) if error.to_string().contains("expected at most") => None,
        Err(error) => panic!("valid alone, but not between {before:?} and {after:?}: {error}"),
    };
    for (before, after) in [("", ""), ("NOT NOT ", ""), ("FALSE OR ", " AND TRUE")] {
        assert_ne!(within(before, after), Some(!matches), "{before:?} and {after:?} change the result");
    }
    assert!(!(matches && within("NOT ", "") == Some(true)), "both it and its negation are true");
    true
}
