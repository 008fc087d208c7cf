//! A sender's message within a plan. Each copy counts a reference to the body, and those atomic counts are among the
//! dearest steps of a send, so a plan makes none that it can do without.

use std::ops::Deref;

use apus_message::{Burst, Message};

pub(super) enum Loan<'a> {
    /// The sender has it back as it was, unless it is committed.
    Lent(&'a mut Message),
    Own(Box<Message>),
}

impl Deref for Loan<'_> {
    type Target = Message;

    fn deref(&self) -> &Message {
        match self {
            Self::Lent(message) => message,
            Self::Own(message) => message,
        }
    }
}

impl Loan<'_> {
    pub fn own(message: Message) -> Self {
        Self::Own(message.into())
    }

    pub fn to_mut(&mut self) -> &mut Message {
        if let Self::Lent(message) = self {
            *self = Self::own(message.clone());
        }
        self.held()
    }

    /// For messages that are committed. It leaves empty bodies behind.
    pub fn take(&mut self, followers: &mut [Message]) -> Burst {
        let envelope = self.envelope.clone();
        let all = std::iter::once(self.held()).chain(followers);
        Burst { envelope, bodies: all.map(|message| std::mem::take(&mut message.sections)).collect() }
    }

    fn held(&mut self) -> &mut Message {
        match self {
            Self::Lent(message) => message,
            Self::Own(message) => message,
        }
    }
}
