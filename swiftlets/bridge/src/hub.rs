//! The bridges in force, as the send path and the admin API see them.

use std::collections::HashMap;
use std::sync::Arc;

use apus_kernel::facts::InterestChanged;
use apus_kernel::services::{
    AttachConsumer, BridgeReports, BridgeStatus, BridgeTarget, Bridges, Consumer, ConsumerOptions,
    Destination, Expander, Expansion, Origin, QueueId, Queues, Refusal, Target, Topics,
};
use apus_kernel::{BoxError, Context, Settings};
use apus_message::{Address, Kind, Selector, TopicPattern};
use parking_lot::RwLock;

use crate::foreign::{ForeignBridges, Plan};
use crate::local::Rule;
use crate::{BridgesSettings, Mode};

const INTEREST_PREFIX: &str = "bridge/";

#[derive(Default)]
struct Table {
    local: Vec<Rule>,
    /// The foreign bridges by their local ends.
    ends: HashMap<Address, Vec<Arc<Plan>>>,
}

impl Table {
    fn ending_at(&self, destination: &Destination) -> &[Arc<Plan>] {
        self.ends.get(&destination.address()).map_or(&[], Vec::as_slice)
    }

    fn stand_in(&self, destination: &Destination) -> Option<&Arc<Plan>> {
        self.ending_at(destination).iter().find(|plan| plan.settings.mode == Mode::StandIn)
    }

    /// What the bridges take from topics.
    fn interests(&self) -> impl Iterator<Item = (TopicPattern, Option<Selector>)> {
        let foreign = self.ends.values().flatten().filter(|plan| plan.outbox.is_some());
        let of_topics = foreign.filter(|plan| plan.local.kind == Some(Kind::Topic)).filter_map(|plan| {
            let selector = plan.settings.selector.0.clone().filter(|_| plan.settings.mode == Mode::Out);
            Some((plan.local.name.parse().ok()?, selector))
        });
        self.local.iter().flat_map(Rule::interests).chain(of_topics)
    }
}

pub struct Hub {
    context: Context,
    table: RwLock<Arc<Table>>,
    pub foreign: Arc<ForeignBridges>,
}

impl Hub {
    pub fn recover(context: &Context, settings: &Settings) -> Result<Arc<Self>, BoxError> {
        let foreign = ForeignBridges::recover(context, settings)?;
        let hub = Self { context: context.clone(), table: RwLock::default(), foreign };
        hub.configure(settings);
        Ok(Arc::new(hub))
    }

    pub fn configure(&self, settings: &Settings) {
        let BridgesSettings { local, foreign } = settings.section();
        let mut table = Table { local: local.into_iter().map(Rule::new).collect(), ..Table::default() };
        for plan in self.foreign.configure(foreign) {
            table.ends.entry(plan.local.clone()).or_default().push(plan);
        }
        self.announce(&table);
        *self.table.write() = Arc::new(table);
        self.context.service::<dyn Queues>().invalidate();
        self.foreign.delete_spent_outboxes();
    }

    /// Makes other routers keep for the bridges what is published there.
    fn announce(&self, table: &Table) {
        let (bus, topics) = (self.context.bus(), self.context.service::<dyn Topics>());
        let mut stale = bus.all::<InterestChanged>();
        stale.retain(|interest| interest.id.starts_with(INTEREST_PREFIX));
        for (pattern, selector) in table.interests().filter(|(pattern, _)| topics.is_global(pattern)) {
            let id = format!("{INTEREST_PREFIX}{pattern}@{}", selector.as_ref().map_or("", Selector::as_str));
            stale.retain(|interest| interest.id != id);
            bus.publish(InterestChanged { id, pattern, selector, durable: true });
        }
        stale.iter().for_each(|interest| bus.retract::<InterestChanged>(&interest.id));
    }

    fn table(&self) -> Arc<Table> {
        self.table.read().clone()
    }
}

impl Bridges for Hub {
    fn local_bridges(&self, source: &Destination) -> Vec<Vec<BridgeTarget>> {
        self.table().local.iter().filter_map(|rule| rule.targets_for(source)).collect()
    }

    fn outbox(&self, destination: &Destination) -> Option<QueueId> {
        self.table().stand_in(destination)?.outbox
    }

    fn consumer(
        &self,
        destination: &Destination,
        options: &ConsumerOptions,
        attach: AttachConsumer<'_>,
    ) -> Result<Box<dyn Consumer>, Refusal> {
        match self.table().stand_in(destination) {
            Some(plan) => plan.consumer(options, attach),
            None => attach(options),
        }
    }
}

/// Gives a copy of each publication to the bridges that take the topic out.
impl Expander for Hub {
    fn expand(&self, expansion: Expansion<'_>, targets: &mut Vec<Target>) -> Result<(), Refusal> {
        if let Destination::Topic { global, .. } = expansion.destination
            && (*global || expansion.origin != Origin::Routed)
        {
            targets.extend(self.table().ending_at(expansion.destination).iter().filter_map(|it| it.target()));
        }
        Ok(())
    }
}

impl BridgeReports for Hub {
    fn status(&self) -> Vec<BridgeStatus> {
        let table = self.table();
        table.local.iter().map(|rule| rule.status(&self.context)).chain(self.foreign.status()).collect()
    }

    fn copies(&self, source: &Destination) -> Vec<BridgeTarget> {
        self.local_bridges(source).concat()
    }
}
