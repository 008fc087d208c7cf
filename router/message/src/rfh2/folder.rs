//! The XML of one folder, as a flat list of named values.

use quick_xml::Reader;
use quick_xml::escape::{partial_escape, unescape};
use quick_xml::events::{BytesStart, Event};

use super::{MAX_ELEMENTS, Rfh2Error, shortened, typed};
use crate::{MAX_NAME_BYTES, Value};

const FOLDERS: [&str; 4] = ["psc", "usr", "mcd", "jms"];

pub struct Element {
    pub folder: &'static str,
    /// Within a group, `group.name`.
    pub name: String,
    pub data_type: Option<String>,
    pub is_nil: bool,
    pub text: String,
}

fn malformed(problem: impl ToString) -> Rfh2Error {
    Rfh2Error::Malformed(format!("a folder is not well-formed: {:?}", shortened(&problem.to_string())))
}

/// Appends the folder's values. Other folders than the four are passed over unread.
pub fn read(text: &str, elements: &mut Vec<Element>) -> Result<(), Rfh2Error> {
    let mut reader = Reader::from_str(text);
    reader.config_mut().expand_empty_elements = true;
    let mut folder = None;
    // The open groups, and the element that is a value unless another begins inside it.
    let (mut path, mut leaf) = (Vec::<String>::new(), None::<Element>);
    loop {
        let text = match (reader.read_event().map_err(malformed)?, folder) {
            (Event::Start(start), None) => {
                folder = FOLDERS.into_iter().find(|&name| name == start.name().0);
                if folder.is_none() {
                    return Ok(());
                }
                continue;
            }
            (Event::Start(start), Some(folder)) => {
                path.push(start.name().0.into());
                leaf = Some(element(folder, path.join("."), &start)?);
                continue;
            }
            (Event::End(_), _) => {
                folder = path.pop().and(folder);
                elements.extend(leaf.take());
                if elements.len() > MAX_ELEMENTS {
                    return Err(Rfh2Error::TooLarge { limit: MAX_ELEMENTS, what: "values" });
                }
                continue;
            }
            (Event::Eof, None) => return Ok(()),
            (Event::Eof, Some(folder)) => return Err(malformed(format!("`{folder}` is not closed"))),
            (Event::Text(text), _) => text.into_inner(),
            (Event::CData(text), _) => text.into_inner(),
            (Event::GeneralRef(name), _) => {
                unescape(&format!("&{};", name.into_inner())).map_err(malformed)?.into_owned().into()
            }
            _ => continue,
        };
        leaf.iter_mut().for_each(|leaf| leaf.text += &text);
    }
}

fn element(folder: &'static str, name: String, start: &BytesStart<'_>) -> Result<Element, Rfh2Error> {
    // This bounds the depth of groups too, as each adds a dot.
    if name.len() > MAX_NAME_BYTES {
        return Err(Rfh2Error::TooLarge { limit: MAX_NAME_BYTES, what: "bytes in a name" });
    }
    let attribute = |key| Ok(start.try_get_attribute(key).map_err(malformed)?.map(|found| found.value));
    let is_nil = attribute("xsi:nil")?.is_some_and(|nil| matches!(&*nil, "true" | "1"));
    Ok(Element { folder, name, data_type: attribute("dt")?.map(String::from), is_nil, text: String::new() })
}

#[derive(Default)]
pub struct FolderWriter {
    pub folders: Vec<String>,
    pub problems: Vec<String>,
}

impl FolderWriter {
    pub fn texts<'a>(&mut self, folder: &str, texts: impl IntoIterator<Item = (&'a str, Option<String>)>) {
        self.values(folder, texts.into_iter().filter_map(|(name, text)| Some((name, text?.into()))));
    }

    /// A folder without values is left out.
    pub fn values<'a>(&mut self, folder: &str, values: impl Iterator<Item = (&'a str, Value)>) {
        let mut elements = String::new();
        for (name, value) in values {
            let problem = match typed::write(&value) {
                _ if !is_name(name) => "its name is no XML name",
                None => "RFH2 has no such type",
                Some((_, text)) if text.contains('\0') => "it holds a zero character",
                Some((attribute, text)) => {
                    elements += &format!("<{name}{attribute}>{}</{name}>", partial_escape(text));
                    continue;
                }
            };
            self.problems.push(format!("{:?} is left out of the RFH2 header: {problem}", shortened(name)));
        }
        if !elements.is_empty() {
            self.folders.push(format!("<{folder}>{elements}</{folder}>"));
        }
    }
}

/// IBM admits the `$` of Java's identifiers.
fn is_name(name: &str) -> bool {
    let starts = |character| unicode_ident::is_xid_start(character) || matches!(character, '_' | '$');
    let continues =
        |character| unicode_ident::is_xid_continue(character) || matches!(character, '-' | '.' | '$');
    name.len() <= MAX_NAME_BYTES && name.starts_with(starts) && name.chars().all(continues)
}
