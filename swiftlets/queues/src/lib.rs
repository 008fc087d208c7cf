//! The queue manager, and the one send path: resolve the address, expand it to a set of queues,
//! reserve room in all of them, commit once.

mod aging;
mod audience;
mod backlog;
mod browser;
mod catalog;
mod chores;
mod commit;
mod consumer;
mod dead_letters;
mod duplicates;
mod guard;
mod manager;
pub mod offline;
mod policy;
mod publish;
mod queue;
mod relocation;
mod removal;
mod resolve;
mod rights;
mod roster;
mod route;
mod sender;
mod service;
mod settings;
mod state;
mod transaction;

use std::sync::Arc;

use apus_kernel::services::{Backlogs, Queues, Relocation, Store};
use apus_kernel::{BoxError, Context, ServiceId, Settings, Swiftlet};
use async_trait::async_trait;

use crate::manager::Manager;
pub use crate::settings::{ConsumerMode, QueuePattern, QueueSettings, QueuesSettings};

#[derive(Default)]
pub struct QueuesSwiftlet {
    manager: Option<Arc<Manager>>,
}

#[async_trait]
impl Swiftlet for QueuesSwiftlet {
    fn name(&self) -> &'static str {
        "queues"
    }

    fn gives(&self) -> Vec<ServiceId> {
        vec![
            ServiceId::of::<dyn Queues>(),
            ServiceId::of::<dyn Relocation>(),
            ServiceId::of::<dyn Backlogs>(),
        ]
    }

    fn needs(&self) -> Vec<ServiceId> {
        vec![ServiceId::of::<dyn Store>()]
    }

    async fn start(&mut self, context: &Context, settings: &Settings) -> Result<(), BoxError> {
        let manager = Manager::recover(context, settings)?;
        context.provide::<dyn Queues>(manager.clone());
        context.provide::<dyn Relocation>(manager.clone());
        context.provide::<dyn Backlogs>(manager.clone());
        self.manager = Some(manager);
        Ok(())
    }

    fn open(&mut self, context: &Context) {
        if let Some(manager) = &self.manager {
            context.spawn(manager.ages.clone().watch(context.limits().transaction_age));
            manager.apply_policies();
            manager.resume_moves();
        }
    }

    fn reload(&mut self, _context: &Context, settings: &Settings) {
        if let Some(manager) = &self.manager {
            manager.configure(settings);
            manager.apply_policies();
        }
    }

    async fn stop(&mut self) {
        // The hooks hold the manager, which would otherwise never be freed.
        if let Some(manager) = self.manager.take() {
            let hooks = std::mem::take(&mut *manager.hooks.write());
            drop(hooks);
        }
    }
}
