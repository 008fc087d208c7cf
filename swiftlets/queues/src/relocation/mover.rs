//! Carries a relocated queue's messages into the lane to its new home, each in one commit with its
//! removal, and deletes the queue once it is empty. From then on senders use that lane directly.

use std::future::poll_fn;
use std::sync::Arc;
use std::time::Duration;

use apus_kernel::services::{Consumer, Delivery, Outcome, Queues, Refusal};
use apus_message::Address;
use tokio::time::{sleep, timeout};

use crate::consumer::QueueConsumer;
use crate::manager::Manager;

const BATCH: u32 = 1024;
/// How often it looks whether consumers have settled the last messages that they held.
const EMPTY_CHECK: Duration = Duration::from_millis(100);
const RETRY_PAUSE: Duration = Duration::from_secs(1);

/// Ends when the queue is gone, or has been relocated back.
pub(super) async fn run(manager: Arc<Manager>, mut consumer: QueueConsumer, to: Address) {
    let (queue, seat, mut taken) = (consumer.queue.clone(), consumer.seat, Vec::new());
    let consumer: &mut (dyn Consumer + 'static) = &mut consumer;
    while queue.locked.lock().state.is_mover(seat) && !manager.remove_moved(&queue) {
        consumer.set_credit(BATCH);
        if timeout(EMPTY_CHECK, consumer.take(&mut taken)).await == Ok(true)
            && let Err(refusal) = carry(&manager, consumer, std::mem::take(&mut taken), &to).await
        {
            tracing::warn!("cannot move the messages of `{}` yet: {refusal}", queue.label());
            sleep(RETRY_PAUSE).await;
        }
        tokio::task::coop::consume_budget().await;
    }
}

async fn carry(
    manager: &Manager,
    from: &mut dyn Consumer,
    taken: Vec<Delivery>,
    to: &Address,
) -> Result<(), Refusal> {
    let numbers: Vec<_> = taken.iter().map(|delivery| delivery.number).collect();
    let mut transaction = manager.moving_transaction();
    if let Err(refusal) = taken.into_iter().try_for_each(|delivery| transaction.send(to, delivery.message)) {
        from.settle(&numbers, Outcome::Released);
        return Err(refusal);
    }
    transaction.settle(from.hold(&numbers), Outcome::Accepted);
    // Giving up would count as a failed delivery.
    while poll_fn(|cx| transaction.poll_commit(cx)).await.is_err() {
        sleep(RETRY_PAUSE).await;
    }
    Ok(())
}
