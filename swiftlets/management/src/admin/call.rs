//! What a method knows of the call that it answers.

use std::sync::Arc;

use apus_kernel::Context;
use apus_kernel::services::{AdminError, Code, Identity, Position, Principal, RoutedCalls, Store};
use apus_message::RouterName;
use apus_proto::admin::Unary;
use futures_util::TryStreamExt;

use super::{Admin, Answer};

#[derive(Clone)]
pub struct Call {
    pub context: Context,
    /// For a call from another router: what both that router and its user may do.
    pub principal: Principal,
    pub(super) listener: &'static str,
    pub(super) peer: String,
    /// The name under which the user has logged in, here or at the router that calls.
    pub(super) user: Option<String>,
}

impl Call {
    pub fn service<S: ?Sized + Send + Sync + 'static>(&self) -> Arc<S> {
        self.context.service()
    }

    pub async fn synced(&self, position: Position) -> Answer<()> {
        Ok(self.service::<dyn Store>().synced(position).await?)
    }

    /// Calls any router, this one included, with the same user's rights.
    pub async fn ask<R: Unary>(&self, router: &RouterName, request: R) -> Answer<R::Response> {
        let (admin, request) = (self.service::<Admin>(), request.encode_to_vec());
        let method = admin.method(R::METHOD, &request)?;
        let mut responses =
            admin.dispatch(self.clone(), Some(router.clone()), method, request.into()).await?;
        let unreadable =
            || AdminError::new(Code::Internal, format!("the answer of router `{router}` cannot be read"));
        let response = responses.try_next().await?.ok_or_else(unreadable)?;
        prost::Message::decode(response).map_err(|_| unreadable())
    }

    /// One round trip to another router, which takes no grant.
    pub async fn echo(&self, router: &RouterName) -> Answer<()> {
        self.service::<dyn RoutedCalls>().echo(router).await
    }

    /// For the audit log.
    pub(super) fn asker(&self) -> String {
        match self.principal.identity() {
            Some(Identity::Router(_)) => self.principal.to_string(),
            _ => format!("{} at {}", self.principal, self.peer),
        }
    }
}
