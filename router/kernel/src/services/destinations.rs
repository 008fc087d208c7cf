//! What a client can do with queues and topics. Each call is checked against its grants, after aliases
//! have been followed, and again whenever the configuration changes.

use apus_message::{Address, Kind};

use crate::services::{
    Consumer, ConsumerOptions, Interest, Origin, Position, Refusal, RegisteredSubscription, Sender,
    SubscriptionName, TemporaryDestination, Transaction, WhenFull,
};

pub trait Destinations: Send + Sync {
    fn sender(&self, address: &Address, origin: Origin, full: WhenFull) -> Result<Box<dyn Sender>, Refusal>;

    /// `client_id` is as for `Sender::set_client_id`.
    fn transaction(&self, client_id: Option<&str>) -> Box<dyn Transaction>;

    /// Consumes from a queue of any router, or subscribes to a topic. A durable subscription is
    /// permanent once `Store::written`, read after this call, is synced.
    fn consumer(&self, address: &Address, options: &ConsumerOptions) -> Result<Box<dyn Consumer>, Refusal>;

    fn create_temporary(&self, kind: Kind) -> Result<Box<dyn TemporaryDestination>, Refusal>;

    /// Another user's subscription is not found.
    fn find_subscription(&self, name: &SubscriptionName) -> Option<Interest>;

    /// The rest are as in `Topics`.
    fn unsubscribe(&self, name: &SubscriptionName) -> Result<Position, Refusal>;

    fn register(
        &self,
        client_id: &str,
        name: &str,
        subscription: RegisteredSubscription,
    ) -> Result<Position, Refusal>;

    fn deregister(&self, client_id: &str, name: &str) -> Result<Position, Refusal>;

    fn registered(&self, client_id: &str, name: &str) -> Result<Option<RegisteredSubscription>, Refusal>;
}
