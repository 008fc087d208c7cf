//! A message body that may begin with RFH2 headers.

use apus_message::{Body, ByteOrder, Content, Envelope, Payload, Rfh2, Rfh2Error, Value};
use bytes::Bytes;

const UTF_8: i32 = 1208;
const UTF_16: i32 = 1200;

pub fn seeds() -> Vec<Vec<u8>> {
    let folders = [
        "<psc><Command>Publish</Command><Topic>sales/eu</Topic></psc>",
        "<jms><Rto>queue://hq/replies?a=1</Rto><Cid>c</Cid><Gid>g</Gid><Seq>2</Seq></jms>",
        "<mcd><Type>order</Type></mcd>",
        "<usr><a dt='i4'>7</a><b dt=\"r8\">-1e3</b><c xsi:nil='true'/><g><h>&lt;&#xe9;<![CDATA[x]]></h></g>\
         <!-- c --><d dt='bin.hex'>0aF1</d><e dt='boolean'>1</e><f dt='char'>x</f></usr>",
    ];
    let narrow = folders.map(|folder| folder.as_bytes().to_vec());
    let wide = folders.map(|folder| folder.encode_utf16().flat_map(u16::to_be_bytes).collect());
    let topic = b"<jms><Rto>topic://a/b</Rto></jms><usr><n dt='i8'>1</n><r dt='r4'>NaN</r></usr>".to_vec();
    let written = Rfh2 { publish: vec!["a.b".into()], ..Rfh2::default() };
    vec![
        [header(b"MQSTR   ", UTF_8, &narrow), b"tea".into()].concat(),
        [header(b"MQSTR   ", UTF_16, &wide), b"\xff\xfet\0".into()].concat(),
        [header(b"MQHRF2  ", UTF_8, &narrow[..1]), header(b"        ", UTF_8, &[topic]), vec![0xff]].concat(),
        written.write(&Payload::Bytes(b"tea"), ByteOrder::Little).expect("a small header").result,
    ]
}

fn header(format: &[u8; 8], ccsid: i32, folders: &[Vec<u8>]) -> Vec<u8> {
    let framed = folders.iter().map(|folder| [&(folder.len() as i32).to_be_bytes(), &folder[..]].concat());
    let folders = framed.collect::<Vec<_>>().concat();
    let before = [2, 36 + folders.len() as i32, 273, ccsid].map(i32::to_be_bytes).concat();
    [b"RFH ", &before[..], format, &[0; 4], &ccsid.to_be_bytes(), &folders].concat()
}

pub fn check(body: &[u8]) -> bool {
    check_publication(body);
    let read = match Rfh2::read(body) {
        Ok(read) => read,
        Err(error) => {
            assert_eq!(error == Rfh2Error::Absent, !Rfh2::begins(body));
            assert_fit_for_a_log(&error.to_string());
            return false;
        }
    };
    read.problems.iter().for_each(|problem| assert_fit_for_a_log(problem));
    let (header, payload) = read.result;
    assert!(header.properties.len() <= body.len() / 4);
    for order in [ByteOrder::Big, ByteOrder::Little] {
        check_round_trip(&Rfh2 { other_command: None, ..header.clone() }, &payload, order);
    }
    true
}

/// What is written can be read, and is the same unless the writer has said what it left out.
fn check_round_trip(header: &Rfh2, payload: &Payload<'_>, order: ByteOrder) {
    let Ok(written) = header.write(payload, order) else { return };
    written.problems.iter().for_each(|problem| assert_fit_for_a_log(problem));
    let again = Rfh2::read(&written.result).expect("what was written can be read");
    assert_eq!(&again.result.1, payload);
    if written.problems.is_empty() {
        assert_eq!(again.problems, [""; 0]);
        assert_eq!(comparable(&again.result.0), comparable(header));
    }
}

/// As text, since NaN equals nothing. Of `a/b` and `a.b`, which are one topic, only one is read back.
fn comparable(header: &Rfh2) -> String {
    let mut header = header.clone();
    header.publish.sort();
    header.publish.dedup();
    format!("{header:?}")
}

fn check_publication(body: &[u8]) {
    let content = Content { body: Body::Bytes(Bytes::copy_from_slice(body)), ..Content::default() };
    match content.into_message(Envelope::persistent()).publication() {
        Ok((topic, published)) => {
            let content = published.content().expect("a publication is well-formed");
            assert_eq!(content.properties.to.as_deref(), Some(topic.as_str()));
            assert!(content.annotations.contains(&("x-opt-jms-dest".into(), Value::Byte(1))));
        }
        Err(error) => assert_fit_for_a_log(&error.to_string()),
    }
}

fn assert_fit_for_a_log(text: &str) {
    assert!(text.len() < 2000 && !text.contains(char::is_control), "{text:?}");
}
