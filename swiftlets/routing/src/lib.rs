//! Routing: links to neighbours, routes to every router, and lanes that carry messages along them.
//!
//! Links and routers in between may lose, repeat or reorder packets. Only the two ends of a lane see
//! to it that each message arrives once and in order.

mod channel;
mod filtering;
mod interest;
mod known;
mod lane;
mod link;
mod network;
mod remote;
mod rules;
#[cfg(feature = "sabotage")]
pub mod sabotage;
mod service;
mod settings;
mod table;
mod trail;

use std::sync::Arc;

use apus_kernel::facts::{InterestChanged, Notice};
use apus_kernel::services::{Access, Queues, Relocation, RoutedCalls, Routes, Store};
use apus_kernel::{BoxError, Context, Listener, ServiceId, Settings, Swiftlet};
use async_trait::async_trait;

pub use crate::lane::offline;
pub use crate::lane::{OutboxLimits, OutboxSettings, ParkingSettings};
pub use crate::link::{Connection, Transport};
use crate::service::Routing;
pub use crate::settings::{ConnectorSettings, LinkUrl, RoutingSettings, StaticRouteSettings};

#[derive(Default)]
pub struct RoutingSwiftlet {
    routing: Option<Arc<Routing>>,
    listener: Option<Listener>,
    settings: RoutingSettings,
    transport: Option<Arc<dyn Transport>>,
}

impl RoutingSwiftlet {
    /// Dials and accepts links through `transport` in place of gRPC.
    pub fn over(transport: Arc<dyn Transport>) -> Self {
        Self { transport: Some(transport), ..Self::default() }
    }
}

#[async_trait]
impl Swiftlet for RoutingSwiftlet {
    fn name(&self) -> &'static str {
        "routing"
    }

    fn gives(&self) -> Vec<ServiceId> {
        vec![ServiceId::of::<dyn Routes>(), ServiceId::of::<dyn RoutedCalls>()]
    }

    fn needs(&self) -> Vec<ServiceId> {
        vec![
            ServiceId::of::<dyn Access>(),
            ServiceId::of::<dyn Store>(),
            ServiceId::of::<dyn Queues>(),
            ServiceId::of::<dyn Relocation>(),
        ]
    }

    async fn start(&mut self, context: &Context, settings: &Settings) -> Result<(), BoxError> {
        self.settings = settings.section();
        if let Some(address) = self.settings.listen {
            self.listener = Some(Listener::bind(context, &settings.router, "routing", address).await?);
        }
        let routing = Routing::recover(context, &self.settings)?;
        routing.network.configure(&self.settings);
        context.service::<dyn Queues>().add_expander(routing.clone());
        context.service::<dyn Queues>().set_remote_queues(routing.remote.clone());
        context.provide::<dyn Routes>(routing.clone());
        context.provide::<dyn RoutedCalls>(routing.remote.clone());
        self.routing = Some(routing);
        Ok(())
    }

    fn open(&mut self, context: &Context) {
        let Some(routing) = &self.routing else { return };
        // Before any link, so that nobody sees this router without its interest in lookups.
        routing.network.set_interest(context.bus().all());
        let (network, mut interest) = (routing.network.clone(), context.bus().watch::<InterestChanged>());
        let mut notices = context.bus().watch::<Notice>();
        context.spawn(async move {
            loop {
                tokio::select! {
                    biased;
                    interest = interest.next() => network.set_interest(interest),
                    notices = notices.next() => network.set_notices(notices),
                }
            }
        });
        context.spawn(routing.outbound.clone().announce_floors_on_new_paths());
        if let Some(listener) = self.listener.take() {
            context.spawn(link::accept(routing.clone(), listener, self.settings.tls));
        }
        if let Some(transport) = &self.transport {
            context.spawn(link::accept_from(routing.clone(), transport.clone()));
        }
        routing.connectors.configure(routing, &self.settings.connectors, self.transport.as_ref());
    }

    fn reload(&mut self, _context: &Context, settings: &Settings) {
        let Some(routing) = &self.routing else { return };
        self.settings = settings.section();
        routing.reloads.send_replace(());
        routing.configure_lanes(&self.settings);
        routing.network.configure(&self.settings);
        routing.connectors.configure(routing, &self.settings.connectors, self.transport.as_ref());
    }
}
