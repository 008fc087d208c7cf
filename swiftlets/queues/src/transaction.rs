//! Local transactions. Nothing of one is visible, or on disk as anything but garbage, until its one commit.

use std::any::Any;
use std::collections::HashMap;
use std::sync::Arc;
use std::task::{Context, Poll, ready};

use apus_kernel::services::{
    Change, Commit, Held, Origin, Outcome, Position, Principal, Refusal, StagedBody, StoreError, Transaction,
};
use apus_kernel::{Charge, Size};
use apus_message::{Address, Message};

use crate::commit::{Committed, Extent, Obstacle, Plan};
use crate::consumer::{HeldDeliveries, HeldInParts};
use crate::guard::Guard;
use crate::manager::Manager;
use crate::publish::publication;
use crate::route::{Errand, Routes};
use crate::sender::{check_headers, size_limit};
use crate::state::cost;

/// Sends and settlements together.
const MAX_OPERATIONS: usize = 100_000;
/// Or `max-message-size`, if that is more.
const MAX_BYTES: Size = Size::mebibytes(256);

struct PendingSend {
    /// Index into `routes`.
    destination: usize,
    message: Message,
    staged: Option<Arc<dyn StagedBody>>,
}

pub(crate) struct LocalTransaction {
    manager: Arc<Manager>,
    principal: Principal,
    errand: Errand,
    client_id: Option<Arc<str>>,
    destinations: HashMap<Address, usize>,
    routes: Vec<Routes>,
    sends: Vec<PendingSend>,
    settlements: Vec<(HeldDeliveries, Outcome)>,
    /// Other routers' deliveries, which are settled after the commit.
    remote: Vec<(Box<dyn Held>, Outcome)>,
    records: Commit,
    operations: usize,
    bytes: u64,
    /// For its sends. Acknowledgements are free, so that consumers can always drain.
    memory: Charge,
    refusal: Option<Refusal>,
}

impl LocalTransaction {
    pub fn new(Guard { manager, principal }: Guard, errand: Errand, client_id: Option<&str>) -> Self {
        let (destinations, routes, sends, settlements, remote, operations, bytes, refusal) =
            Default::default();
        Self {
            memory: manager.context.memory().hold(),
            manager,
            principal,
            errand,
            remote,
            records: Commit::new(),
            client_id: client_id.map(Into::into),
            destinations,
            routes,
            sends,
            settlements,
            operations,
            bytes,
            refusal,
        }
    }

    fn grow(&mut self, operations: usize, bytes: u64) -> Result<(), Refusal> {
        self.operations += operations;
        self.bytes += bytes;
        let max_bytes = MAX_BYTES.max(self.manager.router.read().max_message_size);
        if self.errand == Errand::Move || (self.operations <= MAX_OPERATIONS && self.bytes <= max_bytes.0) {
            return Ok(());
        }
        Err(Refusal::LimitReached(format!(
            "a transaction may hold {MAX_OPERATIONS} sends and acknowledgements, and {max_bytes}; commit more often"
        )))
    }

    fn add(&mut self, address: &Address, message: Message) -> Result<(), Refusal> {
        self.refusal.clone().map_or(Ok(()), Err)?;
        if self.manager.is_publish_queue(address) {
            let (topic, message) = publication(&message)?;
            return self.add(&topic, message);
        }
        let destination = self.destinations.get(address).copied().unwrap_or_else(|| {
            let mut routes = Routes::new(self.principal.clone(), address.clone(), Origin::Local, self.errand);
            routes.client_id = self.client_id.clone();
            self.routes.push(routes);
            *self.destinations.entry(address.clone()).or_insert(self.routes.len() - 1)
        });
        let route = self.routes[destination].get(&self.manager, message.envelope.persistent)?;
        let (limit, too_large) = size_limit(&route, self.manager.router.read().max_message_size);
        if message.size() > limit && self.errand != Errand::Move {
            return Err(too_large(message.size()));
        }
        route.check_copies(&message)?;
        self.grow(1, message.size())?;
        let memory = self.memory.bytes() + cost(message.size());
        if self.errand == Errand::Move {
            self.memory.set(memory);
        } else {
            check_headers(&self.manager, &message)?;
            self.memory.try_set(memory)?;
        }
        self.sends.push(PendingSend { destination, staged: self.manager.store.stage(&message), message });
        Ok(())
    }

    fn fail(&mut self, refusal: &Refusal) {
        self.refusal.get_or_insert_with(|| refusal.clone());
        self.sends = Vec::new();
        self.memory.set(0);
    }

    /// Rolls back ahead of the client, whose commit then fails.
    pub fn give_up(&mut self, refusal: &Refusal) {
        self.fail(refusal);
        self.abandon_deliveries();
    }

    fn abandon_deliveries(&mut self) {
        self.settlements.drain(..).for_each(|(held, _)| Box::new(held).abandon());
        self.remote.drain(..).for_each(|(held, _)| held.abandon());
    }
}

impl Transaction for LocalTransaction {
    fn send(&mut self, address: &Address, message: Message) -> Result<(), Refusal> {
        self.add(address, message).inspect_err(|refusal| self.fail(refusal))
    }

    fn settle(&mut self, deliveries: Box<dyn Held>, outcome: Outcome) {
        let any: &dyn Any = &*deliveries;
        if any.is::<HeldInParts>() {
            let parts = (deliveries as Box<dyn Any>).downcast::<HeldInParts>().expect("it was just checked");
            return parts.0.into_iter().for_each(|part| self.settle(part, outcome.clone()));
        }
        if let Err(refusal) = self.grow(deliveries.count(), 0) {
            self.fail(&refusal);
        }
        if !any.is::<HeldDeliveries>() {
            return self.remote.push((deliveries, outcome));
        }
        let mut held =
            *(deliveries as Box<dyn Any>).downcast::<HeldDeliveries>().expect("it was just checked");
        // One entry for each queue, so that a rollback returns its messages together and in order.
        match self
            .settlements
            .iter_mut()
            .find(|(other, same)| other.queue.id == held.queue.id && *same == outcome)
        {
            Some((other, _)) => {
                other.numbers.append(&mut held.numbers);
                other.seats.extend(&held.seats);
            }
            None => self.settlements.push((held, outcome)),
        }
    }

    fn include(&mut self, record: Change) {
        self.records.push(record);
    }

    fn abandon(mut self: Box<Self>) {
        self.abandon_deliveries();
    }

    fn poll_commit(&mut self, cx: &mut Context<'_>) -> Poll<Result<Position, Refusal>> {
        self.refusal.clone().map_or(Ok(()), Err)?;
        for staged in self.sends.iter().filter_map(|send| send.staged.as_ref()) {
            ready!(staged.poll_written(cx));
        }
        // Acknowledgements alone go through on a full disk: they are what frees it.
        if !self.sends.is_empty() {
            ready!(self.manager.store.poll_admit(cx))?;
        }
        loop {
            let route_of = |send: &PendingSend| {
                self.routes[send.destination].get(&self.manager, send.message.envelope.persistent)
            };
            let routes: Vec<_> = self.sends.iter().map(route_of).collect::<Result<_, _>>()?;
            let mut plan = Plan::new(Origin::Local, self.errand);
            for (send, route) in self.sends.iter_mut().zip(&routes) {
                route.check_copies(&send.message)?;
                plan.add(route, std::slice::from_mut(&mut send.message), send.staged.clone());
            }
            let mut add_records = |_, commit: &mut Commit| commit.append(&mut self.records);
            match plan.commit(&self.manager, Extent::Whole, &mut self.settlements, &mut add_records) {
                Ok(Committed { accepted, .. }) => {
                    self.sends = Vec::new();
                    self.memory.set(0);
                    self.remote
                        .drain(..)
                        .for_each(|(held, outcome)| held.settle_after(accepted.confirm_at, outcome));
                    return Poll::Ready(Ok(accepted.confirm_at));
                }
                Err(Obstacle::Full(refusal)) => return Poll::Ready(Err(refusal)),
                Err(Obstacle::DiskFull) => return Poll::Ready(Err(StoreError::Full.into())),
                Err(Obstacle::Uneven) => unreachable!("its messages are added one by one"),
                Err(Obstacle::Stale) => self.routes.iter_mut().for_each(Routes::forget),
            }
        }
    }
}
