use apus_message::{Body, Content, Envelope, Message, MessageId, Properties, Timestamp, Value};

use super::secrets::Secrets;
use super::{incoming, outgoing};
use crate::{DriverSettings, ForeignBridge};

/// The connector's two forms of a message have the same fields, so this leaves out only the provider.
fn there_and_back(content: Content) -> Result<Content, String> {
    let Value::Binary(encoded) = outgoing::encode(&content.into_message(Envelope::persistent()))? else {
        panic!("a message travels as binary data");
    };
    Ok(incoming::decode(&encoded)?.content().unwrap())
}

#[test]
fn ids_of_every_type_and_the_timestamp_come_back() {
    let string = |text: &str| MessageId::String(text.into());
    for id in [
        MessageId::Ulong(7),
        MessageId::Uuid([0xab; 16]),
        MessageId::Binary(vec![0, 0xfe].into()),
        string("order-17"),
        string("ID:17"),
        string("ID:AMQP_ULONG:7"),
        string("ID:AMQP_BINARY:0é"),
    ] {
        let properties = Properties {
            message_id: Some(id.clone()),
            correlation_id: Some(id),
            creation_time: Some(Timestamp(1234)),
            ..Properties::default()
        };
        let back = there_and_back(Content { properties: properties.clone(), ..Content::default() }).unwrap();
        assert_eq!(back.properties, properties);
        assert_eq!(back.application_properties, []);
    }
}

#[test]
fn a_type_that_java_lacks_is_widened_or_refused() {
    let property = |value| there_and_back(Content::default().with_property("p", value));
    for (value, widened) in [
        (Value::Ubyte(255), Value::Short(255)),
        (Value::Uint(u32::MAX), Value::Long(u32::MAX.into())),
        (Value::Timestamp(5), Value::Long(5)),
        (Value::symbol("s"), "s".into()),
        (Value::Char('é'), "é".into()),
    ] {
        assert_eq!(property(value).unwrap().property("p"), Some(&widened));
    }
    for value in [Value::Ulong(u64::MAX), Value::Decimal32([0; 4])] {
        assert!(property(value).unwrap_err().starts_with("its property `p` holds"));
    }
}

#[test]
fn data_from_a_client_without_jms_is_text_if_its_content_type_says_so() {
    for (media_type, data, expected) in [
        ("application/json; charset=utf-8", &b"{}"[..], Body::Text("{}".into())),
        ("text/plain", b"\xff", Body::Bytes(vec![0xff].into())),
        ("image/png", b"{}", Body::Bytes("{}".into())),
    ] {
        let content = Content {
            annotations: vec![(super::TYPE_ANNOTATION.into(), Value::Null)],
            properties: Properties { content_type: Some(media_type.into()), ..Properties::default() },
            body: Body::Bytes(data.into()),
            ..Content::default()
        };
        assert_eq!(there_and_back(content).unwrap().body, expected);
    }
}

#[test]
fn a_malformed_message_is_refused() {
    let message = Message { envelope: Envelope::persistent(), sections: vec![0, 0x53].into() };
    assert!(outgoing::encode(&message).is_err());
}

#[test]
fn passwords_are_hidden_wherever_the_settings_hold_them() {
    let keys: ForeignBridge = serde_json::from_value(serde_json::json!({
        "driver": "jms", "connection-factory-name": "f", "destination-name": "d", "jms-mode": "ptp",
        "user-name": "ann", "password": "first",
        "jndi-url": "failover:(tcp://ann:second@h:1)?jms.password=third&jms.userName=ann",
        "jndi-properties": { "java.naming.security.credentials": "first-fourth", "queue.d": "orders" },
    }))
    .unwrap();
    let Ok(DriverSettings::Jms(settings)) = keys.driver_settings() else { panic!("the settings are valid") };
    assert_eq!(
        Secrets::of(&settings).hide("ann first second third first-fourth\norders"),
        "ann (hidden) (hidden) (hidden) (hidden) orders"
    );
}
