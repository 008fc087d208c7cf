//! The topic manager: which topics exist, and who subscribes to them.

mod definition;
mod handles;
mod manager;
mod registered;
mod registry;
mod settings;

use std::sync::Arc;

use apus_kernel::services::{Access, Queues, Store, Topics};
use apus_kernel::{BoxError, Context, ServiceId, Settings, Swiftlet};
use async_trait::async_trait;

use crate::manager::TopicManager;
pub use crate::settings::{TopicSettings, TopicsSettings};

#[derive(Default)]
pub struct TopicsSwiftlet {
    manager: Option<Arc<TopicManager>>,
}

#[async_trait]
impl Swiftlet for TopicsSwiftlet {
    fn name(&self) -> &'static str {
        "topics"
    }

    fn gives(&self) -> Vec<ServiceId> {
        vec![ServiceId::of::<dyn Topics>()]
    }

    fn needs(&self) -> Vec<ServiceId> {
        vec![ServiceId::of::<dyn Access>(), ServiceId::of::<dyn Store>(), ServiceId::of::<dyn Queues>()]
    }

    async fn start(&mut self, context: &Context, settings: &Settings) -> Result<(), BoxError> {
        let (queues, manager) = (context.service::<dyn Queues>(), TopicManager::recover(context, settings)?);
        queues.set_topics(manager.clone());
        queues.add_expander(manager.clone());
        context.provide::<dyn Topics>(manager.clone());
        self.manager = Some(manager);
        Ok(())
    }

    fn open(&mut self, _context: &Context) {
        if let Some(manager) = &self.manager {
            manager.apply_rules();
        }
    }

    fn reload(&mut self, _context: &Context, settings: &Settings) {
        if let Some(manager) = &self.manager {
            manager.configure(settings);
            manager.apply_rules();
        }
    }
}
