//! Rolls back transactions that have been open for too long, which frees their memory and returns what
//! they have consumed. Their clients learn of it at the next send or commit.

use std::collections::BTreeMap;
use std::sync::{Arc, Weak};
use std::task::{Context, Poll};

use apus_kernel::Span;
use apus_kernel::services::{Change, Held, Outcome, Position, Refusal, Transaction};
use apus_message::{Address, Message};
use parking_lot::{Mutex, MutexGuard};
use tokio::time::{Instant, sleep_until};

use crate::transaction::LocalTransaction;

struct Open {
    /// Taken when it is abandoned.
    work: Option<LocalTransaction>,
    /// Its key in `Ages`, from its first operation on. Clients declare transactions long before that.
    ticket: Option<u64>,
}

#[derive(Default)]
struct Tickets {
    last: u64,
    /// The oldest comes first.
    open: BTreeMap<u64, (Instant, Weak<Mutex<Open>>)>,
}

#[derive(Clone, Default)]
pub(crate) struct Ages(Arc<Mutex<Tickets>>);

impl Ages {
    pub fn limit(&self, work: LocalTransaction) -> Box<dyn Transaction> {
        Box::new(Aging {
            ages: self.clone(),
            open: Arc::new(Mutex::new(Open { work: Some(work), ticket: None })),
        })
    }

    pub async fn watch(self, limit: Span) {
        let refusal = Refusal::LimitReached(format!(
            "the transaction was open for longer than `limits.transaction-age` ({limit}); commit sooner"
        ));
        loop {
            let oldest = self.0.lock().open.values().next().map(|(began, _)| *began);
            sleep_until(oldest.unwrap_or_else(Instant::now) + limit.0).await;
            while let Some(open) = self.take_overdue(limit) {
                let Some(open) = open.upgrade() else { continue };
                let mut open = open.lock();
                open.ticket = None;
                open.work.iter_mut().for_each(|work| work.give_up(&refusal));
                tracing::warn!("rolled a transaction back: {refusal}");
            }
        }
    }

    fn take_overdue(&self, limit: Span) -> Option<Weak<Mutex<Open>>> {
        let mut tickets = self.0.lock();
        let oldest = tickets.open.first_entry().filter(|oldest| oldest.get().0.elapsed() >= limit.0)?;
        Some(oldest.remove().1)
    }
}

struct Aging {
    ages: Ages,
    open: Arc<Mutex<Open>>,
}

impl Aging {
    fn begun(&self) -> MutexGuard<'_, Open> {
        let mut open = self.open.lock();
        open.ticket.get_or_insert_with(|| {
            let Tickets { last, open } = &mut *self.ages.0.lock();
            *last += 1;
            open.insert(*last, (Instant::now(), Arc::downgrade(&self.open)));
            *last
        });
        open
    }
}

impl Open {
    fn work(&mut self) -> &mut LocalTransaction {
        self.work.as_mut().expect("only `abandon` takes it")
    }
}

impl Transaction for Aging {
    fn send(&mut self, address: &Address, message: Message) -> Result<(), Refusal> {
        self.begun().work().send(address, message)
    }

    fn settle(&mut self, deliveries: Box<dyn Held>, outcome: Outcome) {
        self.begun().work().settle(deliveries, outcome);
    }

    fn include(&mut self, record: Change) {
        self.open.lock().work().include(record);
    }

    fn abandon(self: Box<Self>) {
        let work = self.open.lock().work.take();
        work.into_iter().for_each(|work| Box::new(work).abandon());
    }

    fn poll_commit(&mut self, cx: &mut Context<'_>) -> Poll<Result<Position, Refusal>> {
        self.open.lock().work().poll_commit(cx)
    }
}

impl Drop for Aging {
    fn drop(&mut self) {
        if let Some(ticket) = self.open.lock().ticket.take() {
            self.ages.0.lock().open.remove(&ticket);
        }
    }
}
