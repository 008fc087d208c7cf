//! Lets a call in. Each call shows its credentials; what it may then do is checked where it is carried out.

use std::collections::BTreeMap;
use std::sync::Arc;

use apus_kernel::Context;
use apus_kernel::services::{Access, Identity, Login, Place, Principal, Refusal, Resource};
use hyper::header::{AUTHORIZATION, HeaderMap};
use parking_lot::Mutex;
use tokio_util::sync::CancellationToken;

/// One for each connection.
pub struct Gate {
    context: Context,
    pub access: Arc<dyn Access>,
    login: Login,
    /// Those who have called over it.
    users: Mutex<BTreeMap<Identity, Place>>,
    /// Ends the connection when one of their logins is revoked.
    pub closed: CancellationToken,
}

impl Gate {
    pub fn new(context: &Context, login: Login) -> Self {
        let (users, closed) = Default::default();
        Self { context: context.clone(), access: context.service(), login, users, closed }
    }

    pub fn has_users(&self) -> bool {
        !self.users.lock().is_empty()
    }

    /// Who calls, and the place that the call takes under their limits. Nobody, for a call that is open to all.
    pub async fn admit(
        &self,
        path: &str,
        headers: &HeaderMap,
    ) -> Result<Option<(Principal, Place)>, Refusal> {
        if path.starts_with("/grpc.health.") || path.starts_with("/grpc.reflection.") {
            return Ok(None);
        }
        let principal = self.log_in(headers).await?;
        let place = match path.strip_prefix("/apus.client.v1.Messaging/") {
            Some("Transact") => principal.reserve(Resource::Session)?,
            Some(_) => principal.reserve(Resource::Link)?,
            None => Box::new(()),
        };
        Ok(Some((principal, place)))
    }

    async fn log_in(&self, headers: &HeaderMap) -> Result<Principal, Refusal> {
        let header = headers.get(AUTHORIZATION).filter(|_| self.access.is_enforced());
        let password = header.map(|header| Login::basic_credentials(header.as_bytes())).transpose()?;
        let principal = self.access.log_in(Login { password, ..self.login.clone() }).await?;
        let mut users = self.users.lock();
        if let Some(identity) = principal.identity().filter(|identity| !users.contains_key(identity)) {
            users.insert(identity.clone(), principal.reserve(Resource::Connection)?);
            let (revoked, closed) = (principal.clone().revoked(), self.closed.clone());
            self.context.spawn(async move {
                closed.run_until_cancelled(revoked).await;
                closed.cancel();
            });
        }
        Ok(principal)
    }
}
