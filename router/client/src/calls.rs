//! The client API's calls that have one answer.

use std::time::Duration;

use apus_proto::client::{
    CheckSubscriptionRequest, CheckSubscriptionResponse, DeregisterSubscriptionRequest, LookupRequest,
    LookupResponse, Message, RegisterSubscriptionRequest, Registration, RequestRequest, UnsubscribeRequest,
};

use crate::connection::Connection;
use crate::{Client, Error};

impl Client {
    /// A name that is not found is no error: see the `status` of the answer.
    pub async fn lookup(&self, name: &str) -> Result<LookupResponse, Error> {
        let request = LookupRequest { name: name.into() };
        self.ask(request, |router, request| async move { router.messaging().lookup(request).await }).await
    }

    /// Sends a request and returns its reply. Without a `reply_to` it gets a temporary queue.
    pub async fn request(
        &self,
        address: &str,
        message: Message,
        timeout: Duration,
    ) -> Result<Message, Error> {
        let request = RequestRequest {
            address: address.into(),
            message: Some(message),
            timeout_ms: timeout.as_millis().max(1).try_into().unwrap_or(u32::MAX),
            headers_as_properties: false,
            client_id: self.client_id.clone(),
        };
        let call = |router: Connection, request| async move {
            router.messaging().request(self.sending(request)).await
        };
        Ok(self.ask(request, call).await?.reply.unwrap_or_default())
    }

    /// Deletes a durable subscription of this client's id, or a shared one of clients that have none.
    pub async fn unsubscribe(&self, name: &str) -> Result<(), Error> {
        let request = UnsubscribeRequest { client_id: self.client_id.clone(), name: name.into() };
        self.ask(request, |router, request| async move { router.messaging().unsubscribe(request).await })
            .await
            .map(drop)
    }

    /// Ties a topic to a queue, in place of whatever is registered under that client id and name.
    pub async fn register_subscription(&self, registration: Registration) -> Result<(), Error> {
        let request = RegisterSubscriptionRequest { registration: Some(registration) };
        self.ask(
            request,
            |router, request| async move { router.messaging().register_subscription(request).await },
        )
        .await
        .map(drop)
    }

    pub async fn deregister_subscription(&self, client_id: &str, name: &str) -> Result<(), Error> {
        let request = DeregisterSubscriptionRequest { client_id: client_id.into(), name: name.into() };
        self.ask(request, |router, request| async move {
            router.messaging().deregister_subscription(request).await
        })
        .await
        .map(drop)
    }

    pub async fn check_subscription(
        &self,
        registration: Registration,
    ) -> Result<CheckSubscriptionResponse, Error> {
        let request = CheckSubscriptionRequest { registration: Some(registration) };
        self.ask(
            request,
            |router, request| async move { router.messaging().check_subscription(request).await },
        )
        .await
    }
}
