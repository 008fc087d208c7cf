//! The admin API. Each module lists its methods with the grants that they take, and every call, from
//! whichever port or router, passes the checks and the audit log here.

mod backup;
mod call;
mod delegation;
mod federation;
mod inventory;
pub mod json;
mod messages;
mod method;
mod names;
mod objects;
mod outboxes;
mod ping;
mod queues;
mod status;
mod traces;
mod why;

use std::collections::BTreeMap;
use std::sync::Arc;

use apus_kernel::Context;
use apus_kernel::services::{
    AdminError, Caller, Code, Identity, MAX_ADMIN_REQUEST_BYTES, Management, Refusal, Responses, RoutedCall,
    RoutedCalls,
};
use apus_message::RouterName;
use async_trait::async_trait;
use bytes::Bytes;

pub use self::call::Call;
use self::method::{Method, Needs};

pub type Answer<T> = Result<T, AdminError>;

pub(crate) struct Admin {
    context: Context,
    methods: BTreeMap<&'static str, Method>,
}

impl Admin {
    pub fn provide(context: &Context) {
        let groups = [
            backup::methods(),
            federation::methods(),
            inventory::methods(),
            messages::methods(),
            names::methods(),
            objects::methods(),
            outboxes::methods(),
            ping::methods(),
            queues::methods(),
            status::methods(),
            traces::methods(),
            why::methods(),
        ];
        let methods = groups.into_iter().flatten().map(|method| (method.name, method)).collect();
        let admin = Arc::new(Self { context: context.clone(), methods });
        context.service::<dyn RoutedCalls>().set_management(Arc::<Self>::downgrade(&admin));
        context.provide::<dyn Management>(admin.clone());
        context.provide(admin);
    }

    fn method(&self, name: &str, request: &[u8]) -> Answer<&Method> {
        check_size(request)?;
        self.methods.get(name).ok_or_else(|| {
            let (router, version) = (self.context.router(), env!("CARGO_PKG_VERSION"));
            let name = format!("{name:.64}");
            AdminError::new(
                Code::Unimplemented,
                format!("router `{router}` runs version {version}, which has no call {name:?}; upgrade it"),
            )
        })
    }

    async fn dispatch(
        &self,
        call: Call,
        router: Option<RouterName>,
        method: &Method,
        request: Bytes,
    ) -> Answer<Responses> {
        let Some(far) = router.filter(|router| router != self.context.router()) else {
            if let Needs::Router(right) = method.needs {
                call.principal.check_everything(right).map_err(|refusal| refuse(&call, method, refusal))?;
            }
            audit(&call, "", method, &request)?;
            return method.run(call, request).await;
        };
        // Nothing here can tell which of that router's destinations a call will touch.
        call.principal
            .check_router(method.needs.right(), &far)
            .map_err(|refusal| refuse_between_routers(&call, method, refusal))?;
        audit(&call, &format!(" router `{far}`"), method, &request)?;
        let routed = delegation::hand_over(&call, method.name, request);
        self.context.service::<dyn RoutedCalls>().call(&far, routed).await
    }
}

fn check_size(request: &[u8]) -> Answer<()> {
    if request.len() <= MAX_ADMIN_REQUEST_BYTES {
        return Ok(());
    }
    let limit = MAX_ADMIN_REQUEST_BYTES >> 10;
    Err(AdminError::new(Code::OutOfRange, format!("a request may have {limit} KiB at most")))
}

fn refuse(call: &Call, method: &Method, refusal: Refusal) -> AdminError {
    tracing::warn!(
        "{}: refused \"/apus.admin.v1.Admin/{}\" from {}: {refusal}",
        call.listener,
        method.name,
        call.peer
    );
    refusal.into()
}

/// An open console asks every router again and again, and shows who refuses.
fn refuse_between_routers(call: &Call, method: &Method, refusal: Refusal) -> AdminError {
    if ["GetStatus", "Why"].contains(&method.name) { refusal.into() } else { refuse(call, method, refusal) }
}

/// Logs a request that changes a router or shows its messages, before it is carried out.
fn audit(call: &Call, whom: &str, method: &Method, request: &Bytes) -> Answer<()> {
    if let Some(request) = method.for_audit(request)? {
        tracing::info!("audit: {} asks{whom} for {request:.1000}", call.asker());
    }
    Ok(())
}

#[async_trait]
impl Management for Admin {
    async fn call(
        &self,
        caller: Caller,
        router: Option<RouterName>,
        method: &str,
        request: Bytes,
    ) -> Answer<Responses> {
        let Caller { principal, listener, peer } = caller;
        let user = match principal.identity() {
            Some(Identity::User(name)) => Some(name.clone()),
            _ => None,
        };
        let call = Call { context: self.context.clone(), principal, listener, peer, user };
        self.dispatch(call, router, self.method(method, &request)?, request).await
    }

    async fn serve(&self, from: RouterName, routed: RoutedCall) -> Answer<Responses> {
        let method = self.method(&routed.method, &routed.request)?;
        let call = delegation::take_over(&self.context, &from, &routed);
        delegation::check(&call, &from, method.needs.right())
            .map_err(|refusal| refuse_between_routers(&call, method, refusal))?;
        self.dispatch(call, None, method, routed.request).await
    }
}
