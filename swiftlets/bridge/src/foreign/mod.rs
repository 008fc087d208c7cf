//! Foreign bridges, but for their drivers. Each has one task, which outlives its entry in the
//! configuration until its subscription on the other broker is gone.

mod browser;
mod demand;
mod echo;
mod feed;
mod fetcher;
mod forwarder;
mod health;
mod intake;
mod plan;
mod record;
mod seat;
mod session;
mod supervisor;
mod turn;

use std::collections::{BTreeMap, HashMap};
use std::sync::{Arc, Weak};

use apus_kernel::services::{
    Access, BridgeState, BridgeStatus, InternalQueue, QueueId, Queues, Refusal, Store,
};
use apus_kernel::{BoxError, Context, Settings, Size};
use apus_message::{Address, QueueName};
use parking_lot::Mutex;
use tokio::sync::watch;

use self::demand::Demand;
use self::health::{Health, Part};
pub use self::plan::Plan;
use self::record::Memory;
use crate::amqp::AmqpDriver;
use crate::driver::{Driver, Identity};
use crate::{DriverSettings, ForeignBridge, Mode};

fn driver(settings: &ForeignBridge, identity: Identity) -> Result<Box<dyn Driver>, String> {
    Ok(match settings.driver_settings()? {
        DriverSettings::Amqp(amqp) => Box::new(AmqpDriver::new(amqp, identity, settings.timeout())),
        DriverSettings::Jms(jms) => Box::new(crate::jms::new(jms, identity)),
    })
}

/// What lasts of a bridge through changes of its settings.
struct Bridge {
    name: QueueName,
    context: Context,
    /// `None` once it is deleted.
    plan: watch::Sender<Option<Arc<Plan>>>,
    memory: Memory,
    health: Health,
}

#[derive(Default)]
struct State {
    bridges: BTreeMap<QueueName, Arc<Bridge>>,
    /// Those whose task has yet to start.
    new: Vec<Arc<Bridge>>,
    /// Consumers stay attached while their bridge is changed, or deleted and made again.
    demands: HashMap<Address, Weak<Demand>>,
}

pub struct ForeignBridges {
    context: Context,
    queues: Arc<dyn Queues>,
    max_message_size: Size,
    state: Mutex<State>,
}

impl State {
    fn add(&mut self, context: &Context, name: QueueName, memory: Memory) -> Arc<Bridge> {
        let (plan, health) = (watch::Sender::default(), Health::new(context, &name));
        let bridge = Arc::new(Bridge { name: name.clone(), context: context.clone(), plan, memory, health });
        self.bridges.insert(name, bridge.clone());
        self.new.push(bridge.clone());
        bridge
    }

    fn demand(&mut self, local: &Address) -> Arc<Demand> {
        self.demands.retain(|_, demand| demand.strong_count() > 0);
        let demand = self.demands.get(local).and_then(Weak::upgrade).unwrap_or_default();
        self.demands.insert(local.clone(), Arc::downgrade(&demand));
        demand
    }
}

impl ForeignBridges {
    pub fn recover(context: &Context, settings: &Settings) -> Result<Arc<Self>, BoxError> {
        let mut state = State::default();
        for (name, memory) in Memory::recover(&context.service::<dyn Store>())? {
            state.add(context, name, memory);
        }
        let (queues, max_message_size) = (context.service(), settings.router.max_message_size);
        Ok(Arc::new(Self { context: context.clone(), queues, max_message_size, state: Mutex::new(state) }))
    }

    pub fn configure(&self, entries: BTreeMap<QueueName, ForeignBridge>) -> Vec<Arc<Plan>> {
        let state = &mut *self.state.lock();
        for bridge in state.bridges.values().filter(|bridge| !entries.contains_key(&bridge.name)) {
            bridge.memory.note_deletion();
            bridge.plan.send_if_modified(|plan| plan.take().is_some());
        }
        entries.into_iter().map(|(name, settings)| self.apply(state, name, settings)).collect()
    }

    fn apply(&self, state: &mut State, name: QueueName, mut settings: ForeignBridge) -> Arc<Plan> {
        let bridge = state.bridges.get(&name).cloned().unwrap_or_else(|| {
            state.add(&self.context, name.clone(), Memory::new(self.context.service(), &name))
        });
        let mut fault = bridge.memory.note_settings(&mut settings).err();
        let outbox = Plan::needs_outbox(&settings).then(|| self.outbox(&name)).transpose();
        let outbox = outbox.unwrap_or_else(|refusal| {
            fault = Some(format!("it cannot make its outbox: {refusal}"));
            None
        });
        bridge.health.set(Part::Settings, fault);
        outbox.iter().for_each(|&outbox| self.queues.set_limits(outbox, settings.local_end.limits));

        let current = bridge.plan.borrow().clone();
        current.filter(|plan| plan.settings == settings && plan.outbox == outbox).unwrap_or_else(|| {
            let demand = state.demand(&settings.local_address(&name));
            let has_users = self.context.service::<dyn Access>().is_enforced();
            let plan = Arc::new(Plan::new(&name, settings, outbox, demand, has_users));
            bridge.plan.send_replace(Some(plan.clone()));
            plan
        })
    }

    fn outbox(&self, name: &QueueName) -> Result<QueueId, Refusal> {
        let existing = self.queues.outboxes().into_iter().find(|(key, _)| key == name.as_str());
        let create = || self.queues.create_internal(InternalQueue::Outbox { key: name.to_string() });
        existing.map_or_else(create, |(_, outbox)| Ok(outbox))
    }

    pub fn start_tasks(self: &Arc<Self>) {
        for bridge in std::mem::take(&mut self.state.lock().new) {
            self.context.spawn_graceful(supervisor::run(self.clone(), bridge));
        }
    }

    /// Ends a deleted bridge, unless it has just been made again.
    fn retire(&self, bridge: &Bridge) -> bool {
        let mut state = self.state.lock();
        let is_deleted = bridge.plan.borrow().is_none();
        if is_deleted {
            bridge.memory.forget();
            state.bridges.remove(&bridge.name);
        }
        is_deleted
    }

    fn unused_outboxes(&self, state: &State) -> Vec<(String, QueueId)> {
        let plans = state.bridges.values().filter_map(|bridge| bridge.plan.borrow().clone());
        let used: Vec<QueueId> = plans.filter_map(|plan| plan.outbox).collect();
        self.queues.outboxes().into_iter().filter(|(_, outbox)| !used.contains(outbox)).collect()
    }

    pub fn delete_spent_outboxes(&self) {
        let state = self.state.lock();
        self.unused_outboxes(&state)
            .into_iter()
            .for_each(|(_, outbox)| _ = self.queues.delete_if_empty(outbox));
    }

    pub fn status(&self) -> Vec<BridgeStatus> {
        let state = self.state.lock();
        let held = |outbox| self.queues.depth(outbox).map_or(0, |depth| depth.messages);
        let age = |outbox| self.queues.depth(outbox)?.oldest_age;
        let of_bridge = |bridge: &Arc<Bridge>| {
            let status = bridge.health.status();
            let Some(plan) = bridge.plan.borrow().clone() else {
                let status = described(status, &bridge.memory.subscription()?);
                return Some(BridgeStatus { state: BridgeState::Unsubscribing, ..status });
            };
            let (local, waiting) = (Some(plan.local.to_string()), plan.outbox.map(held));
            let own_outbox =
                || self.queues.find(&plan.local.name).filter(|_| plan.settings.mode == Mode::Out);
            let oldest_age = plan.outbox.or_else(own_outbox).and_then(age);
            Some(BridgeStatus { local, waiting, oldest_age, ..described(status, &plan.settings) })
        };
        let of_outbox = |(name, outbox)| BridgeStatus {
            name,
            mode: "out",
            state: BridgeState::Removed,
            waiting: Some(held(outbox)),
            oldest_age: age(outbox),
            cause: Some("its messages wait until a bridge of this name sends again".into()),
            ..BridgeStatus::default()
        };
        let left_over = self.unused_outboxes(&state).into_iter().filter(|&(_, outbox)| held(outbox) > 0);
        state.bridges.values().filter_map(of_bridge).chain(left_over.map(of_outbox)).collect()
    }
}

fn described(status: BridgeStatus, settings: &ForeignBridge) -> BridgeStatus {
    let (mode, driver) = (settings.mode.as_str(), Some(settings.driver.as_str()));
    BridgeStatus { mode, driver, other: Some(settings.foreign_end()), ..status }
}
