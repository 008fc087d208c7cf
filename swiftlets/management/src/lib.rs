//! The admin API, and the management port with its console, health checks and metrics.

pub mod admin;
mod connection;
mod console;
mod metrics;
mod pages;

use std::net::SocketAddr;
use std::sync::Arc;

use apus_kernel::services::{
    Access, BridgeReports, Configuration, Management, Naming, Queues, Relocation, RoutedCalls, Routes, Store,
    Topics, Traces,
};
use apus_kernel::{BoxError, Context, Listener, ServiceId, Settings, Swiftlet};
use async_trait::async_trait;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, schemars::JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct ManagementSettings {
    /// The port for the [console](console.md), and for [health checks and metrics](monitoring.md). Without it the port
    /// stays closed.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<apus_kernel::schema::ListenAddress>")]
    pub listen: Option<SocketAddr>,
    /// Whether the port speaks only [TLS](security.md#tls), with the certificate of the `tls` section.
    pub tls: bool,
    /// The host names under which the console answers without TLS and a password, besides IP addresses and
    /// `localhost`. Any other could be [another site's](console.md#logins-and-other-sites).
    #[serde(deserialize_with = "console::host_names", skip_serializing_if = "Vec::is_empty")]
    pub hosts: Vec<String>,
}

#[derive(Default)]
pub struct ManagementSwiftlet {
    bound: Option<(Listener, Arc<ManagementSettings>)>,
}

#[async_trait]
impl Swiftlet for ManagementSwiftlet {
    fn name(&self) -> &'static str {
        "management"
    }

    fn gives(&self) -> Vec<ServiceId> {
        vec![ServiceId::of::<dyn Management>()]
    }

    fn needs(&self) -> Vec<ServiceId> {
        vec![
            ServiceId::of::<dyn Access>(),
            ServiceId::of::<dyn Queues>(),
            ServiceId::of::<dyn Store>(),
            ServiceId::of::<dyn Configuration>(),
            ServiceId::of::<dyn Topics>(),
            ServiceId::of::<dyn Relocation>(),
            ServiceId::of::<dyn Routes>(),
            ServiceId::of::<dyn RoutedCalls>(),
            ServiceId::of::<dyn Naming>(),
            ServiceId::of::<dyn Traces>(),
            ServiceId::of::<dyn BridgeReports>(),
        ]
    }

    async fn start(&mut self, context: &Context, settings: &Settings) -> Result<(), BoxError> {
        admin::Admin::provide(context);
        let section: ManagementSettings = settings.section();
        if let Some(address) = section.listen {
            let listener = Listener::bind(context, &settings.router, self.name(), address).await?;
            self.bound = Some((listener, Arc::new(section)));
        }
        Ok(())
    }

    fn open(&mut self, context: &Context) {
        let Some((listener, settings)) = self.bound.take() else { return };
        let context = context.clone();
        context.clone().spawn(async move {
            loop {
                let (socket, peer, place) = listener.accept().await;
                let served = connection::serve(context.clone(), settings.clone(), socket, peer);
                let served = context.stopping().clone().run_until_cancelled_owned(served);
                context.spawn_graceful(async move { drop((served.await, place)) });
            }
        });
    }
}
