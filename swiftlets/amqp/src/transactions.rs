//! A connection's open transactions, and the work that is done in them.

use std::collections::BTreeMap;

use apus_amqp::{Connection, Error, LinkId, Outcome, Receipt, TransactionId, condition};
use apus_kernel::Size;
use apus_kernel::services::{Position, Transaction};
use apus_message::{Address, Message};

use crate::errors::refused;
use crate::ledger::Ledger;

const MAX_OPEN: usize = 1024;
/// What the open transactions of a connection may have sent before a further send is refused.
const MAX_BYTES: Size = Size::mebibytes(1024);

pub struct OpenTransaction {
    coordinator: LinkId,
    pub work: Box<dyn Transaction>,
    bytes: u64,
    /// Why it cannot commit. A client may not wait for the answer to a send, but it does for this.
    pub failure: Option<Error>,
    /// Deliveries that the client has given an outcome in it, and left for us to settle.
    pub unsettled: Vec<(Receipt, Outcome)>,
}

impl OpenTransaction {
    /// Its deliveries go back to their queues, and the client is told so of those that it has not settled.
    pub fn roll_back(self, engine: &mut Connection) {
        report_failed(self.unsettled, engine);
    }

    fn abandon(self, engine: &mut Connection) {
        self.work.abandon();
        report_failed(self.unsettled, engine);
    }

    pub fn confirm(self, position: Position, ledger: &mut Ledger) {
        self.unsettled.into_iter().for_each(|(receipt, outcome)| ledger.owe(position, receipt, outcome));
    }
}

#[derive(Default)]
pub struct Transactions {
    open: BTreeMap<TransactionId, OpenTransaction>,
    last_id: TransactionId,
    bytes: u64,
}

impl Transactions {
    pub fn declare(
        &mut self,
        coordinator: LinkId,
        work: Box<dyn Transaction>,
    ) -> Result<TransactionId, Error> {
        if self.open.len() >= MAX_OPEN {
            let problem = format!(
                "a connection may have {MAX_OPEN} open transactions; end some, or use more connections"
            );
            return Err(Error::new(condition::RESOURCE_LIMIT_EXCEEDED, problem));
        }
        self.last_id.0 += 1;
        let transaction =
            OpenTransaction { coordinator, work, bytes: 0, failure: None, unsettled: Vec::new() };
        self.open.insert(self.last_id, transaction);
        Ok(self.last_id)
    }

    pub fn get(&mut self, id: TransactionId) -> Result<&mut OpenTransaction, Error> {
        self.open.get_mut(&id).ok_or_else(unknown)
    }

    pub fn take(&mut self, id: TransactionId) -> Result<OpenTransaction, Error> {
        self.open.remove(&id).inspect(|transaction| self.bytes -= transaction.bytes).ok_or_else(unknown)
    }

    pub fn send(&mut self, id: TransactionId, address: &Address, message: Message) -> Result<(), Error> {
        let transaction = self.open.get_mut(&id).ok_or_else(unknown)?;
        if self.bytes >= MAX_BYTES.0 {
            let problem =
                format!("the open transactions of this connection hold {MAX_BYTES}; commit more often");
            return Err(Error::new(condition::RESOURCE_LIMIT_EXCEEDED, problem));
        }
        let bytes = message.size();
        transaction.work.send(address, message).map_err(refused)?;
        transaction.bytes += bytes;
        self.bytes += bytes;
        Ok(())
    }

    /// Keeps a transaction from committing, and says whether it is open.
    pub fn fail(&mut self, id: TransactionId, error: &Error) -> bool {
        self.get(id).map(|transaction| _ = transaction.failure.get_or_insert_with(|| error.clone())).is_ok()
    }

    pub fn fail_all(&mut self, error: &Error) {
        self.open.values_mut().for_each(|open| _ = open.failure.get_or_insert_with(|| error.clone()));
    }

    /// Rolls back what was declared on links that end.
    pub fn remove(&mut self, ends: impl Fn(LinkId) -> bool, engine: &mut Connection) {
        for (_, transaction) in self.open.extract_if(.., |_, transaction| ends(transaction.coordinator)) {
            self.bytes -= transaction.bytes;
            transaction.abandon(engine);
        }
    }
}

fn report_failed(unsettled: Vec<(Receipt, Outcome)>, engine: &mut Connection) {
    for (receipt, _) in unsettled {
        engine.settle(receipt, Outcome::Modified { failed: true, undeliverable_here: false });
    }
}

fn unknown() -> Error {
    let problem = "this connection has no such transaction; it has ended, or was never declared";
    Error::new(condition::UNKNOWN_TRANSACTION, problem)
}
