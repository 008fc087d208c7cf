//! Fits a message to another broker, mostly by its annotations and standard properties.

use apus_amqp::codec::{self, DecodeError, Encode, Value};

use crate::section::{DATA, FOOTER, MESSAGE_ANNOTATIONS, PROPERTIES, Sections, VALUE};
use crate::{Kind, Message, Properties};

type Annotations = Vec<(Value, Value)>;

impl Message {
    /// The message stays as it is if `change` changes nothing, or if these sections are malformed.
    pub fn with_heading(&self, change: impl FnOnce(&mut Annotations, &mut Properties)) -> Message {
        let Ok((old_annotations, old_properties, end)) = self.heading() else { return self.clone() };
        let (mut annotations, mut properties) = (old_annotations.clone(), old_properties.clone());
        change(&mut annotations, &mut properties);
        if annotations == old_annotations && properties == old_properties {
            return self.clone();
        }
        let mut heading = Vec::new();
        if !annotations.is_empty() {
            Value::Map(annotations).encode(codec::described(&mut heading, MESSAGE_ANNOTATIONS));
        }
        if properties != Properties::default() {
            properties.encode_section(&mut heading);
        }
        Message {
            envelope: self.envelope.clone(),
            sections: [&heading[..], &self.sections[end..]].concat().into(),
        }
    }

    /// Replaces the destination that the message names, which JMS clients show as `JMSDestination`.
    pub fn readdressed(&self, to: &str, kind: Kind) -> Message {
        self.with_heading(|annotations, properties| {
            properties.to.iter_mut().for_each(|old| *old = to.into());
            for (_, value) in annotations.iter_mut().filter(|(key, _)| key.as_str() == Some("x-opt-jms-dest"))
            {
                *value = Value::Byte((kind == Kind::Topic).into());
            }
        })
    }

    /// Gives a message without a body section one that holds null. AMQP asks for one, but Qpid JMS omits it.
    pub fn with_body_section(&self) -> Message {
        let next = Sections::of(&self.sections).map_while(Result::ok).find(|section| section.code >= DATA);
        let start = match next {
            Some(footer) if footer.code == FOOTER => footer.range.start,
            Some(_) => return self.clone(),
            None => self.sections.len(),
        };
        let mut sections = self.sections[..start].to_vec();
        Value::Null.encode(codec::described(&mut sections, VALUE));
        sections.extend_from_slice(&self.sections[start..]);
        Message { envelope: self.envelope.clone(), sections: sections.into() }
    }

    /// Also returns where the other sections start.
    fn heading(&self) -> Result<(Annotations, Properties, usize), DecodeError> {
        let (mut annotations, mut properties, mut end) = (Vec::new(), Properties::default(), 0);
        for section in Sections::of(&self.sections) {
            let section = section?;
            match section.code {
                MESSAGE_ANNOTATIONS => {
                    if let Value::Map(entries) = section.value.to_value()? {
                        annotations = entries;
                    }
                }
                PROPERTIES => properties = Properties::decode(section.value)?,
                _ => break,
            }
            end = section.range.end;
        }
        Ok((annotations, properties, end))
    }
}
