//! Joins transfer frames into messages, and settles them.

use std::borrow::Cow;

use super::{Connection, Event, Limits, LinkId, Receipt, illegal};
use crate::protocol::{Disposition, Error, Outcome, Role, State, TransactionId, Transfer, condition};

/// A message whose last frame has not arrived.
pub struct Incoming {
    delivery_id: u32,
    settled: bool,
    settles_second: bool,
    transaction: Option<TransactionId>,
    /// After an error the remaining frames are discarded, so the link lives on and nothing is held.
    payload: Result<Vec<u8>, Error>,
}

impl Incoming {
    pub fn held_bytes(&self) -> u64 {
        self.payload.as_ref().map_or(0, |payload| payload.len() as u64)
    }

    /// `others` is what the connection's other unfinished messages hold.
    fn check_size(&self, added: usize, others: u64, limits: &Limits) -> Result<(), Error> {
        let size = self.held_bytes() + added as u64;
        if size > limits.max_message_bytes {
            let limit = limits.max_message_bytes;
            let problem = format!("the message is larger than `max-message-size` ({limit} bytes)");
            return Err(Error::new(condition::MESSAGE_SIZE_EXCEEDED, problem));
        }
        if others + size > limits.max_unfinished_bytes {
            let problem = format!(
                "the unfinished messages on this connection exceed {} bytes; send fewer large ones at a time",
                limits.max_unfinished_bytes
            );
            return Err(Error::new(condition::RESOURCE_LIMIT_EXCEEDED, problem));
        }
        Ok(())
    }
}

impl Connection {
    /// States the outcome of a delivery. Neighbours with the same outcome share one frame.
    pub fn settle(&mut self, receipt: Receipt, outcome: Outcome) {
        self.dispose(receipt, receipt, State { outcome: Some(outcome), transaction: None });
    }

    /// Like `settle` for each, but quicker.
    pub fn settle_all(&mut self, receipts: &[Receipt], outcome: &Outcome) {
        let follows = |one: &Receipt, next: &Receipt| {
            one.delivery_id.checked_add(1).is_some_and(|delivery_id| *next == Receipt { delivery_id, ..*one })
        };
        for run in receipts.chunk_by(follows) {
            self.dispose(
                run[0],
                run[run.len() - 1],
                State { outcome: Some(outcome.clone()), transaction: None },
            );
        }
    }

    /// States the outcome that a delivery has if the transaction commits.
    pub fn settle_in(&mut self, transaction: TransactionId, receipt: Receipt, outcome: Outcome) {
        self.dispose(receipt, receipt, State { outcome: Some(outcome), transaction: Some(transaction) });
    }

    /// What the messages hold whose last frame has not arrived.
    pub fn unfinished_bytes(&self) -> u64 {
        self.unfinished_bytes
    }

    /// How far `unfinished_bytes` may grow for now, as other connections need memory too.
    pub fn allow_unfinished(&mut self, bytes: u64) {
        self.unfinished_allowance = bytes;
    }

    /// Whether a message of this transaction has begun to arrive, and not ended.
    pub fn is_receiving_in(&self, transaction: TransactionId) -> bool {
        let mut unfinished = self.links.values().filter_map(|link| link.incoming.as_ref());
        unfinished.any(|incoming| incoming.transaction == Some(transaction))
    }

    fn dispose(&mut self, first: Receipt, last: Receipt, state: State) {
        if let Some(link) = self.links.get(&first.link).filter(|_| !self.close_sent) {
            let Receipt { delivery_id: first, role, settles: settled, .. } = first;
            let disposition = Disposition { role, first, last: last.delivery_id, settled, state };
            self.output.disposition(link.session.0, disposition);
        }
    }

    #[inline]
    pub(super) fn on_transfer<'a>(
        &mut self,
        id: LinkId,
        transfer: &Transfer,
        bytes: &'a [u8],
    ) -> Result<Option<Event<'a>>, Error> {
        let link = self.links.get_mut(&id).expect("handles lead to links");
        if link.role == Role::Sender {
            return Err(illegal("a transfer came from the receiving end of a link"));
        }
        if !link.is_attached() {
            let (settled, transaction) = (transfer.settled, transfer.state.transaction);
            let matters = !transfer.more && !transfer.aborted && (settled || transaction.is_some());
            return Ok(matters.then_some(Event::Missed { settled, transaction }));
        }
        let mut incoming = match (link.incoming.take(), transfer.delivery_id) {
            (Some(incoming), _) => incoming,
            (None, None) => return Err(illegal("the first transfer of a message has no delivery id")),
            (None, Some(delivery_id)) => {
                let payload = admit(link.credit, transfer.message_format).map(|()| Vec::new());
                link.use_credit();
                let settles_second = transfer.receiver_settles_second.unwrap_or(link.receiver_settles_second);
                Incoming { delivery_id, settled: false, settles_second, transaction: None, payload }
            }
        };
        self.unfinished_bytes -= incoming.held_bytes();
        if transfer.delivery_id.is_some_and(|delivery_id| delivery_id != incoming.delivery_id) {
            return Err(illegal("a message began before the one before it on its link had ended"));
        }
        if transfer.aborted {
            return Ok(None);
        }
        incoming.settled |= transfer.settled;
        incoming.transaction = incoming.transaction.or(transfer.state.transaction);
        let others = if transfer.more { self.unfinished_bytes } else { 0 };
        if incoming.payload.is_ok()
            && let Err(error) = incoming.check_size(bytes.len(), others, &self.limits)
        {
            incoming.payload = Err(error);
        }
        if transfer.more {
            if incoming.payload.is_ok()
                && others + incoming.held_bytes() + bytes.len() as u64 > self.unfinished_allowance
            {
                let problem = "the router is short of memory (`limits.memory`); try again later, or with smaller messages";
                incoming.payload = Err(Error::new(condition::RESOURCE_LIMIT_EXCEEDED, problem));
            }
            if let Ok(payload) = &mut incoming.payload {
                if payload.is_empty() {
                    // A body of a frame's size spills over by its headers, and need not be moved for that.
                    payload.reserve_exact(bytes.len() + bytes.len() / 8);
                }
                payload.extend_from_slice(bytes);
            }
            self.unfinished_bytes += incoming.held_bytes();
            link.incoming = Some(incoming);
            return Ok(None);
        }
        let Incoming { delivery_id, settled, settles_second, transaction, payload } = incoming;
        let receipt = Receipt { link: id, delivery_id, role: Role::Receiver, settles: !settles_second };
        let payload = payload.map(|mut earlier| {
            if earlier.is_empty() {
                return Cow::Borrowed(bytes);
            }
            earlier.reserve_exact(bytes.len());
            earlier.extend_from_slice(bytes);
            Cow::Owned(earlier)
        });
        Ok(Some(Event::Message { link: id, receipt: (!settled).then_some(receipt), transaction, payload }))
    }
}

fn admit(credit: u32, message_format: u32) -> Result<(), Error> {
    if credit == 0 {
        return Err(Error::new(condition::TRANSFER_LIMIT_EXCEEDED, "a message was sent without link credit"));
    }
    if message_format != 0 {
        let problem = format!("the message format {message_format:#x} is not supported; use format 0");
        return Err(Error::new(condition::NOT_IMPLEMENTED, problem));
    }
    Ok(())
}
