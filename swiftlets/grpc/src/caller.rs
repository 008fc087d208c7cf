//! Who has made a call.

use std::fmt;
use std::net::SocketAddr;
use std::sync::Arc;

use apus_kernel::services::{Access, ConsumerOptions, Destinations, Identity, Principal, Queues, Refusal};
use apus_kernel::{Context, ListedConnection, Space};
use apus_message::Address;
use tonic::Status;

use crate::client_ids::ConnectionIds;
use crate::status;

/// The client at the other end of a connection. Each of its calls carries this as an extension.
#[derive(Clone)]
pub struct Caller {
    pub context: Context,
    pub peer: SocketAddr,
    pub connection: Arc<ListedConnection>,
    pub client_ids: ConnectionIds,
    pub principal: Principal,
}

impl Caller {
    /// It has no grants until a call has logged in.
    pub fn new(context: &Context, peer: SocketAddr, tls: bool) -> Self {
        let principal = context.service::<dyn Access>().principal(Identity::User(String::new()));
        Self {
            context: context.clone(),
            peer,
            connection: Arc::new(context.clients().add("grpc", peer, tls, context.now())),
            client_ids: ConnectionIds::new(context.client_ids()),
            principal,
        }
    }

    pub fn of<T>(call: &tonic::Request<T>) -> Self {
        call.extensions().get::<Self>().expect("`serve` adds it to every call").clone()
    }

    /// What every consumer of this client has.
    pub fn consumer_options(&self) -> ConsumerOptions {
        ConsumerOptions { connection: Some(self.connection.id()), ..ConsumerOptions::default() }
    }

    pub fn destinations(&self) -> Arc<dyn Destinations> {
        self.context.service::<dyn Queues>().acting_for(&self.principal)
    }

    /// Logs a request that changes the router, before it is carried out.
    pub fn audited<T: fmt::Debug>(call: &tonic::Request<T>) -> Self {
        let caller = Self::of(call);
        tracing::info!(
            "audit: {} at {} asks for {:.1000}",
            caller.principal,
            caller.peer,
            format!("{:?}", call.get_ref())
        );
        caller
    }

    /// Traces whether a call got its sender or consumer.
    pub fn opened<T>(&self, role: &str, address: &Address, opened: Result<T, Refusal>) -> Result<T, Status> {
        let address = address.without_kind();
        match &opened {
            Ok(_) => self.trace(Some(&address), format_args!("opened a {role}")),
            Err(refusal) => self.trace(Some(&address), format_args!("was refused a {role}: {refusal}")),
        }
        opened.map_err(status::refused)
    }

    /// Without a name, the event goes under the client's socket address.
    pub fn trace(&self, name: Option<&str>, event: fmt::Arguments<'_>) {
        if self.context.tracer().is_on(Space::Protocol) {
            let peer = self.peer.to_string();
            self.context.tracer().event(
                Space::Protocol,
                name.unwrap_or(&peer),
                format_args!("grpc {peer} {event}"),
            );
        }
    }
}
