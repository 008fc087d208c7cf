//! The gRPC listener: turns the client and admin APIs into kernel calls, and no more.

mod admin;
mod browse;
mod caller;
mod client_ids;
mod connection;
mod consume;
mod consumers;
mod gate;
mod lookup;
mod mapping;
mod messaging;
mod metered;
mod request;
mod responses;
mod resumable;
mod send;
mod status;
mod subscriptions;
mod transact;

use std::net::SocketAddr;

use apus_kernel::services::{Access, Management, Naming, Queues, Relocation, Routes, Store, Topics};
use apus_kernel::{BoxError, Context, Listener, ServiceId, Settings, Span, Swiftlet};
use apus_proto::client::messaging_server::MessagingServer;
use async_trait::async_trait;
use serde::{Deserialize, Serialize};

use crate::admin::AdminApi;
pub use crate::mapping::MessageType;
use crate::messaging::MessagingApi;

/// A request may exceed `max-message-size` by this much, since protobuf and AMQP encode differently.
const ENCODING_ALLOWANCE_BYTES: u64 = 64 * 1024;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct GrpcSettings {
    /// The port for native clients and the `apus` command. Without it the port stays closed.
    #[schemars(with = "Option<apus_kernel::schema::ListenAddress>")]
    pub listen: Option<SocketAddr>,
    /// Whether the port speaks only [TLS](security.md#tls), with the certificate of the `tls` section.
    pub tls: bool,
    /// A client that is silent for this long, though pinged half way, is disconnected.
    pub idle_timeout: Span,
    /// The type of an [untyped body](clients.md#untyped-bodies), for connections that name none.
    pub default_message_type: MessageType,
}

impl Default for GrpcSettings {
    fn default() -> Self {
        Self {
            listen: None,
            tls: false,
            idle_timeout: Span::seconds(60),
            default_message_type: MessageType::Bytes,
        }
    }
}

#[derive(Default)]
pub struct GrpcSwiftlet {
    bound: Option<(Listener, tonic::service::Routes, GrpcSettings)>,
}

#[async_trait]
impl Swiftlet for GrpcSwiftlet {
    fn name(&self) -> &'static str {
        "grpc"
    }

    fn needs(&self) -> Vec<ServiceId> {
        vec![
            ServiceId::of::<dyn Access>(),
            ServiceId::of::<dyn Store>(),
            ServiceId::of::<dyn Queues>(),
            ServiceId::of::<dyn Topics>(),
            ServiceId::of::<dyn Relocation>(),
            ServiceId::of::<dyn Routes>(),
            ServiceId::of::<dyn Naming>(),
            ServiceId::of::<dyn Management>(),
        ]
    }

    async fn start(&mut self, context: &Context, settings: &Settings) -> Result<(), BoxError> {
        let grpc @ GrpcSettings { listen, default_message_type, .. } = settings.section();
        let Some(address) = listen else { return Ok(()) };
        let listener = Listener::bind(context, &settings.router, self.name(), address).await?;

        let max_message_size = settings.router.max_message_size;
        let messaging =
            MessagingServer::new(MessagingApi::new(context, &settings.router, default_message_type)?)
                .max_decoding_message_size(usize::try_from(max_message_size.0 + ENCODING_ALLOWANCE_BYTES)?);
        let (reporter, health) = tonic_health::server::health_reporter();
        reporter.set_serving::<MessagingServer<MessagingApi>>().await;
        reporter.set_serving::<AdminApi>().await;
        let reflection = || {
            tonic_reflection::server::Builder::configure()
                .register_encoded_file_descriptor_set(apus_proto::PUBLIC_DESCRIPTORS)
                .register_encoded_file_descriptor_set(tonic_health::pb::FILE_DESCRIPTOR_SET)
        };
        let services = tonic::service::Routes::new(messaging)
            .add_service(AdminApi)
            .add_service(health)
            .add_service(reflection().build_v1()?)
            .add_service(reflection().build_v1alpha()?)
            .prepare();
        self.bound = Some((listener, services, grpc));
        Ok(())
    }

    fn open(&mut self, context: &Context) {
        if let Some((listener, services, settings)) = self.bound.take() {
            context.spawn(connection::accept(context.clone(), listener, services, settings));
        }
    }
}
