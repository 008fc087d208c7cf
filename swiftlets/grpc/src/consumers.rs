//! The `Consume` calls that are open, so that a transaction can take deliveries over from them.

use std::collections::HashMap;
use std::sync::Arc;

use apus_kernel::services::Held;
use parking_lot::Mutex;
use tokio::sync::{mpsc, oneshot};
use tonic::Status;
use uuid::Uuid;

pub struct Wish {
    pub delivery_ids: Vec<u64>,
    pub answer: oneshot::Sender<Result<Box<dyn Held>, Status>>,
}

#[derive(Clone, Default)]
pub struct Consumers(Arc<Mutex<HashMap<String, mpsc::Sender<Wish>>>>);

/// A call's entry, for as long as it is kept.
pub struct Listing {
    consumers: Consumers,
    id: String,
    pub wishes: mpsc::Receiver<Wish>,
}

impl Consumers {
    /// The id is random, so that only the call's own client can name it.
    pub fn list(&self) -> Listing {
        let (id, (wish, wishes)) = (Uuid::new_v4().to_string(), mpsc::channel(1));
        self.0.lock().insert(id.clone(), wish);
        Listing { consumers: self.clone(), id, wishes }
    }

    pub async fn hold(&self, consumer_id: &str, delivery_ids: Vec<u64>) -> Result<Box<dyn Held>, Status> {
        let gone = || Status::aborted("the consumer has ended, so its messages are delivered again");
        let consumer = self.0.lock().get(consumer_id).cloned().ok_or_else(gone)?;
        let (answer, answered) = oneshot::channel();
        consumer.send(Wish { delivery_ids, answer }).await.map_err(|_| gone())?;
        answered.await.map_err(|_| gone())?
    }
}

impl Listing {
    pub fn id(&self) -> &str {
        &self.id
    }
}

impl Drop for Listing {
    fn drop(&mut self) {
        self.consumers.0.lock().remove(&self.id);
    }
}
