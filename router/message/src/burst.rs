//! Messages that a producer has sent in a row, with one envelope. They cross the send path as one.

use std::sync::Arc;

use bytes::Bytes;

use crate::{Envelope, Message};

/// A clone counts one reference, however many the messages are.
#[derive(Clone, Debug)]
pub struct Burst {
    pub envelope: Envelope,
    /// The `sections` of each message. There is at least one.
    pub bodies: Arc<[Bytes]>,
}

impl Burst {
    pub fn count(&self) -> u64 {
        self.bodies.len() as u64
    }

    /// Of all its messages together.
    pub fn size(&self) -> u64 {
        self.bodies.iter().map(|body| body.len() as u64).sum()
    }

    pub fn messages(&self) -> impl Iterator<Item = Message> {
        self.bodies.iter().map(|body| Message { envelope: self.envelope.clone(), sections: body.clone() })
    }
}

impl From<Message> for Burst {
    fn from(message: Message) -> Self {
        Self { envelope: message.envelope, bodies: [message.sections].into() }
    }
}
