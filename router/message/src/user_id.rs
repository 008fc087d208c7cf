//! JMSXUserID. It is AMQP's `user-id`, but Qpid JMS falls back on an application property of that name.

use std::ops::Range;

use apus_amqp::codec::{DecodeError, Decoder, Item, Value};

use crate::Message;
use crate::edit::with_field;
use crate::section::{APPLICATION_PROPERTIES, PROPERTIES, Sections};

const FIELD: usize = 1;
const PROPERTY: &str = "JMSXUserID";

struct Claim<'a> {
    /// Where the properties section is, or would be, and its fields.
    range: Range<usize>,
    fields: Decoder<'a>,
    in_field: Option<&'a [u8]>,
    in_property: Option<&'a str>,
}

impl Message {
    /// Sets the user id to what `vouch` makes of the one that the message claims. With `None` it stays.
    /// A message too malformed to tell becomes the body of one that claims nothing.
    pub fn vouched_for(self, vouch: impl Fn(Option<&str>) -> Option<String>) -> Message {
        self.changed_by_vouching(vouch).unwrap_or(self)
    }

    /// What `vouched_for` makes of it, unless it stays as it is.
    pub fn changed_by_vouching(&self, vouch: impl Fn(Option<&str>) -> Option<String>) -> Option<Message> {
        self.try_vouch(&vouch).unwrap_or_else(|_| Some(self.wrapped(&[]).vouched_for(vouch)))
    }

    fn try_vouch(
        &self,
        vouch: impl Fn(Option<&str>) -> Option<String>,
    ) -> Result<Option<Message>, DecodeError> {
        let Claim { range, fields, in_field, in_property } = self.claim()?;
        let claimed = in_field.map(String::from_utf8_lossy);
        let Some(user) = vouch(claimed.as_deref().or(in_property)) else { return Ok(None) };
        if in_field == Some(user.as_bytes()) && in_property.is_none() {
            return Ok(None);
        }
        let message = self.replacing(range, &with_field(fields, FIELD, &Value::Binary(user.clone().into()))?);
        Ok(Some(if in_property.is_some() {
            message.with_properties(&[(PROPERTY, user.into())])
        } else {
            message
        }))
    }

    fn claim(&self) -> Result<Claim<'_>, DecodeError> {
        let mut claim = Claim { range: 0..0, fields: Decoder::new(&[]), in_field: None, in_property: None };
        for section in Sections::of(&self.sections) {
            let section = section?;
            match section.code {
                ..PROPERTIES => claim.range = section.range.end..section.range.end,
                PROPERTIES => {
                    let mut fields = section.value.list()?;
                    (claim.range, claim.fields) = (section.range, fields.clone());
                    fields.skip(FIELD)?;
                    claim.in_field = fields.field(Item::binary)?.filter(|user| !user.is_empty());
                }
                APPLICATION_PROPERTIES => {
                    let mut entries = section.entries()?;
                    while !entries.is_empty() {
                        let (key, value) = (entries.item()?, entries.item()?);
                        if key.is_str(PROPERTY) {
                            claim.in_property = Some(value.str().unwrap_or_default());
                        }
                    }
                }
                _ => break,
            }
        }
        Ok(claim)
    }
}
