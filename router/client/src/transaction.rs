//! What is to be sent and acknowledged together. It stays in the client until it is committed.

use std::time::Duration;

use apus_proto::client::transact_request::Kind;
use apus_proto::client::{Commit, Message, TransactSend, TransactSettle};

use crate::connection::Connection;
use crate::{Consumer, Error};

#[derive(Clone, Debug, Default)]
pub struct Transaction {
    sends: Vec<TransactSend>,
    settlements: Vec<TransactSettle>,
    /// Where the acknowledged deliveries are, and so where it has to be committed.
    pub(crate) router: Option<Connection>,
    /// Why one of them cannot be acknowledged any more.
    pub(crate) stale: Option<Error>,
    wait: Duration,
}

impl Transaction {
    pub fn send(&mut self, address: &str, message: Message) {
        self.sends.push(TransactSend { address: address.into(), message: Some(message) });
    }

    /// Takes `Delivery::id`s.
    pub fn acknowledge(&mut self, consumer: &Consumer, ids: impl IntoIterator<Item = u64>) {
        match consumer.for_transaction(ids) {
            Ok(None) => {}
            Ok(Some((router, mut settle))) => {
                self.router = Some(router.clone());
                match self.settlements.last_mut().filter(|last| last.consumer_id == settle.consumer_id) {
                    Some(last) => last.delivery_ids.append(&mut settle.delivery_ids),
                    None => self.settlements.push(settle),
                }
            }
            Err(cause) => self.stale = Some(cause),
        }
    }

    /// How long its commit waits for a full queue or disk. By default it does not.
    pub fn wait_for_room(&mut self, wait: Duration) {
        self.wait = wait;
    }

    /// # Panics
    /// If it has no such send.
    pub fn remove_send(&mut self, index: usize) -> Message {
        self.sends.remove(index).message.unwrap_or_default()
    }

    pub fn sends(&self) -> usize {
        self.sends.len()
    }

    pub fn is_empty(&self) -> bool {
        self.sends.is_empty() && self.settlements.is_empty() && self.stale.is_none()
    }

    /// Empties it for the next batch. `wait_for_room` stays.
    pub fn clear(&mut self) {
        *self = Self { wait: self.wait, ..Self::default() };
    }

    /// If it is stale, the router rolls the rest of its deliveries back, so that all come again.
    pub(crate) fn requests(&self) -> impl Iterator<Item = Kind> {
        let wait_ms = self.wait.as_millis().try_into().unwrap_or(u32::MAX);
        let (sends, end) = match self.stale {
            Some(_) => (&[][..], Kind::Rollback(Default::default())),
            None => (&self.sends[..], Kind::Commit(Commit { wait_ms })),
        };
        sends
            .iter()
            .cloned()
            .map(Kind::Send)
            .chain(self.settlements.iter().cloned().map(Kind::Settle))
            .chain([end])
    }
}
