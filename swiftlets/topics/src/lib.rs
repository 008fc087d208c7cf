//! The topic manager: which topics exist, and their non-durable subscriptions.

mod settings;
mod subscriptions;

use std::sync::Arc;

use apus_kernel::services::{Queues, Topics};
use apus_kernel::{BoxError, Context, ServiceId, Settings, Swiftlet};
use async_trait::async_trait;

pub use crate::settings::{TopicSettings, TopicsSettings};
use crate::subscriptions::TopicManager;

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
        vec![ServiceId::of::<dyn Queues>()]
    }

    async fn start(&mut self, context: &Context, settings: &Settings) -> Result<(), BoxError> {
        let (queues, manager) = (context.service::<dyn Queues>(), TopicManager::new(context));
        manager.configure(settings);
        queues.set_topics(manager.clone());
        queues.add_expander(manager.clone());
        context.provide::<dyn Topics>(manager.clone());
        self.manager = Some(manager);
        Ok(())
    }

    fn reload(&mut self, _context: &Context, settings: &Settings) {
        if let Some(manager) = &self.manager {
            manager.configure(settings);
        }
    }
}
