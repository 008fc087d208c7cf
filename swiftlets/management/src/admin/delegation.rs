//! A router calling another for a user. The far router knows the grants of the near one and only the near
//! one knows the user's, so it says how far those reach, and the call may do what both permit.

use std::fmt;
use std::sync::Arc;

use apus_kernel::Context;
use apus_kernel::services::{
    Access, Grants, Identity, Place, Principal, Reach, Refusal, Resource, Right, RoutedCall, Routes,
};
use apus_message::{Address, RouterName, TopicPattern};
use bytes::Bytes;
use tokio_util::sync::CancellationToken;

use super::Call;

const MAX_USER_CHARS: usize = 128;

pub(super) fn hand_over(call: &Call, method: &str, request: Bytes) -> RoutedCall {
    let reach = |right| {
        if call.principal.check_every_router(right).is_ok() {
            return Reach::Everywhere;
        }
        let others = call.service::<dyn Routes>().routers().into_iter().map(|router| router.name);
        let routers = others.chain([call.context.router().clone()]);
        Reach::Routers(routers.filter(|router| call.principal.check_router(right, router).is_ok()).collect())
    };
    let (monitors, administers) = (reach(Right::Monitor), reach(Right::Administer));
    RoutedCall { method: method.into(), request, user: call.user.clone(), monitors, administers }
}

pub(super) fn take_over(context: &Context, from: &RouterName, routed: &RoutedCall) -> Call {
    let identity = Identity::Router(from.clone());
    let user: Option<String> = routed.user.as_ref().map(|user| user.chars().take(MAX_USER_CHARS).collect());
    let access = context.service::<dyn Access>();
    // See `check`; this holds for what a method checks by itself.
    let is_nameless = user.is_none() && access.is_enforced();
    let delegate = Delegate {
        router: access.principal(identity.clone()),
        identity,
        user: user.clone(),
        here: context.router().clone(),
        monitors: routed.monitors.clone(),
        administers: if is_nameless { Reach::Routers([].into()) } else { routed.administers.clone() },
        revoked: CancellationToken::new(),
    };
    let (principal, peer) = (Principal(Some(Arc::new(delegate))), format!("router `{from}`"));
    Call { context: context.clone(), principal, listener: "routing", peer, user }
}

pub(super) fn check(call: &Call, from: &RouterName, right: Right) -> Result<(), Refusal> {
    let access = call.service::<dyn Access>();
    access.principal(Identity::Router(from.clone())).check_everything(right).map_err(|refusal| {
        Refusal::NotPermitted(format!("{refusal}; give it one through its `groups` under `auth.routers`"))
    })?;
    // Or whoever reaches that router's port would administer this one, and the audit log could name nobody.
    if right != Right::Monitor && call.user.is_none() && access.is_enforced() {
        return Err(Refusal::NotPermitted(format!(
            "only a user who has logged in may administer this router, and router `{from}` has no users; \
             give it an `auth` section"
        )));
    }
    call.principal.check_everything(right)
}

struct Delegate {
    router: Principal,
    identity: Identity,
    user: Option<String>,
    here: RouterName,
    monitors: Reach,
    administers: Reach,
    revoked: CancellationToken,
}

impl Delegate {
    /// Whatever is more than watching takes the user's `administer`.
    fn reach(&self, right: Right) -> &Reach {
        if right == Right::Monitor { &self.monitors } else { &self.administers }
    }
}

impl Grants for Delegate {
    fn identity(&self) -> &Identity {
        &self.identity
    }

    fn describe(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.user {
            Some(user) => write!(formatter, "user {user:?} through {}", self.identity),
            None => write!(formatter, "an anonymous user through {}", self.identity),
        }
    }

    fn covers(&self, right: Right, subject: &Address) -> bool {
        self.router.permits(right, subject)
            && self.reach(right).includes(subject.router.as_ref().unwrap_or(&self.here))
    }

    fn covers_every_router(&self, right: Right) -> bool {
        self.router.check_every_router(right).is_ok() && *self.reach(right) == Reach::Everywhere
    }

    fn overlaps(&self, right: Right, topics: &TopicPattern) -> bool {
        self.router.check_some(right, topics).is_ok() && self.reach(right).includes(&self.here)
    }

    fn reserve(&self, resource: Resource) -> Result<Place, Refusal> {
        self.router.reserve(resource)
    }

    fn revoked(&self) -> &CancellationToken {
        &self.revoked
    }
}
