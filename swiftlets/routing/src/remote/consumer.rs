//! The handles through which a client consumes from another router's queue.

use std::sync::Arc;
use std::task::{self, Poll};

use apus_kernel::Context;
use apus_kernel::services::{Consumer, Delivery, Held, Outcome, Position, Store, Taken};
use futures_util::task::AtomicWaker;
use parking_lot::Mutex;
use tokio::sync::Notify;

use super::standing::Standing;

pub(super) struct Shared {
    context: Context,
    store: Arc<dyn Store>,
    pub standing: Mutex<Standing>,
    client: AtomicWaker,
    changed: Notify,
}

impl Shared {
    pub fn new(context: &Context, browses: bool) -> Arc<Self> {
        Arc::new(Self {
            context: context.clone(),
            store: context.service(),
            standing: Mutex::new(Standing::new(browses)),
            client: AtomicWaker::new(),
            changed: Notify::new(),
        })
    }

    fn act<R>(&self, step: impl FnOnce(&mut Standing) -> R) -> R {
        let result = step(&mut self.standing.lock());
        self.changed.notify_waiters();
        result
    }

    /// For what happens on the way to the home, which the client has to hear of.
    pub fn report(&self, step: impl FnOnce(&mut Standing)) {
        self.act(step);
        self.client.wake();
    }

    /// Cancel-safe.
    pub async fn until(&self, condition: impl Fn(&Standing) -> bool) {
        loop {
            let changed = self.changed.notified();
            if condition(&self.standing.lock()) {
                return;
            }
            changed.await;
        }
    }
}

pub(super) struct RemoteConsumer(pub Arc<Shared>);

impl Consumer for RemoteConsumer {
    fn set_credit(&mut self, credit: u32) {
        self.0.act(|standing| standing.set_credit(credit));
    }

    fn poll_take(&mut self, cx: &mut task::Context<'_>, deliveries: &mut Vec<Delivery>) -> Poll<Taken> {
        self.0.client.register(cx.waker());
        self.0.act(|standing| standing.take(deliveries))
    }

    /// The home hears of it shortly. If the path breaks first, it delivers the messages again.
    fn settle(&mut self, numbers: &[Position], outcome: Outcome) -> Position {
        self.0.act(|standing| standing.settle(numbers, false, outcome));
        Position(0)
    }

    fn hold(&mut self, numbers: &[Position]) -> Box<dyn Held> {
        self.0.standing.lock().hold(numbers);
        Box::new(RemoteHeld { shared: self.0.clone(), numbers: numbers.into(), outcome: Outcome::Failed })
    }
}

impl Drop for RemoteConsumer {
    fn drop(&mut self) {
        self.0.act(Standing::leave);
    }
}

/// Settled when it is dropped.
struct RemoteHeld {
    shared: Arc<Shared>,
    numbers: Vec<Position>,
    outcome: Outcome,
}

impl Held for RemoteHeld {
    fn count(&self) -> usize {
        self.numbers.len()
    }

    fn settle_after(mut self: Box<Self>, position: Position, outcome: Outcome) {
        let (context, store) = (self.shared.context.clone(), self.shared.store.clone());
        if store.durable() >= position {
            self.outcome = outcome;
            return;
        }
        // Until the commit is synced, a crash could still undo what was sent in exchange for them.
        context.spawn(async move {
            if store.synced(position).await.is_ok() {
                self.settle_after(Position(0), outcome);
            }
        });
    }

    fn abandon(mut self: Box<Self>) {
        self.outcome = Outcome::Abandoned;
    }
}

impl Drop for RemoteHeld {
    fn drop(&mut self) {
        self.shared.act(|standing| standing.settle(&self.numbers, true, self.outcome.clone()));
        if self.outcome == Outcome::Abandoned {
            self.shared.client.wake();
        }
    }
}
