//! The swiftlet's parts together, and what it offers to the send path and to operators.

use std::sync::Arc;
use std::time::Duration;

use apus_kernel::services::{
    Access, Barrier, Cleared, ConnectorStatus, Destination, Expander, Expansion, ForgetError, Identity,
    InterestStatus, LOOKUP_TOPIC, LaneStatus, LinkStatus, Origin, OutboxMessage, OutboxScope, Outboxes,
    ParkedStatus, Position, Refusal, Right, RouterStatus, Routes, Target, Trail,
};
use apus_kernel::{BoxError, Context};
use apus_message::{Address, NameError, RouterName};
use apus_proto::route as wire;
use async_trait::async_trait;
use tokio::sync::watch;

use crate::known::Known;
use crate::lane::{InboundLanes, LaneKey, OutboundLanes, Parking};
use crate::link::Connectors;
use crate::network::Network;
use crate::remote::Remote;
use crate::settings::RoutingSettings;

pub(crate) struct Routing {
    pub context: Context,
    pub access: Arc<dyn Access>,
    pub reloads: watch::Sender<()>,
    pub idle_timeout: Duration,
    pub network: Arc<Network>,
    pub outbound: Arc<OutboundLanes>,
    pub inbound: Arc<InboundLanes>,
    pub parking: Arc<Parking>,
    pub remote: Arc<Remote>,
    pub connectors: Connectors,
}

impl Routing {
    pub fn recover(context: &Context, settings: &RoutingSettings) -> Result<Arc<Self>, BoxError> {
        let known = Known::recover(context, settings.static_routes.clone())?;
        let network = Arc::new(Network::recover(context, known)?);
        Ok(Arc::new(Self {
            context: context.clone(),
            access: context.service(),
            reloads: watch::Sender::default(),
            idle_timeout: settings.idle_timeout.0,
            outbound: OutboundLanes::recover(&network, &settings.outbox)?,
            inbound: InboundLanes::recover(&network)?,
            parking: Parking::recover(&network, &settings.parking)?,
            remote: Remote::new(&network),
            network,
            connectors: Connectors::default(),
        }))
    }

    pub fn configure_lanes(&self, settings: &RoutingSettings) {
        self.network.known.set_static(settings.static_routes.clone());
        // Lanes look for their way again, as a `via` may have changed.
        self.network.view.send_modify(|_| {});
        self.outbound.configure(&settings.outbox);
        self.parking.configure(&settings.parking);
    }

    /// Takes a packet from a link. It never waits, so no lane can hold up a link's reader.
    pub fn receive(&self, packet: wire::Packet) -> Result<(), NameError> {
        if packet.to != self.context.router().as_str() {
            return self.parking.forward(packet);
        }
        let from: RouterName = packet.passed.first().ok_or(NameError::Empty)?.parse()?;
        match packet.kind {
            Some(wire::packet::Kind::Batch(batch)) => {
                self.inbound.receive(LaneKey::from_wire(from, &batch.lane)?, packet.passed, batch)
            }
            Some(wire::packet::Kind::Receipt(receipt)) => {
                self.outbound.receive(&LaneKey::from_wire(from, &receipt.lane)?, receipt);
            }
            Some(wire::packet::Kind::Floors(floors)) => self.inbound.raise_floors(&from, &floors.floors),
            Some(wire::packet::Kind::Segment(segment)) => self.remote.receive(&from, segment),
            None => {}
        }
        Ok(())
    }
}

impl Expander for Routing {
    fn expand(&self, expansion: Expansion<'_>, targets: &mut Vec<Target>) -> Result<(), Refusal> {
        let persistent = expansion.persistent;
        match expansion.destination {
            Destination::RemoteQueue(queue, router) => {
                targets.push(
                    self.outbound
                        .queue_of(LaneKey { router: router.clone(), queue: Some(queue.clone()), persistent })?
                        .into(),
                );
            }
            Destination::Topic { topic, global: true } if expansion.origin != Origin::Routed => {
                let may_have = |(router, _): &(RouterName, _)| {
                    let peer = self.access.principal(Identity::Router(router.clone()));
                    topic.as_str() == LOOKUP_TOPIC || peer.permits(Right::Receive, &Address::topic(topic))
                };
                for (router, selector) in self.network.audience.of(topic).into_iter().filter(may_have) {
                    match self.outbound.queue_of(LaneKey { router, queue: None, persistent }) {
                        // It is just being forgotten, which is no fault of the publisher's.
                        Err(Refusal::UnknownRouter(_)) => {}
                        lane => targets.push(Target { queue: lane?, selector }),
                    }
                }
            }
            Destination::Topic { .. } | Destination::Queue(_) => {}
        }
        Ok(())
    }
}

#[async_trait]
impl Outboxes for Routing {
    fn parked(&self) -> Vec<ParkedStatus> {
        self.parking.status()
    }

    async fn browse_outbox(
        &self,
        scope: &OutboxScope,
        visit: &mut (dyn FnMut(OutboxMessage) -> bool + Send),
    ) -> Result<(), Refusal> {
        self.outbound.browse(scope, visit).await
    }

    async fn clear_outbox(
        &self,
        scope: &OutboxScope,
        to: Option<&RouterName>,
        force: bool,
    ) -> Result<Cleared, Refusal> {
        self.outbound.clear_all(scope, to, force).await
    }
}

impl Routes for Routing {
    fn routers(&self) -> Vec<RouterStatus> {
        let status = |name: RouterName| {
            let route = self.network.path(&name).map(|path| path.route);
            let (path, cost) = route.map(|route| (route.path.clone(), route.cost)).unwrap_or_default();
            RouterStatus { is_static: self.network.known.is_static(&name), name, path, cost }
        };
        self.network.known.all().into_iter().map(status).collect()
    }

    fn connectors(&self) -> Vec<ConnectorStatus> {
        self.connectors.status()
    }

    fn links(&self) -> Vec<LinkStatus> {
        self.network.links()
    }

    fn interest(&self) -> Vec<InterestStatus> {
        self.network.audience.status()
    }

    fn lanes(&self) -> Vec<LaneStatus> {
        self.outbound.status()
    }

    fn trail(&self, router: &RouterName) -> Trail {
        self.network.trail(router)
    }

    fn withholds(&self, router: &RouterName, from: &RouterName) -> Option<Barrier> {
        self.network.withholds(router, from)
    }

    fn forget(&self, router: &RouterName) -> Result<Position, ForgetError> {
        let known = &self.network.known;
        // A hub may park for a router that it has never seen.
        if !known.contains(router) && !self.parking.holds(router) {
            Err(ForgetError::Unknown(router.clone()))
        } else if known.is_static(router) {
            Err(ForgetError::Static(router.clone()))
        } else if self.network.path(router).is_some() {
            Err(ForgetError::Reachable(router.clone()))
        } else {
            self.outbound.forget(router)?;
            self.parking.forget(router);
            Ok(self.network.audience.forget(router))
        }
    }
}
