//! A link on which messages come in: a consumer's or a browser's.

use std::borrow::Cow;

use apus_amqp::codec::{Decoder, Item};
use apus_amqp::{Attach, Connection, Error, LinkId};
use apus_message::{Message, Timestamp};

const FIELDS_BEFORE_DELIVERY_COUNT: usize = 4;

#[derive(Default)]
pub struct Receiver {
    /// How many messages the bridge waits for.
    pub owed: u32,
    is_draining: bool,
    /// What the broker was last told, less what it has sent since.
    told: (u32, bool),
    has_selector: bool,
    is_browser: bool,
}

impl Receiver {
    pub fn new(attach: &Attach, is_browser: bool) -> Self {
        let has_selector = attach.source.as_ref().is_some_and(|source| !source.filters.is_empty());
        Self { has_selector, is_browser, ..Self::default() }
    }

    /// A broker leaves out of its answer what it does not do.
    pub fn check(&self, answer: &Attach) -> Result<(), &'static str> {
        match &answer.source {
            Some(source) if self.has_selector && source.filters.is_empty() => {
                Err("the broker has no selectors")
            }
            Some(source) if self.is_browser && source.distribution_mode.as_deref() != Some("copy") => {
                Err("the broker has no browsing")
            }
            _ => Ok(()),
        }
    }

    pub fn drain(&mut self) {
        self.is_draining = true;
    }

    pub fn on_message(&mut self) {
        self.owed = self.owed.saturating_sub(1);
        self.told.0 = self.told.0.saturating_sub(1);
    }

    /// Brings the link's credit in line, and says whether a drain has ended.
    pub fn steer(&mut self, engine: &mut Connection, link: LinkId) -> bool {
        let status = engine.status(link);
        // A message that is half here has used its credit, and is still owed.
        let credit = self.owed.saturating_sub(status.busy.into());
        // A late answer to an earlier drain takes credit away that was given after it.
        let is_short = !self.is_draining && status.credit < credit;
        if is_short || (self.told != (self.owed, self.is_draining) && credit > 0) {
            engine.set_credit(link, credit, self.is_draining);
            self.told = (self.owed, self.is_draining);
            return false;
        }
        let has_ended = self.is_draining && status.credit == 0 && !status.busy;
        if has_ended {
            (self.owed, self.is_draining, self.told) = (0, false, (0, false));
        }
        has_ended
    }
}

/// Its delivery count is above zero only if the broker says that it is a redelivery.
pub fn convert(payload: Result<Cow<'_, [u8]>, Error>) -> Result<Message, String> {
    let payload = payload.map_err(|error| error.description)?;
    let count = delivery_count(&payload);
    let mut message = Message::from_payload(payload, Timestamp::now()).map_err(|error| error.to_string())?;
    message.envelope.delivery_count = count;
    Ok(message)
}

fn delivery_count(payload: &[u8]) -> u32 {
    let read = || {
        let (descriptor, header) = Decoder::new(payload).item().ok()?.described().ok()?;
        descriptor.code(&[("amqp:header:list", super::HEADER)]).filter(|&code| code == super::HEADER)?;
        let mut fields = header.list().ok()?;
        fields.skip(FIELDS_BEFORE_DELIVERY_COUNT).and_then(|()| fields.field(Item::unsigned)).ok()?
    };
    read().unwrap_or(0)
}
