//! The interface of a router's plugins.

use std::any::{TypeId, type_name};

use async_trait::async_trait;

use crate::{Context, Settings};

pub type BoxError = Box<dyn std::error::Error + Send + Sync>;

/// Names a service by its trait: `ServiceId::of::<dyn Store>()`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct ServiceId {
    id: TypeId,
    pub(crate) name: &'static str,
}

impl ServiceId {
    pub fn of<S: ?Sized + 'static>() -> Self {
        Self { id: TypeId::of::<S>(), name: type_name::<S>() }
    }
}

#[async_trait]
pub trait Swiftlet: Send + Sync {
    fn name(&self) -> &'static str;

    /// The services that `start` provides.
    fn gives(&self) -> Vec<ServiceId> {
        Vec::new()
    }

    /// The services whose swiftlets must start before this one and stop after it.
    fn needs(&self) -> Vec<ServiceId> {
        Vec::new()
    }

    /// Recovers state, binds ports and registers with other swiftlets, but serves nobody yet.
    async fn start(&mut self, context: &Context, settings: &Settings) -> Result<(), BoxError>;

    /// Asked after `start` and after `reload`: settings that all later swiftlets get instead.
    fn amended_settings(&self) -> Option<Settings> {
        None
    }

    /// Begins to serve. Every swiftlet has started by now, so the send path is complete.
    fn open(&mut self, _context: &Context) {}

    /// Applies settings that have been validated and differ in reloadable keys only.
    fn reload(&mut self, _context: &Context, _settings: &Settings) {}

    /// Releases what is left once the swiftlet's tasks have ended.
    async fn stop(&mut self) {}
}
