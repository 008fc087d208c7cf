//! The links on which a client declares and discharges transactions, and the frames that name one.

use std::collections::BTreeMap;
use std::task::{Context, Poll, ready};

use apus_amqp::{
    Connection, Control, Error, LinkId, Outcome, Receipt, SessionId, Terminus, TransactionId, condition,
};
use apus_kernel::services::Position;
use apus_message::Message;

use crate::client::{Client, Errand};
use crate::errors::{ends_link, link_ended, refused, unsupported};
use crate::transactions::OpenTransaction;

const LOCAL: &str = "amqp:local-transactions";
const OFFERED: [&str; 3] = [LOCAL, "amqp:multi-txns-per-ssn", "amqp:multi-ssns-per-txn"];
const GLOBAL: [&str; 2] = ["amqp:distributed-transactions", "amqp:promotable-transactions"];
const GLOBAL_TRANSACTION: &str = "a global (XA) transaction";
/// Clients send a discharge and the next declare without waiting.
const CREDIT: u32 = 128;

/// A commit that has been asked for. No further frame is read until it is in the journal.
pub struct Commit {
    transaction: OpenTransaction,
    receipt: Receipt,
}

impl Client {
    pub fn add_coordinator(&mut self, link: LinkId, target: &mut Terminus) -> Result<(), Error> {
        if !target.has(LOCAL) && GLOBAL.iter().any(|capability| target.has(capability)) {
            return Err(unsupported(GLOBAL_TRANSACTION));
        }
        target.capabilities = OFFERED.map(String::from).into();
        self.coordinators.add(link, &self.engine);
        Ok(())
    }

    pub fn grant_control_credit(&mut self, link: LinkId) {
        if self.coordinators.has(link) && self.engine.status(link).credit <= CREDIT / 2 {
            self.engine.set_credit(link, CREDIT, false);
        }
    }

    pub fn on_control(&mut self, link: LinkId, receipt: Option<Receipt>, payload: Result<&[u8], Error>) {
        let Some(receipt) = receipt else {
            let problem = "a declare or a discharge must be sent unsettled, as its answer matters";
            return self.ledger.fault(link, Error::new(condition::ILLEGAL_STATE, problem));
        };
        self.grant_control_credit(link);
        if let Err(error) = payload.and_then(|payload| self.control(link, receipt, payload)) {
            self.answer(receipt, Outcome::Rejected(Some(error.into())));
        }
    }

    fn control(&mut self, link: LinkId, receipt: Receipt, payload: &[u8]) -> Result<(), Error> {
        match Control::from_payload(payload)? {
            Control::Declare { global: true } => return Err(unsupported(GLOBAL_TRANSACTION)),
            Control::Declare { global: false } => {
                let work = self.destinations.transaction(Some(&self.container_id));
                let id = self.transactions.declare(link, work)?;
                self.answer(receipt, Outcome::Declared(id));
            }
            Control::Discharge { id, fail: true } => {
                self.outlets.settle_run(&mut self.engine, &mut self.ledger);
                self.transactions.take(id)?.roll_back(&mut self.engine);
                self.answer(receipt, Outcome::Accepted);
            }
            Control::Discharge { id, fail: false } => {
                if self.engine.is_receiving_in(id) {
                    let problem = "one of its messages had not arrived in full";
                    self.transactions.fail(id, &Error::new(condition::ILLEGAL_STATE, problem));
                }
                self.errand =
                    Some(Errand::Commit(Commit { transaction: self.transactions.take(id)?, receipt }));
            }
        }
        Ok(())
    }

    /// Behind the answer to an earlier commit, which may still be waiting for the disk.
    fn answer(&mut self, receipt: Receipt, outcome: Outcome) {
        self.ledger.owe(Position::default(), receipt, outcome);
    }

    pub fn finish_commit(
        &mut self,
        Commit { transaction, receipt }: Commit,
        result: Result<Position, Error>,
    ) {
        match result {
            Ok(position) => {
                transaction.confirm(position, &mut self.ledger);
                self.ledger.owe(position, receipt, Outcome::Accepted);
            }
            Err(reason) => {
                transaction.roll_back(&mut self.engine);
                let problem = format!("the transaction was rolled back: {}", reason.description);
                tracing::info!("amqp: refused a commit of {}: {:?}", self.peer, reason.description);
                // Qpid JMS reports the proper condition as "in doubt", and any other as a rollback.
                let condition =
                    if self.is_qpid_jms { &reason.condition } else { condition::TRANSACTION_ROLLBACK };
                let error = Error::new(condition, problem);
                self.answer(receipt, Outcome::Rejected(Some(error.into())));
            }
        }
    }

    pub fn on_transactional_message(
        &mut self,
        id: TransactionId,
        link: LinkId,
        receipt: Option<Receipt>,
        message: Result<Message, Error>,
    ) {
        let sent = message.and_then(|message| {
            let address = self.inlets.enlist(link, &message)?;
            self.transactions.send(id, &address, message)
        });
        match (sent, receipt) {
            (Ok(()), Some(receipt)) => self.engine.settle_in(id, receipt, Outcome::Accepted),
            (Ok(()), None) => {}
            (Err(error), _) if !self.transactions.fail(id, &error) || ends_link(&error) => {
                self.refuse_message(link, receipt, error);
            }
            (Err(error), Some(receipt)) => {
                self.engine.settle_in(id, receipt, Outcome::Rejected(Some(error.into())))
            }
            // The commit will tell, so the link can stay.
            (Err(_), None) => self.ledger.count_refused(),
        }
    }

    pub fn on_transactional_outcome(
        &mut self,
        id: TransactionId,
        link: LinkId,
        deliveries: &[(u64, Option<Receipt>)],
        outcome: Option<Outcome>,
    ) {
        self.outlets.settle_run(&mut self.engine, &mut self.ledger);
        let numbers: Vec<_> = deliveries.iter().map(|&(token, _)| Position(token)).collect();
        let Some((held, meaning)) = self.outlets.hold(link, &numbers, outcome.as_ref()) else {
            self.transactions.fail(id, &link_ended());
            return;
        };
        match self.transactions.get(id) {
            Ok(transaction) => {
                transaction.work.settle(held, meaning);
                let owed = deliveries.iter().filter_map(|(_, receipt)| receipt.zip(outcome.clone()));
                transaction.unsettled.extend(owed);
            }
            Err(error) => self.ledger.fault(link, error),
        }
    }
}

impl Commit {
    pub fn poll(&mut self, cx: &mut Context<'_>) -> Poll<Result<Position, Error>> {
        self.transaction.failure.take().map_or(Ok(()), Err)?;
        Poll::Ready(ready!(self.transaction.work.poll_commit(cx)).map_err(refused))
    }
}

/// The coordinator links of a connection, each with its session.
#[derive(Default)]
pub struct Coordinators(BTreeMap<LinkId, SessionId>);

impl Coordinators {
    fn add(&mut self, link: LinkId, engine: &Connection) {
        self.0.extend(engine.session_of(link).map(|session| (link, session)));
    }

    pub fn remove(&mut self, ends: impl Fn(LinkId) -> bool) {
        self.0.retain(|link, _| !ends(*link));
    }

    pub fn has(&self, link: LinkId) -> bool {
        self.0.contains_key(&link)
    }

    pub fn share_session_with(&self, link: LinkId, engine: &Connection) -> bool {
        engine.session_of(link).is_some_and(|session| self.0.values().any(|other| *other == session))
    }
}
