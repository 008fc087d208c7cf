//! JNDI: answers lookups from this router's own names first, and otherwise asks every other router.
//!
//! Queues, topics and factories are not registered here by anyone. They are read from the bus.

mod fan_out;
mod names;
mod protocol;
mod server;
mod settings;

use std::sync::Arc;

use apus_kernel::services::{Queues, Topics};
use apus_kernel::{BoxError, Context, ServiceId, Settings, Swiftlet};
use async_trait::async_trait;

use crate::names::Names;
use crate::server::Server;
pub use crate::settings::{FactorySettings, JndiSettings, RemoteQueue};

#[derive(Default)]
pub struct JndiSwiftlet {
    names: Option<Arc<Names>>,
}

#[async_trait]
impl Swiftlet for JndiSwiftlet {
    fn name(&self) -> &'static str {
        "jndi"
    }

    fn needs(&self) -> Vec<ServiceId> {
        vec![ServiceId::of::<dyn Queues>(), ServiceId::of::<dyn Topics>()]
    }

    async fn start(&mut self, context: &Context, settings: &Settings) -> Result<(), BoxError> {
        let names = Arc::new(Names::new(context, settings.section()));
        context.service::<dyn Queues>().set_aliases(names.clone());
        Server::start(context, names.clone())?;
        self.names = Some(names);
        Ok(())
    }

    fn reload(&mut self, context: &Context, settings: &Settings) {
        if let Some(names) = &self.names {
            *names.settings.write() = settings.section();
            context.service::<dyn Queues>().invalidate();
        }
    }
}
