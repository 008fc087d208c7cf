//! Received messages for one destination that the send path has not taken yet.

use std::collections::VecDeque;
use std::task::{Context, Poll, ready};

use apus_amqp::{Connection, Error, LinkId, Outcome, Receipt};
use apus_kernel::services::Sender;
use apus_message::Message;

use crate::errors::refused;
use crate::ledger::Ledger;

/// What a waiting message takes beside its sections, so that empty ones count too.
const OVERHEAD_BYTES: u64 = 128;

pub struct Arrival {
    pub link: LinkId,
    pub receipt: Option<Receipt>,
    pub message: Message,
}

impl Arrival {
    pub fn bytes(&self) -> u64 {
        self.message.size() + OVERHEAD_BYTES
    }
}

struct Ticket {
    link: LinkId,
    receipt: Option<Receipt>,
    bytes: u64,
}

#[derive(Default)]
pub struct Batch {
    messages: VecDeque<Message>,
    tickets: VecDeque<Ticket>,
    bytes: u64,
}

impl Batch {
    pub fn bytes(&self) -> u64 {
        self.bytes
    }

    pub fn is_empty(&self) -> bool {
        self.messages.is_empty()
    }

    #[inline(always)]
    pub fn push(&mut self, arrival: Arrival) {
        let ticket = Ticket { link: arrival.link, receipt: arrival.receipt, bytes: arrival.bytes() };
        self.bytes += ticket.bytes;
        self.tickets.push_back(ticket);
        self.messages.push_back(arrival.message);
    }

    /// Ready when every message has been taken or refused.
    pub fn poll_flush(
        &mut self,
        cx: &mut Context<'_>,
        sender: &mut dyn Sender,
        engine: &mut Connection,
        ledger: &mut Ledger,
    ) -> Poll<()> {
        while !self.is_empty() {
            match ready!(sender.poll_send(cx, &mut self.messages)) {
                Ok(accepted) => {
                    self.bytes -=
                        self.tickets.range(..accepted.count).map(|ticket| ticket.bytes).sum::<u64>();
                    let receipts = self.tickets.drain(..accepted.count).filter_map(|ticket| ticket.receipt);
                    ledger.confirm(engine, accepted.confirm_at, receipts, &Outcome::Accepted);
                }
                Err(refusal) => self.refuse_first(engine, ledger, refused(refusal)),
            }
        }
        Poll::Ready(())
    }

    pub fn refuse_all(&mut self, engine: &mut Connection, ledger: &mut Ledger, error: &Error) {
        while !self.is_empty() {
            self.refuse_first(engine, ledger, error.clone());
        }
    }

    fn refuse_first(&mut self, engine: &mut Connection, ledger: &mut Ledger, error: Error) {
        let ticket = self.tickets.pop_front().expect("each message has a ticket");
        self.messages.pop_front();
        self.bytes -= ticket.bytes;
        ledger.refuse(engine, ticket.link, ticket.receipt, error);
    }
}
