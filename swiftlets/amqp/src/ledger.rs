//! The answers that a client is owed. None of them leaves before what it reports is on disk.

use std::collections::{BTreeMap, VecDeque};
use std::task::{Context, Poll, ready};

use apus_amqp::{Connection, Error, LinkId, Outcome, Receipt};
use apus_kernel::DropReason;
use apus_kernel::services::{Position, Store, StoreError};

pub struct Ledger {
    context: apus_kernel::Context,
    owed: VecDeque<(Position, Vec<Receipt>, Outcome)>,
    /// The latest commit that this connection has caused.
    latest: Position,
    /// Links that must be closed, each with the first reason.
    pub faults: BTreeMap<LinkId, Error>,
}

impl Ledger {
    pub fn new(context: apus_kernel::Context) -> Self {
        Self { context, owed: VecDeque::new(), latest: Position::default(), faults: BTreeMap::new() }
    }

    /// Notes a commit that must be synced before a link or the connection ends.
    pub fn note(&mut self, position: Position) {
        self.latest = self.latest.max(position);
    }

    /// Sends `outcome` for each receipt once `position` is synced.
    pub fn confirm(
        &mut self,
        engine: &mut Connection,
        position: Position,
        receipts: impl Iterator<Item = Receipt>,
        outcome: &Outcome,
    ) {
        self.note(position);
        // `collect` would go by the lower bound, and grow a filtered list step by step.
        let mut all = Vec::with_capacity(receipts.size_hint().1.unwrap_or(0));
        receipts.for_each(|receipt| all.push(receipt));
        if position == Position::default() {
            engine.settle_all(&all, outcome);
        } else if !all.is_empty() {
            self.owed.push_back((position, all, outcome.clone()));
        }
    }

    /// Like `confirm`, but never ahead of an answer that is already owed.
    pub fn owe(&mut self, position: Position, receipt: Receipt, outcome: Outcome) {
        self.note(position);
        self.owed.push_back((position, vec![receipt], outcome));
    }

    pub fn count_refused(&self) {
        self.context.drops().add(DropReason::Refused, 1);
    }

    /// Rejects a message. If its sender has settled it, closing the link is the only way to tell.
    pub fn refuse(&mut self, engine: &mut Connection, link: LinkId, receipt: Option<Receipt>, error: Error) {
        match receipt {
            Some(receipt) => engine.settle(receipt, Outcome::Rejected(Some(error.into()))),
            None => {
                self.count_refused();
                self.fault(link, error);
            }
        }
    }

    pub fn fault(&mut self, link: LinkId, error: Error) {
        self.faults.entry(link).or_insert(error);
    }

    /// Sends the answers that are due, and is ready when none is left.
    pub fn poll_owed(
        &mut self,
        cx: &mut Context<'_>,
        engine: &mut Connection,
        store: &dyn Store,
    ) -> Poll<Result<(), StoreError>> {
        while let Some(&(position, ..)) = self.owed.front() {
            ready!(store.poll_durable(cx, position))?;
            let durable = store.durable().max(position);
            while let Some((_, receipts, outcome)) = self.owed.pop_front_if(|owed| owed.0 <= durable) {
                engine.settle_all(&receipts, &outcome);
            }
        }
        Poll::Ready(Ok(()))
    }

    /// Ready when every send and acknowledgement so far is on disk and answered.
    pub fn poll_all_durable(
        &mut self,
        cx: &mut Context<'_>,
        engine: &mut Connection,
        store: &dyn Store,
    ) -> Poll<Result<(), StoreError>> {
        ready!(store.poll_durable(cx, self.latest))?;
        self.poll_owed(cx, engine, store)
    }
}
