//! Users, groups and peers: who may connect, and what each may do. What is not granted is denied.

mod denials;
mod grant;
mod holder;
mod login;
mod password;
mod settings;
mod throttle;

use std::sync::Arc;

use apus_kernel::services::Access;
use apus_kernel::{BoxError, Context, ServiceId, Settings, Swiftlet};
use async_trait::async_trait;

use crate::login::Gate;
pub use crate::password::hash_password;
pub use crate::settings::AuthSettings;

/// It needs nothing, so it is reloaded before the queue manager has everybody's rights checked again.
#[derive(Default)]
pub struct AuthSwiftlet {
    gate: Option<Arc<Gate>>,
}

#[async_trait]
impl Swiftlet for AuthSwiftlet {
    fn name(&self) -> &'static str {
        "auth"
    }

    fn gives(&self) -> Vec<ServiceId> {
        vec![ServiceId::of::<dyn Access>()]
    }

    async fn start(&mut self, context: &Context, settings: &Settings) -> Result<(), BoxError> {
        let gate = Gate::new(context.router().clone(), settings.section());
        context.provide::<dyn Access>(gate.clone());
        self.gate = Some(gate);
        Ok(())
    }

    fn reload(&mut self, _context: &Context, settings: &Settings) {
        self.gate.iter().for_each(|gate| gate.configure(settings.section()));
    }
}
