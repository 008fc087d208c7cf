//! Opens the send path in a client's name.

use std::sync::Arc;

use apus_kernel::services::{Destinations, Origin, Refusal, Sender, WhenFull};
use apus_message::Address;

pub struct Senders {
    pub destinations: Arc<dyn Destinations>,
    pub client_id: String,
}

impl Senders {
    pub fn to(&self, address: &Address, when_full: WhenFull) -> Result<Box<dyn Sender>, Refusal> {
        let mut sender = self.destinations.sender(address, Origin::Local, when_full)?;
        sender.set_client_id(&self.client_id);
        Ok(sender)
    }
}
