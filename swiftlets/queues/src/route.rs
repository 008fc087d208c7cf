//! What an address means for sending, kept until the manager's generation moves.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use apus_kernel::services::{Destination, Expansion, LOOKUP_TOPIC, Origin, Refusal};
use apus_message::{Address, QueueName, Selector};

use crate::duplicates::DestinationHash;
use crate::manager::Manager;
use crate::queue::Queue;

/// In the order of their ids.
pub(crate) type Targets = Vec<(Arc<Queue>, Option<Selector>)>;

pub(crate) struct Route {
    generation: u64,
    pub targets: Targets,
    pub topic: Option<Arc<str>>,
    /// Absent if duplicates are not looked for.
    pub destination: Option<DestinationHash>,
}

pub(crate) struct Routes {
    address: Address,
    pub origin: Origin,
    pub client_id: Option<Arc<str>>,
    detects_duplicates: bool,
    /// By delivery mode, since each has its own lanes.
    cached: [Option<Arc<Route>>; 2],
}

impl Routes {
    pub fn new(address: Address, origin: Origin, detects_duplicates: bool) -> Self {
        Self { address, origin, client_id: None, detects_duplicates, cached: Default::default() }
    }

    pub fn forget(&mut self) {
        self.cached = Default::default();
    }

    pub fn get(&mut self, manager: &Manager, persistent: bool) -> Result<Arc<Route>, Refusal> {
        let cached = &mut self.cached[usize::from(persistent)];
        loop {
            let generation = manager.generation.load(Ordering::Acquire);
            if let Some(route) = cached.as_ref().filter(|route| route.generation == generation) {
                return Ok(route.clone());
            }
            let destination = &manager.resolve(&self.address, self.origin)?;
            let expansion = Expansion {
                destination,
                persistent,
                origin: self.origin,
                client_id: self.client_id.as_deref(),
            };
            let (address, topic) = match destination {
                Destination::Queue(name) => (Address::queue(name, None), None),
                Destination::RemoteQueue(name, router) => (Address::queue(name, Some(router)), None),
                Destination::Topic { topic, .. } => (Address::topic(topic), Some(topic.as_str().into())),
            };
            // What is temporary does not outlive the connection whose loss would cause a resend, and a
            // repeated lookup wants its answer.
            let is_the_routers_own = QueueName::is_reserved(&address.name) || address.name == LOOKUP_TOPIC;
            let destination = (self.detects_duplicates && !is_the_routers_own)
                .then(|| DestinationHash::of(&address.to_string()));
            *cached = manager
                .expand(expansion)?
                .map(|targets| Arc::new(Route { generation, targets, topic, destination }));
        }
    }
}
