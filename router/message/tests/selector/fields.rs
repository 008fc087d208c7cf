//! Header fields and JMSX properties, as a Qpid JMS consumer sees them.

use apus_message::{Content, Envelope, Message, MessageId, Properties, Timestamp};

use crate::{assert_all, selector};

fn with(properties: Properties, envelope: Envelope) -> Message {
    Content { properties, ..Content::default() }.into_message(envelope)
}

#[test]
fn fields_that_are_not_set_have_their_defaults() {
    assert_all(
        Some(true),
        &with(Properties::default(), Envelope::non_persistent()),
        &[
            "JMSDeliveryMode = 'NON_PERSISTENT'",
            "JMSPriority = 4",
            "JMSTimestamp = 0",
            "JMSExpiration = 0",
            "NOT JMSRedelivered",
            "JMSXDeliveryCount = 1",
            "JMSMessageID IS NULL",
            "JMSCorrelationID IS NULL",
            "JMSType IS NULL",
            "JMSXGroupID IS NULL",
            "JMSXGroupSeq IS NULL",
            "JMSXUserID IS NULL",
        ],
    );
}

#[test]
fn fields_come_from_the_envelope_and_the_properties() {
    let properties = Properties {
        user_id: Some("ann".into()),
        subject: Some("car".into()),
        creation_time: Some(Timestamp(1_700_000_000_000)),
        group_id: Some("eu".into()),
        group_sequence: Some(u32::MAX),
        ..Properties::default()
    };
    let expires_at = Some(Timestamp(1_700_000_060_000));
    let envelope = Envelope { priority: 200, delivery_count: 2, expires_at, ..Envelope::persistent() };
    assert_all(
        Some(true),
        &with(properties, envelope),
        &[
            "JMSDeliveryMode = 'PERSISTENT'",
            "JMSPriority = 9",
            "JMSTimestamp = 1700000000000",
            "JMSExpiration - JMSTimestamp = 60000",
            "JMSRedelivered",
            "JMSXDeliveryCount = 3",
            "JMSType = 'car'",
            "JMSXGroupID = 'eu'",
            "JMSXGroupSeq = -1",
            "JMSXUserID = 'ann'",
            "jmstype IS NULL",
        ],
    );
}

#[test]
fn a_time_to_live_alone_gives_an_expiration() {
    let mut message = with(Properties::default(), Envelope::persistent());
    message.envelope.expires_at = Some(Timestamp(9));
    assert!(selector("JMSExpiration = 9").matches(&message));
}

#[test]
fn ids_are_spelled_as_by_qpid_jms() {
    let text = |id: &str| MessageId::String(id.into());
    for (id, as_message_id, as_correlation_id) in [
        (text("ID:host-1:1"), "ID:host-1:1", None),
        (text("order-17"), "ID:AMQP_NO_PREFIX:order-17", Some("order-17")),
        (text("ID:AMQP_ULONG:7"), "ID:AMQP_STRING:ID:AMQP_ULONG:7", None),
        (text("ID:AMQP_OTHER:7"), "ID:AMQP_OTHER:7", None),
        (MessageId::Ulong(u64::MAX), "ID:AMQP_ULONG:18446744073709551615", None),
        (MessageId::Uuid([0xab; 16]), "ID:AMQP_UUID:abababab-abab-abab-abab-abababababab", None),
        (MessageId::Binary(vec![0x0a, 0xff].into()), "ID:AMQP_BINARY:0AFF", None),
    ] {
        let as_correlation_id = as_correlation_id.unwrap_or(as_message_id);
        let sent = Properties { message_id: Some(id.clone()), ..Properties::default() };
        let reply = Properties { correlation_id: Some(id), ..Properties::default() };
        let [sent, reply] = [sent, reply].map(|properties| with(properties, Envelope::persistent()));
        assert_all(Some(true), &sent, &[&format!("JMSMessageID = '{as_message_id}'")]);
        assert_all(Some(true), &reply, &[&format!("JMSCorrelationID = '{as_correlation_id}'")]);
    }
}

#[test]
fn a_malformed_body_is_not_looked_at() {
    let mut message = crate::message(&[("size", 3.into())]);
    message.sections.truncate(message.sections.len() - 1);
    assert!(message.content().is_err());
    assert!(selector("size = 3 AND absent IS NULL").matches(&message));
}

#[test]
fn damaged_messages_never_panic() {
    let id = Some(MessageId::Uuid([1; 16]));
    let properties = Properties { message_id: id, group_sequence: Some(7), ..Properties::default() };
    let whole =
        with(properties, Envelope::persistent()).with_properties(&[("a", 1.5.into()), ("b", "x".into())]);
    let all = selector("JMSMessageID LIKE 'ID:%' AND JMSXGroupSeq = 7 AND a > 1 AND b = 'x'");
    let mut matches = 0;
    for place in 0..whole.sections.len() {
        for byte in 0..=u8::MAX {
            let mut sections = whole.sections.to_vec();
            sections[place] = byte;
            let damaged = Message { sections: sections.into(), ..whole.clone() };
            assert!(damaged.handling().message_id.is_none_or(|id| !id.is_empty()));
            matches += usize::from(all.matches(&damaged));
        }
    }
    assert!((whole.sections.len()..whole.sections.len() * 256).contains(&matches));
}
