//! A user or a router, as the rest of the router sees it.

use std::sync::Arc;

use apus_kernel::services::{Grants, Identity, Place, Refusal, Resource, Right};
use apus_message::{Address, TopicPattern};
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use crate::login::Gate;

pub(crate) struct Holder {
    pub gate: Arc<Gate>,
    pub identity: Identity,
    pub revoked: CancellationToken,
}

struct Reservation(Arc<Gate>, (Identity, Resource));

impl Drop for Reservation {
    fn drop(&mut self) {
        let mut in_use = self.0.in_use.lock();
        let count = in_use.get_mut(&self.1).expect("it was counted");
        *count -= 1;
        if *count == 0 {
            in_use.remove(&self.1);
        }
    }
}

impl Grants for Holder {
    fn identity(&self) -> &Identity {
        &self.identity
    }

    fn covers(&self, right: Right, subject: &Address) -> bool {
        self.gate
            .state
            .read()
            .settings
            .grants(&self.identity, right)
            .any(|grant| grant.covers(subject, &self.gate.here))
    }

    fn covers_every_router(&self, right: Right) -> bool {
        self.gate.state.read().settings.grants(&self.identity, right).any(|grant| grant.covers_every_router())
    }

    fn overlaps(&self, right: Right, topics: &TopicPattern) -> bool {
        self.gate.state.read().settings.grants(&self.identity, right).any(|grant| grant.overlaps(topics))
    }

    fn note_denial(&self, right: Right, subject: &Address) {
        self.gate.denials.lock().note(&self.identity, right, subject, Instant::now());
    }

    fn reserve(&self, resource: Resource) -> Result<Place, Refusal> {
        let (key, limit) = self.gate.state.read().settings.limit(&self.identity, resource);
        let (what, mut in_use) = ((self.identity.clone(), resource), self.gate.in_use.lock());
        let count = in_use.entry(what.clone()).or_default();
        if *count >= limit {
            let who = &self.identity;
            return Err(Refusal::LimitReached(format!(
                "{who} has reached its limit of {limit} {}; close some, or raise `auth.limits.{key}`",
                key.replace('-', " ")
            )));
        }
        *count += 1;
        Ok(Box::new(Reservation(self.gate.clone(), what)))
    }

    fn revoked(&self) -> &CancellationToken {
        &self.revoked
    }
}
