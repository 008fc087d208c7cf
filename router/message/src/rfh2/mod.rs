//! IBM MQ's RFH2: a binary header with XML-like folders, at the front of a message's body.
//!
//! A queue manager gives the header's byte order in the message descriptor. There is none here, so the
//! order is inferred from the version field.

mod charset;
mod folder;
mod frame;
mod typed;

use std::borrow::Cow;
use std::collections::HashSet;

use self::folder::{Element, FolderWriter};
pub use self::frame::ByteOrder;
use crate::{Address, Kind, Value};

const PUBLISH: &str = "Publish";
const MAX_ELEMENTS: usize = 8192;
/// IBM's JMS client has a property of this name, for the same purpose.
const CHARACTER_SET: &str = "JMS_IBM_Character_Set";

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Rfh2Error {
    #[error("the body does not begin with an RFH2 header")]
    Absent,
    #[error("the RFH2 header is malformed: {0}")]
    Malformed(String),
    #[error("the RFH2 header has more than {limit} {what}")]
    TooLarge { limit: usize, what: &'static str },
    #[error("the RFH2 header's NameValueCCSID is {0}; it must be 1208 (UTF-8), or 1200, 13488 or 17584")]
    FolderCharset(i32),
}

/// What follows the header.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Payload<'a> {
    Text(Cow<'a, str>),
    Bytes(&'a [u8]),
}

/// The folders `psc`, `usr`, `mcd` and `jms`.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Rfh2 {
    /// The topics of a Publish command, with dots where IBM has slashes.
    pub publish: Vec<String>,
    /// A command other than Publish. It is read, and never written.
    pub other_command: Option<String>,
    pub properties: Vec<(String, Value)>,
    pub jms_type: Option<String>,
    pub correlation_id: Option<String>,
    pub reply_to: Option<Address>,
    pub group_id: Option<String>,
    pub group_sequence: Option<u32>,
}

/// A result, and a sentence for each value that could not be converted.
#[derive(Clone, Debug, PartialEq)]
pub struct Converted<T> {
    pub result: T,
    pub problems: Vec<String>,
}

impl Rfh2 {
    pub fn begins(body: &[u8]) -> bool {
        frame::byte_order(body).is_some()
    }

    /// Reads a chain of headers. Of two values with one name the first counts, and a property whose text
    /// does not fit its type stays a string.
    pub fn read(body: &[u8]) -> Result<Converted<(Self, Payload<'_>)>, Rfh2Error> {
        let chain = frame::read(body)?;
        let (mut header, mut problems) = (Self::default(), Vec::new());
        let (mut seen, mut elements) = (HashSet::new(), Vec::new());
        for text in &chain.folders {
            folder::read(text, &mut elements)?;
        }
        for element in &elements {
            let is_topic = (element.folder, element.name.as_str()) == ("psc", "Topic");
            if seen.insert((element.folder, &element.name, is_topic.then_some(&element.text))) {
                header.take(element).unwrap_or_else(|problem| problems.push(problem));
            }
        }
        if header.other_command.as_deref() == Some(PUBLISH) {
            header.other_command = None;
        } else {
            header.publish.clear();
        }
        let text = chain.text.map(|(ccsid, order)| charset::decode(chain.data, ccsid, order).ok_or(ccsid));
        if let Some(Err(ccsid)) = text {
            header.properties.retain(|(name, _)| name != CHARACTER_SET);
            header.properties.push((CHARACTER_SET.into(), Value::Int(ccsid)));
        }
        let payload = text.and_then(Result::ok).map_or(Payload::Bytes(chain.data), Payload::Text);
        Ok(Converted { result: (header, payload), problems })
    }

    fn take(&mut self, element: &Element) -> Result<(), String> {
        let Element { folder, name, text, .. } = element;
        let unfit = |kind: &str| {
            format!("the RFH2 value {:?} in `{folder}` is no {kind}: {:?}", shortened(name), shortened(text))
        };
        match (*folder, name.as_str()) {
            ("usr", _) => {
                let value = typed::read(element);
                self.properties.push((name.clone(), value.clone().unwrap_or_else(|| text.as_str().into())));
                let kind = shortened(element.data_type.as_deref().unwrap_or_default());
                value.ok_or_else(|| unfit(&format!("{kind:?}")))?;
            }
            _ if element.is_nil => {}
            ("psc", "Command") => self.other_command = Some(shortened(text.trim()).into()),
            ("psc", "Topic") => self.publish.push(text.trim().replace('/', ".")),
            ("mcd", "Type") => self.jms_type = Some(text.clone()),
            ("jms", "Cid") => self.correlation_id = Some(text.clone()),
            ("jms", "Rto") => {
                self.reply_to = Some(read_uri(text.trim()).ok_or_else(|| unfit("destination"))?)
            }
            ("jms", "Gid") => self.group_id = Some(text.clone()),
            ("jms", "Seq") => self.group_sequence = Some(text.trim().parse().map_err(|_| unfit("number"))?),
            _ => {}
        }
        Ok(())
    }

    /// The header in UTF-8, and the payload. Values that it has no form for are left out.
    pub fn write(&self, payload: &Payload<'_>, order: ByteOrder) -> Result<Converted<Vec<u8>>, Rfh2Error> {
        if self.properties.len() + self.publish.len() > MAX_ELEMENTS {
            return Err(Rfh2Error::TooLarge { limit: MAX_ELEMENTS, what: "values" });
        }
        let (domain, data) = match payload {
            Payload::Text(text) => ("jms_text", text.as_bytes()),
            Payload::Bytes(bytes) => ("jms_bytes", *bytes),
        };
        let mut out = FolderWriter::default();
        let command = self.publish.first().map(|_| ("Command", Some(PUBLISH.into())));
        let topics = self.publish.iter().map(|topic| ("Topic", Some(topic.replace('.', "/"))));
        out.texts("psc", command.into_iter().chain(topics));
        out.texts("mcd", [("Msd", Some(domain.into())), ("Type", self.jms_type.clone())]);
        out.texts(
            "jms",
            [
                ("Rto", self.reply_to.as_ref().map(write_uri)),
                ("Cid", self.correlation_id.clone()),
                ("Gid", self.group_id.clone()),
                ("Seq", self.group_sequence.map(|number| number.to_string())),
            ],
        );
        out.values("usr", self.properties.iter().map(|(name, value)| (name.as_str(), value.clone())));
        let result = frame::write(&out.folders, matches!(payload, Payload::Text(_)), data, order)?;
        Ok(Converted { result, problems: out.problems })
    }
}

/// `queue://MANAGER/NAME?options` or `topic://a/b?options`. A queue manager stands for a router.
fn read_uri(uri: &str) -> Option<Address> {
    let uri = uri.split('?').next()?;
    let address = match uri.split_once("://")? {
        ("topic", topic) => format!("topic:{}", topic.replace('/', ".")),
        ("queue", path) => match path.split_once('/')? {
            ("", queue) => format!("queue:{queue}"),
            (manager, queue) => format!("queue:{queue}@{manager}"),
        },
        _ => return None,
    };
    address.parse().ok()
}

fn write_uri(address: &Address) -> String {
    match address.kind {
        Some(Kind::Topic) => format!("topic://{}", address.name.replace('.', "/")),
        _ => format!("queue://{}/{}", address.router.as_ref().map_or("", |name| name.as_str()), address.name),
    }
}

fn shortened(text: &str) -> &str {
    &text[..text.floor_char_boundary(64)]
}
