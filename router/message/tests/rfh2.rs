//! RFH2 headers and `sys$publish`. tests/e2e/test_rfh2.py checks the same against IBM's class.

use apus_message::{
    Body, ByteOrder, Content, Envelope, Message, MessageId, Payload, Rfh2, Rfh2Error, Selector, Value,
};

const TEXT: &str = "MQSTR   ";

/// A big-endian header with UTF-8 folders.
fn framed(format: &str, ccsid: i32, folders: &[&str], data: &[u8]) -> Vec<u8> {
    let pair = |folder: &&str| [&(folder.len() as i32).to_be_bytes(), folder.as_bytes()].concat();
    let pairs: Vec<u8> = folders.iter().flat_map(pair).collect();
    let before = [2, 36 + pairs.len() as i32, 273, ccsid].map(i32::to_be_bytes).concat();
    [b"RFH ", &before[..], format.as_bytes(), &[0; 4], &1208_i32.to_be_bytes(), &pairs, data].concat()
}

fn publish(topics: &str, user: &str) -> Message {
    let folders = [format!("<psc><Command>Publish</Command>{topics}</psc>"), format!("<usr>{user}</usr>")];
    bytes_message(framed(TEXT, 1208, &[&folders[0], &folders[1]], b"tea"))
}

fn bytes_message(body: Vec<u8>) -> Message {
    let content = Content { body: Body::Bytes(body.into()), ..Content::default() };
    content.with_property("own", 1).with_property("n", 1).into_message(Envelope::persistent())
}

fn sample() -> Rfh2 {
    let values = [
        Value::Null,
        " <a> & \"b\" ]]> \r\n\u{1}é ".into(),
        "".into(),
        true.into(),
        Value::Char(' '),
        Value::Byte(-8),
        Value::Short(16),
        32.into(),
        i64::MIN.into(),
        Value::Float(0.1),
        1e300.into(),
        f64::NEG_INFINITY.into(),
        Value::Binary(vec![0, 0xab].into()),
    ];
    Rfh2 {
        publish: vec!["sales.eu".into()],
        other_command: None,
        properties: values
            .into_iter()
            .enumerate()
            .map(|(index, value)| (format!("p{index}"), value))
            .collect(),
        jms_type: Some("order".into()),
        correlation_id: Some("c-1".into()),
        reply_to: Some("queue:replies@hq".parse().unwrap()),
        group_id: Some("g".into()),
        group_sequence: Some(3),
    }
}

#[test]
fn what_is_written_is_read_back_in_either_byte_order() {
    for order in [ByteOrder::Big, ByteOrder::Little] {
        for payload in [Payload::Text("café".into()), Payload::Bytes(b"\xff\0"), Payload::Bytes(b"")] {
            let written = sample().write(&payload, order).unwrap();
            let read = Rfh2::read(&written.result).unwrap();
            assert_eq!((read.result, read.problems, written.problems), ((sample(), payload), vec![], vec![]));
        }
    }
}

#[test]
fn values_without_a_form_are_named_and_left_out() {
    let unfit = [("a b", 1.into()), ("x><y", 1.into()), ("zero", "\0".into()), ("when", Value::Timestamp(1))];
    let properties = unfit.into_iter().chain([("kept", 1.into())]).map(|(name, value)| (name.into(), value));
    let header = Rfh2 { properties: properties.collect(), ..Rfh2::default() };
    let written = header.write(&Payload::Bytes(b""), ByteOrder::Big).unwrap();
    assert_eq!(written.problems.len(), 4);
    assert_eq!(Rfh2::read(&written.result).unwrap().result.0.properties, [("kept".into(), 1.into())]);
}

#[test]
fn folders_are_read_as_other_programs_write_them() {
    let user = "<usr content='properties'>\r\n <a dt=\"i4\"> 5 </a><g><h>&#x41;&amp;</h></g><e/><a>6</a>\
                <bad dt='i1'>300</bad></usr>\0\u{1}<";
    let body = framed(TEXT, 1208, &["<other><<", "    ", user], b"");
    let read = Rfh2::read(&body).unwrap();
    let expected = [("a", 5.into()), ("g.h", "A&".into()), ("e", "".into()), ("bad", Value::from("300"))];
    assert_eq!(read.result.0.properties, expected.map(|(name, value)| (name.to_string(), value)));
    assert_eq!(read.problems, [r#"the RFH2 value "bad" in `usr` is no "i1": "300""#]);
}

#[test]
fn text_is_converted_or_else_stays_bytes_with_its_character_set() {
    for (ccsid, data) in
        [(819, &b"\xe9"[..]), (1200, b"\0\xe9"), (1200, b"\xff\xfe\xe9\0"), (-2, b"\xc3\xa9")]
    {
        assert_eq!(Rfh2::read(&framed(TEXT, ccsid, &[], data)).unwrap().result.1, Payload::Text("é".into()));
    }
    for ccsid in [500, 1208] {
        let body = framed(TEXT, ccsid, &[], b"\xe9");
        let (header, payload) = Rfh2::read(&body).unwrap().result;
        assert_eq!(header.properties, [("JMS_IBM_Character_Set".into(), ccsid.into())]);
        assert_eq!(payload, Payload::Bytes(b"\xe9"));
    }
}

#[test]
fn malformed_and_huge_headers_are_refused() {
    let refusal =
        |format, folder: &str| Rfh2::read(&framed(format, 1208, &[folder], b"")).unwrap_err().to_string();
    assert_eq!(Rfh2::read(b"RFH is a text").unwrap_err(), Rfh2Error::Absent);
    assert!(refusal("MQHRF2  ", "").contains("none follows"));
    for folder in ["<usr><a>1</b></usr>", "<usr><a>1</a>", "<usr><a>&bomb;</a></usr>"] {
        assert!(refusal(TEXT, folder).contains("not well-formed"), "{folder}");
    }
    assert!(refusal(TEXT, &format!("<usr>{}", "<a>".repeat(100_000))).contains("255 bytes in a name"));
    assert!(refusal(TEXT, &format!("<usr>{}</usr>", "<a/>".repeat(8193))).contains("8192 values"));
    assert!(refusal(TEXT, &" ".repeat(1 << 20)).contains("1048576 bytes"));
}

#[test]
fn garbage_never_panics() {
    let mut chance = fastrand::Rng::with_seed(7);
    let (mut read, mut refused) = (0, 0);
    let samples = [ByteOrder::Big, ByteOrder::Little].map(|order| {
        let last = sample().write(&Payload::Text("tea".into()), order).unwrap().result;
        framed("MQHRF2  ", 1208, &["<usr><g><h>&#65;<![CDATA[x]]></h></g></usr>"], &last)
    });
    for _ in 0..5000 {
        let mut body = samples[chance.usize(..2)].clone();
        for _ in 0..chance.usize(1..4) {
            let reach = if chance.bool() { body.len() } else { body.len().min(130) };
            let at = chance.usize(..reach);
            match chance.u8(..8) {
                0 => body.truncate(at + 1),
                1..=3 => body[at] = chance.u8(..),
                _ => body[at] = chance.choice(*b"<>/&;#'=!?\0\xff\xb0").unwrap(),
            }
        }
        *if Rfh2::read(&body).is_ok() { &mut read } else { &mut refused } += 1;
        let _ = bytes_message(body).publication();
    }
    assert!(read > 500 && refused > 500, "{read} read, {refused} refused");
}

#[test]
fn a_topic_property_changes_the_destination_and_nothing_else() {
    let mut content =
        publish("<Topic>other</Topic>", "").content().unwrap().with_property("topic", "sales.eu");
    for (to, subject) in [(None, None), (Some("sys$publish".into()), Some("order".into()))] {
        (content.properties.to, content.properties.subject) = (to, subject);
        let (topic, published) = content.clone().into_message(Envelope::persistent()).publication().unwrap();
        assert_eq!(topic.as_str(), "sales.eu");
        content.properties.to = Some("sales.eu".into());
        content.annotations.retain(|(name, _)| name != "x-opt-jms-dest");
        content.annotations.push(("x-opt-jms-dest".into(), Value::Byte(1)));
        assert_eq!(published.content().unwrap(), content);
    }
}

#[test]
fn a_publish_command_gives_the_topic_the_properties_and_the_body() {
    let body = sample().write(&Payload::Text("tea".into()), ByteOrder::Little).unwrap().result;
    let (topic, published) = bytes_message(body).publication().unwrap();
    let content = published.content().unwrap();
    assert_eq!((topic.as_str(), &content.body), ("sales.eu", &Body::Text("tea".into())));
    assert_eq!(content.application_properties[2..], sample().properties);
    assert_eq!(content.properties.correlation_id, Some(MessageId::String("c-1".into())));
    assert_eq!(content.properties.reply_to.unwrap(), "replies@hq");
    assert!(content.annotations.contains(&("x-opt-jms-msg-type".into(), Value::Byte(5))));
}

#[test]
fn selectors_take_ibm_s_names_for_properties() {
    let twice = "<Topic>a/b</Topic><Topic>a/b</Topic>";
    let (_, published) = publish(twice, "<n dt='i4'>7</n><g><not>x</not></g>").publication().unwrap();
    let matches = |text| Selector::parse(text).unwrap().unwrap().matches(&published);
    assert!(matches("Root.MQRFH2.usr.n = 7 AND n = 7 AND own = 1 AND Root.MQRFH2.usr.g.not = 'x'"));
    assert!(matches("Root.MQRFH2.usr.JMSPriority IS NULL") && !matches("Root.MQRFH2.usr.n = 1"));
    assert!(Selector::parse("Root.MQRFH2.jms.Pri = 4").is_err());
}

#[test]
fn a_publication_that_is_unclear_is_refused() {
    let subscribe = framed(TEXT, 1208, &["<psc><Command>RegSub</Command><Topic>a</Topic></psc>"], b"");
    for (message, phrase) in [
        (bytes_message(b"tea".into()), "needs a string property `topic`"),
        (publish("", ""), "and its Topic"),
        (publish("<Topic>a</Topic><Topic>b</Topic>", ""), "2 topics"),
        (publish("<Topic>a@b</Topic>", ""), "may not hold '@'"),
        (publish("<Topic>a</Topic>", "<n dt='i4'>x</n>"), r#""n" in `usr` is no "i4""#),
        (bytes_message(subscribe), "not \"RegSub\""),
    ] {
        let refusal = message.publication().unwrap_err().to_string();
        assert!(refusal.contains(phrase), "{refusal}");
    }
}
