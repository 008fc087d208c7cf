//! Publishing by point-to-point: what a message to `sys$publish` asks for.

mod readdress;

use std::collections::HashSet;

use bytes::Bytes;

use crate::section::{DATA, Sections, VALUE};
use crate::{
    Body, Content, ContentError, Kind, Message, MessageId, NameError, Payload, Rfh2, Rfh2Error, TopicPattern,
    Value,
};

#[derive(Debug, thiserror::Error)]
pub enum PublicationError {
    #[error(
        "a message to `sys$publish` needs a string property `topic`, \
         or a bytes body that begins with an RFH2 Publish command and its Topic"
    )]
    NoTopic,
    #[error("`sys$publish` takes the RFH2 command Publish, not {0:?}; for RegSub, see `apus subscription`")]
    OtherCommand(String),
    #[error("the RFH2 Publish command names {0} topics; send one message for each")]
    SeveralTopics(usize),
    #[error("{0}")]
    Unconverted(String),
    #[error(transparent)]
    Rfh2(#[from] Rfh2Error),
    #[error("the topic for `sys$publish`: {0}")]
    Topic(#[from] NameError),
    #[error(transparent)]
    Content(#[from] ContentError),
}

impl Message {
    /// The topic that it names, and the message to publish there. With a `topic` property, the body is
    /// not looked at.
    pub fn publication(&self) -> Result<(TopicPattern, Message), PublicationError> {
        let (topic, message) = match self.text_property("topic") {
            Some(topic) => (topic.parse()?, self.clone()),
            None if self.begins_with_rfh2() => self.rfh2_publication()?,
            None => return Err(PublicationError::NoTopic),
        };
        let message = message.addressed_to(&topic)?;
        Ok((topic, message))
    }

    fn begins_with_rfh2(&self) -> bool {
        let body = [DATA, VALUE].into_iter().find_map(|code| Sections::of(&self.sections).get(code));
        body.is_some_and(|body| body.value.binary().is_ok_and(Rfh2::begins))
    }

    fn rfh2_publication(&self) -> Result<(TopicPattern, Message), PublicationError> {
        let mut content = self.content()?;
        let Body::Bytes(body) = std::mem::take(&mut content.body) else {
            return Err(PublicationError::NoTopic);
        };
        let read = Rfh2::read(&body)?;
        let (header, payload) = read.result;
        let topic = match (&header.other_command, &header.publish[..], read.problems.first()) {
            (Some(command), ..) => return Err(PublicationError::OtherCommand(command.clone())),
            (_, [], _) => return Err(PublicationError::NoTopic),
            (_, [_], Some(problem)) => return Err(PublicationError::Unconverted(problem.clone())),
            (_, [topic], None) => topic.parse()?,
            (_, topics, _) => return Err(PublicationError::SeveralTopics(topics.len())),
        };
        content.body = match payload {
            Payload::Text(text) => Body::Text(text.into()),
            Payload::Bytes(bytes) => Body::Bytes(Bytes::slice_ref(&body, bytes)),
        };
        if matches!(content.body, Body::Text(_)) {
            content.properties.content_type = None;
            content.annotations.retain(|(name, _)| name != "x-opt-jms-msg-type");
        }
        absorb(&mut content, header);
        Ok((topic, content.into_message(self.envelope.clone())))
    }
}

/// The header's properties replace those of the same name, and its JMS fields fill those that are unset.
fn absorb(content: &mut Content, header: Rfh2) {
    let names: HashSet<_> = header.properties.iter().map(|(name, _)| name.as_str()).collect();
    content.application_properties.retain(|(name, _)| !names.contains(name.as_str()));
    content.application_properties.extend(header.properties);

    let own = &mut content.properties;
    own.subject = own.subject.take().or(header.jms_type);
    own.correlation_id = own.correlation_id.take().or(header.correlation_id.map(MessageId::String));
    own.group_id = own.group_id.take().or(header.group_id);
    own.group_sequence = own.group_sequence.or(header.group_sequence);
    if let Some(reply_to) = header.reply_to.filter(|_| own.reply_to.is_none()) {
        own.reply_to = Some(reply_to.without_kind());
        let kind = Value::Byte((reply_to.kind == Some(Kind::Topic)).into());
        content.annotations.retain(|(name, _)| name != "x-opt-jms-reply-to");
        content.annotations.push(("x-opt-jms-reply-to".into(), kind));
    }
}
