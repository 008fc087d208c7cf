//! The gRPC listener: turns the client and admin APIs into kernel calls, and no more.

mod admin;
mod connection;
mod consume;
mod lookup;
mod mapping;
mod message_id;
mod messaging;
mod names;
mod responses;
mod send;
mod status;

use std::net::SocketAddr;
use std::time::Duration;

use apus_kernel::services::{Naming, Queues, Relocation, Routes, Store, Traces};
use apus_kernel::{BoxError, Context, Listener, ServiceId, Settings, Span, Swiftlet};
use apus_proto::admin::admin_server::AdminServer;
use apus_proto::client::messaging_server::MessagingServer;
use async_trait::async_trait;
use serde::{Deserialize, Serialize};

use crate::admin::AdminApi;
use crate::messaging::MessagingApi;

/// A request may exceed `max-message-size` by this much, since protobuf and AMQP encode differently.
const ENCODING_ALLOWANCE_BYTES: u64 = 64 * 1024;
const MAX_ADMIN_REQUEST_BYTES: usize = 64 * 1024;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct GrpcSettings {
    /// Without it the port stays closed.
    pub listen: Option<SocketAddr>,
    /// A client that answers no ping for this long is disconnected.
    pub idle_timeout: Span,
}

impl Default for GrpcSettings {
    fn default() -> Self {
        Self { listen: None, idle_timeout: Span::seconds(60) }
    }
}

#[derive(Default)]
pub struct GrpcSwiftlet {
    bound: Option<(Listener, tonic::service::Routes, Duration)>,
}

#[async_trait]
impl Swiftlet for GrpcSwiftlet {
    fn name(&self) -> &'static str {
        "grpc"
    }

    fn needs(&self) -> Vec<ServiceId> {
        vec![
            ServiceId::of::<dyn Store>(),
            ServiceId::of::<dyn Queues>(),
            ServiceId::of::<dyn Relocation>(),
            ServiceId::of::<dyn Routes>(),
            ServiceId::of::<dyn Naming>(),
            ServiceId::of::<dyn Traces>(),
        ]
    }

    async fn start(&mut self, context: &Context, settings: &Settings) -> Result<(), BoxError> {
        let GrpcSettings { listen, idle_timeout } = settings.section();
        let Some(address) = listen else { return Ok(()) };
        let listener = Listener::bind(context, &settings.router, self.name(), address).await?;

        let max_message_size = settings.router.max_message_size;
        let messaging = MessagingServer::new(MessagingApi::new(context, max_message_size))
            .max_decoding_message_size(usize::try_from(max_message_size.0 + ENCODING_ALLOWANCE_BYTES)?);
        let admin =
            AdminServer::new(AdminApi::new(context)).max_decoding_message_size(MAX_ADMIN_REQUEST_BYTES);
        let services = tonic::service::Routes::new(messaging).add_service(admin).prepare();
        self.bound = Some((listener, services, idle_timeout.0));
        Ok(())
    }

    fn open(&mut self, context: &Context) {
        if let Some((listener, services, idle_timeout)) = self.bound.take() {
            context.spawn(connection::accept(context.clone(), listener, services, idle_timeout));
        }
    }
}
