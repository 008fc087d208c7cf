//! Bridges: copies between this network's destinations, and destinations of other brokers.

mod amqp;
pub mod driver;
mod foreign;
mod hub;
pub mod jms;
mod local;
mod settings;
mod summary;

use std::sync::Arc;

use apus_kernel::services::{Access, BridgeReports, Queues, Store, Topics};
use apus_kernel::{BoxError, Context, ServiceId, Settings, Swiftlet};
use async_trait::async_trait;

use crate::hub::Hub;
pub use crate::settings::*;

#[derive(Default)]
pub struct BridgeSwiftlet {
    hub: Option<Arc<Hub>>,
}

#[async_trait]
impl Swiftlet for BridgeSwiftlet {
    fn name(&self) -> &'static str {
        "bridge"
    }

    fn gives(&self) -> Vec<ServiceId> {
        vec![ServiceId::of::<dyn BridgeReports>()]
    }

    fn needs(&self) -> Vec<ServiceId> {
        vec![
            ServiceId::of::<dyn Access>(),
            ServiceId::of::<dyn Store>(),
            ServiceId::of::<dyn Queues>(),
            ServiceId::of::<dyn Topics>(),
        ]
    }

    async fn start(&mut self, context: &Context, settings: &Settings) -> Result<(), BoxError> {
        let (queues, hub) = (context.service::<dyn Queues>(), Hub::recover(context, settings)?);
        queues.set_bridges(hub.clone());
        queues.add_expander(hub.clone());
        queues.invalidate();
        context.provide::<dyn BridgeReports>(hub.clone());
        self.hub = Some(hub);
        Ok(())
    }

    fn open(&mut self, _context: &Context) {
        self.hub.iter().for_each(|hub| hub.foreign.start_tasks());
    }

    fn reload(&mut self, _context: &Context, settings: &Settings) {
        if let Some(hub) = &self.hub {
            hub.configure(settings);
            hub.foreign.start_tasks();
        }
    }
}
