//! The XML tree. It remembers what has been asked of it, so that nothing can be overlooked.

use std::cell::Cell;
use std::fmt;

use quick_xml::events::{BytesStart, Event};
use quick_xml::{Reader, XmlVersion};

use crate::commands::import::draft::Draft;
use crate::commands::import::input::{Input, Place};

const MAX_DEPTH: usize = 64;
const MAX_ATTRIBUTES: usize = 256;

struct Attribute {
    key: String,
    value: String,
    taken: Cell<bool>,
}

pub struct Element {
    pub tag: String,
    pub place: Place,
    pub children: Vec<Element>,
    attributes: Vec<Attribute>,
    taken: Cell<bool>,
}

/// The library's own messages are not passed on, as they can quote a part of a password.
pub fn parse(input: &Input) -> Result<Element, String> {
    let text = input.text.as_bytes();
    let newlines = |bytes: &[u8]| bytes.iter().filter(|&&byte| byte == b'\n').count();
    let mut reader = Reader::from_str(&input.text);
    let (mut open, mut root) = (Vec::<Element>::new(), None);
    let (mut line, mut counted) = (1, 0);
    loop {
        let position = (reader.buffer_position() as usize).clamp(counted, text.len());
        line += newlines(&text[counted..position]);
        counted = position;
        let place = input.place.at(line);
        let closed = match reader.read_event() {
            Ok(Event::Start(_)) if open.len() == MAX_DEPTH => {
                return Err(format!("{place}: elements are nested deeper than {MAX_DEPTH}"));
            }
            Ok(Event::Start(start)) => {
                open.push(Element::new(&start, place)?);
                continue;
            }
            Ok(Event::Empty(start)) => Some(Element::new(&start, place)?),
            Ok(Event::End(_)) => open.pop(),
            Ok(Event::Eof) => break,
            Ok(_) => continue,
            Err(_) => return Err(format!("{place}: this is not well-formed XML; check its tags and quotes")),
        };
        match (open.last_mut(), closed) {
            (Some(parent), closed) => parent.children.extend(closed),
            (None, Some(second)) if root.is_some() => {
                return Err(format!(
                    "{}: a second root element begins here; import one router",
                    second.place
                ));
            }
            (None, closed) => root = closed,
        }
    }
    match open.last() {
        Some(unclosed) => {
            Err(format!("{}: {unclosed} is never closed; is the file complete?", unclosed.place))
        }
        None => root.ok_or_else(|| format!("{}: it holds no XML; give a routerconfig.xml", input.place)),
    }
}

impl Element {
    fn new(start: &BytesStart<'_>, place: Place) -> Result<Self, String> {
        let malformed = || {
            format!(
                "{place}: an attribute is repeated or malformed; write key=\"value\", with `&amp;` for `&`"
            )
        };
        let mut attributes = Vec::new();
        for attribute in start.attributes() {
            let attribute = attribute.map_err(|_| malformed())?;
            let value = attribute.normalized_value(XmlVersion::Implicit1_0).map_err(|_| malformed())?;
            let key = attribute.key.0;
            if key == "_op" {
                return Err(format!(
                    "{place}: `_op` marks an overlay; import the routerconfig.xml that results"
                ));
            }
            if attributes.len() == MAX_ATTRIBUTES {
                return Err(format!("{place}: an element has more than {MAX_ATTRIBUTES} attributes"));
            }
            let taken = Cell::new(key == "name" || key.starts_with("xmlns"));
            attributes.push(Attribute { key: key.into(), value: value.into(), taken });
        }
        Ok(Self { tag: start.name().0.into(), place, children: Vec::new(), attributes, taken: false.into() })
    }

    pub fn taken(&self) -> &Self {
        self.taken.set(true);
        self
    }

    /// Takes all that is in it, once a note has covered the whole.
    pub fn take_all(&self) {
        self.taken().attributes.iter().for_each(|attribute| attribute.taken.set(true));
        self.children.iter().for_each(Self::take_all);
    }

    /// Leaves the whole out, if `checked` gives a reason.
    pub fn accept<T>(&self, checked: Result<T, impl fmt::Display>, draft: &mut Draft) -> Option<T> {
        checked.map_err(|reason| self.leave_out(reason, draft)).ok()
    }

    pub fn leave_out(&self, reason: impl fmt::Display, draft: &mut Draft) {
        draft.leave_out(&self.place, self, reason);
        self.take_all();
    }

    pub fn ignore(&self, keys: &[&str]) {
        keys.iter().for_each(|key| _ = self.verbatim(key));
    }

    /// Takes an attribute only if it has the value that Apus goes by anyway.
    pub fn ignore_if(&self, key: &str, value: &str) {
        let mut attributes = self.attributes.iter();
        if attributes.any(|attribute| attribute.key == key && attribute.value.trim() == value) {
            self.ignore(&[key]);
        }
    }

    /// The children of the child `list`.
    pub fn items(&self, list: &str) -> Vec<&Element> {
        let lists = self.children.iter().filter(|child| child.tag == list);
        lists.flat_map(|list| &list.taken().children).map(Self::taken).collect()
    }

    pub fn name(&self) -> &str {
        self.text("name").unwrap_or_default()
    }

    pub fn verbatim(&self, key: &str) -> Option<&str> {
        let attribute = self.attributes.iter().find(|attribute| attribute.key == key)?;
        attribute.taken.set(true);
        Some(attribute.value.as_str()).filter(|value| !value.is_empty())
    }

    pub fn text(&self, key: &str) -> Option<&str> {
        self.verbatim(key).map(str::trim).filter(|value| !value.is_empty())
    }

    /// As in SwiftMQ, whatever is not `true` is false.
    pub fn flag(&self, key: &str, default: bool, draft: &mut Draft) -> bool {
        self.text(key).map_or(default, |text| {
            text.to_ascii_lowercase().parse().unwrap_or_else(|_| {
                draft.note(
                    &self.place,
                    format!("`{key}` of {self} is neither true nor false, so it is false"),
                );
                false
            })
        })
    }

    pub fn number(&self, key: &str, draft: &mut Draft) -> Option<i64> {
        let number = self.text(key)?.parse().map_err(|_| "it is no whole number");
        draft.accept(&self.place, format_args!("`{key}` of {self}"), number)
    }

    /// `None` also for SwiftMQ's -1, which means no limit.
    pub fn limit(&self, key: &str, draft: &mut Draft) -> Option<u64> {
        let limit = self.number(key, draft)?;
        if limit == 0 {
            draft.leave_out(&self.place, format!("`{key}` of {self}"), "Apus has no limit of 0");
        }
        u64::try_from(limit).ok().filter(|&limit| limit > 0)
    }

    pub fn is_taken(&self) -> bool {
        self.taken.get()
    }

    pub fn untaken_attributes(&self) -> impl Iterator<Item = &str> {
        self.attributes.iter().filter(|attribute| !attribute.taken.get()).map(|attribute| &*attribute.key)
    }

    pub fn has_attributes(&self) -> bool {
        !self.attributes.is_empty()
    }

    /// Whether it has more than a name and empty lists.
    pub fn has_settings(&self) -> bool {
        self.untaken_attributes().next().is_some()
            || self.children.iter().any(|child| child.has_attributes() || child.has_settings())
    }
}

impl fmt::Display for Element {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.name() {
            "" => write!(formatter, "`<{:.80}>`", self.tag),
            name => write!(formatter, "{:.80} `{name:.80}`", self.tag),
        }
    }
}
