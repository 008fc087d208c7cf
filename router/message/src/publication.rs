//! Publishing by point-to-point: what a message to `sys$publish` asks for.

use crate::{ContentError, Message, NameError, TopicPattern, Value};

#[derive(Debug, thiserror::Error)]
pub enum PublicationError {
    #[error("a message to `sys$publish` needs a string property `topic`")]
    NoTopic,
    #[error(transparent)]
    Topic(#[from] NameError),
    #[error(transparent)]
    Content(#[from] ContentError),
}

impl Message {
    /// The topic that it names, and the message to publish there.
    pub fn publication(&self) -> Result<(TopicPattern, Message), PublicationError> {
        let content = self.content()?;
        let topic = content.property("topic").and_then(Value::as_str).ok_or(PublicationError::NoTopic)?;
        Ok((topic.parse()?, self.clone()))
    }
}
