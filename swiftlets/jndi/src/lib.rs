//! JNDI: answers lookups from this router's own names first, and otherwise asks every other router. It
//! also replicates its names into directories.
//!
//! Queues, topics and factories are not registered here by anyone. They are read from the bus.

mod alias;
mod bindings;
mod catalog;
mod directory;
mod factory;
mod fan_out;
mod names;
mod protocol;
mod questions;
mod replication;
mod rights;
mod server;
mod settings;
mod shared;

use std::sync::Arc;

use apus_kernel::services::{Access, Listing, Naming, Queues, ReplicationStatus, Routes, Store, Topics};
use apus_kernel::{BoxError, Context, ServiceId, Settings, Swiftlet};
use async_trait::async_trait;
use tokio::sync::{Notify, watch};

pub use crate::alias::{Alias, AliasType};
use crate::catalog::Catalog;
use crate::directory::Directory;
pub use crate::factory::FactorySettings;
use crate::names::Names;
pub use crate::replication::ReplicationSettings;
use crate::replication::{Objects, Replications};
pub use crate::settings::{JndiSettings, RemoteQueue};

struct Jndi {
    directory: Arc<Directory>,
    objects: watch::Sender<Objects>,
    replications: Replications,
    reconfigured: Arc<Notify>,
}

impl Jndi {
    fn replicate(&self) {
        self.replications.configure(&self.directory.names.settings.read().replications);
        self.reconfigured.notify_one();
    }
}

#[async_trait]
impl Naming for Jndi {
    async fn list(&self, network: bool) -> Listing {
        self.directory.list(network).await
    }

    fn replications(&self) -> Vec<ReplicationStatus> {
        self.replications.status()
    }
}

#[derive(Default)]
pub struct JndiSwiftlet {
    jndi: Option<Arc<Jndi>>,
}

#[async_trait]
impl Swiftlet for JndiSwiftlet {
    fn name(&self) -> &'static str {
        "jndi"
    }

    fn gives(&self) -> Vec<ServiceId> {
        vec![ServiceId::of::<dyn Naming>()]
    }

    fn needs(&self) -> Vec<ServiceId> {
        // Routing says which routers are known, and so whose shared aliases to keep.
        let routes = ServiceId::of::<dyn Routes>();
        vec![
            ServiceId::of::<dyn Access>(),
            ServiceId::of::<dyn Store>(),
            ServiceId::of::<dyn Queues>(),
            ServiceId::of::<dyn Topics>(),
            routes,
        ]
    }

    async fn start(&mut self, context: &Context, settings: &Settings) -> Result<(), BoxError> {
        let names = Arc::new(Names::new(context, settings.section()));
        context.service::<dyn Queues>().set_aliases(names.clone());
        let (directory, objects) = (Arc::new(Directory::new(context, names)?), watch::Sender::default());
        server::start(&directory)?;
        let replications = Replications::new(context, objects.clone());
        let jndi = Arc::new(Jndi { directory, objects, replications, reconfigured: Arc::default() });
        context.provide::<dyn Naming>(jndi.clone());
        self.jndi = Some(jndi);
        Ok(())
    }

    fn open(&mut self, context: &Context) {
        let Some(jndi) = &self.jndi else { return };
        jndi.replicate();
        let (directory, objects, reconfigured) =
            (jndi.directory.clone(), jndi.objects.clone(), jndi.reconfigured.clone());
        context.spawn(Catalog { directory, objects, reconfigured }.maintain());
        let names = jndi.directory.names.clone();
        context.spawn(async move { names.shared.follow_routers().await });
    }

    fn reload(&mut self, context: &Context, settings: &Settings) {
        let Some(jndi) = &self.jndi else { return };
        *jndi.directory.names.settings.write() = settings.section();
        context.service::<dyn Queues>().invalidate();
        jndi.replicate();
    }
}
