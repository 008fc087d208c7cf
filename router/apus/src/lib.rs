//! A whole Apus router: its configuration, and the list of its swiftlets.

mod config;
mod live;

use apus_kernel::{Kernel, KernelError, Swiftlet};
use apus_swiftlet_amqp::AmqpSwiftlet;
use apus_swiftlet_auth::AuthSwiftlet;
use apus_swiftlet_bridge::BridgeSwiftlet;
use apus_swiftlet_grpc::GrpcSwiftlet;
use apus_swiftlet_jndi::JndiSwiftlet;
use apus_swiftlet_management::ManagementSwiftlet;
use apus_swiftlet_queues::QueuesSwiftlet;
use apus_swiftlet_routing::RoutingSwiftlet;
use apus_swiftlet_store::StoreSwiftlet;
use apus_swiftlet_topics::TopicsSwiftlet;
use apus_swiftlet_trace::TraceSwiftlet;

pub use config::{Config, ConfigError, ObjectKind, value_from_yaml};

/// Starts a router, which serves on all its ports when this returns. One process can run many.
pub async fn start(config: &Config) -> Result<Kernel, KernelError> {
    let swiftlets: Vec<Box<dyn Swiftlet>> = vec![
        Box::new(TraceSwiftlet::default()),
        Box::new(StoreSwiftlet::default()),
        Box::new(live::ConfigurationSwiftlet::default()),
        Box::new(AuthSwiftlet::default()),
        Box::new(QueuesSwiftlet::default()),
        Box::new(TopicsSwiftlet::default()),
        Box::new(RoutingSwiftlet::default()),
        Box::new(BridgeSwiftlet::default()),
        Box::new(JndiSwiftlet::default()),
        Box::new(AmqpSwiftlet::default()),
        Box::new(GrpcSwiftlet::default()),
        Box::new(ManagementSwiftlet::default()),
    ];
    Kernel::start(swiftlets, &config.settings()).await
}
