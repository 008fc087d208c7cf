//! Opens the send path in a client's name.

use std::sync::Arc;

use apus_kernel::services::{Origin, Queues, Refusal, Sender, WhenFull};
use apus_message::Address;

pub struct Senders {
    pub queues: Arc<dyn Queues>,
    pub client_id: String,
}

impl Senders {
    pub fn to(&self, address: &Address, when_full: WhenFull) -> Result<Box<dyn Sender>, Refusal> {
        let mut sender = self.queues.sender(address, Origin::Local, when_full)?;
        sender.set_client_id(&self.client_id);
        Ok(sender)
    }
}
