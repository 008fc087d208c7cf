//! One run: storms of faults under traffic, each followed by healing, draining and an audit.

use std::sync::Arc;
use std::time::Duration;

use apus_kernel::DropReason;
use apus_kernel::services::{Queues, Routes, Store};
use parking_lot::Mutex;
use tokio::time::{Instant, sleep, sleep_until};
use tracing::Span;

use crate::clients::Clients;
use crate::faults::{Fault, Repair};
use crate::ledger::{Breach, Missing, Violation};
use crate::machines::Machine;
use crate::network::Network;
use crate::plan::{MOST_ROUTERS, Place, Plan, Router, name};
use crate::record::Record;
use crate::scheduler::{Scheduler, millis, one_in};

/// How long a healed network may take to converge or to drain.
const PATIENCE: Duration = Duration::from_secs(600);
/// Long enough for empty lanes to vanish, and for floors to take the place of marks.
const LULL: Duration = Duration::from_secs(130);

/// A safeguard that is taken out, to show that the simulation notices.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Sabotage {
    NoDuplicateCheck,
    NoSync,
}

pub struct World {
    pub plan: Plan,
    pub sabotage: Option<Sabotage>,
    pub scheduler: Arc<Scheduler>,
    pub record: Arc<Record>,
    pub network: Arc<Network>,
    pub clients: Arc<Clients>,
    pub machines: Vec<Machine>,
    pub repairs: Vec<(Instant, Repair)>,
    /// What routers had counted as expired when they crashed.
    pub expired: u64,
}

impl World {
    pub fn new(
        plan: Plan,
        sabotage: Option<Sabotage>,
        scheduler: Arc<Scheduler>,
        record: Arc<Record>,
    ) -> Self {
        tracing::info!("{plan:?}");
        record.count("routers", plan.routers as u64);
        record.count("graphs of 30 routers", (plan.routers == MOST_ROUTERS).into());
        let network = Network::new(scheduler.process(Span::none(), Duration::ZERO), record.clone());
        let (ledger, producing) = (Mutex::default(), Default::default());
        let clients = Arc::new(Clients { plan: plan.clone(), ledger, record: record.clone(), producing });
        let machines = (0..plan.routers).map(|_| Machine::default()).collect();
        Self {
            plan,
            sabotage,
            scheduler,
            record,
            network,
            clients,
            machines,
            repairs: Vec::new(),
            expired: 0,
        }
    }

    pub async fn storms(&mut self) -> Result<(), Violation> {
        self.heal().await?;
        for _ in 0..fastrand::u32(1..=2) {
            self.storm(Fault::some(), millis(15_000..45_000)).await?;
            self.heal().await?;
            self.drain().await?;
            if one_in(3) {
                sleep(LULL).await;
            }
        }
        // Whatever has happened, every producer must get through again.
        self.clients.producing.send_replace(true);
        sleep(Duration::from_secs(1)).await;
        self.clients.producing.send_replace(false);
        for home in self.homes_of_roaming_queue() {
            self.clients.attach(self.machines[home].context().unwrap(), (self.plan.ends[0], Place::Roaming));
        }
        self.until("has not drained", |world, router| world.backlog(router, "")).await?;
        self.audit()
    }

    pub async fn storm(&mut self, faults: Vec<Fault>, length: Duration) -> Result<(), Violation> {
        let (end, longest_gap) = (Instant::now() + length, fastrand::u64(300..5000));
        self.clients.producing.send_replace(true);
        while Instant::now() < end {
            let next_fault = Instant::now() + millis(0..longest_gap);
            self.repairs.sort_by_key(|(due, _)| std::cmp::Reverse(*due));
            while let Some((due, repair)) = self.repairs.pop_if(|(due, _)| *due <= next_fault) {
                sleep_until(due).await;
                self.repair(repair).await?;
            }
            sleep_until(next_fault).await;
            self.strike(faults[fastrand::usize(..faults.len())]).await?;
            self.check()?;
        }
        self.clients.producing.send_replace(false);
        Ok(())
    }

    pub async fn repair_all(&mut self) -> Result<(), Violation> {
        // Some outages run their full length, so that what they held back arrives very late.
        let is_patient = one_in(3);
        self.repairs.sort_by_key(|(due, _)| *due);
        for (due, repair) in std::mem::take(&mut self.repairs) {
            if is_patient {
                sleep_until(due).await;
            }
            self.repair(repair).await?;
        }
        Ok(())
    }

    pub async fn heal(&mut self) -> Result<(), Violation> {
        self.repair_all().await?;
        for router in 0..self.plan.routers {
            self.start(router).await?;
        }
        self.link_around_retired_routers();
        self.until("has not converged", Self::wrong_routes).await?;
        // A link to a router's former self may look alive for this long. Then subscriptions spread and are synced.
        sleep(Duration::from_secs(20)).await;
        self.until("has not converged", Self::wrong_routes).await?;
        let mut ledger = self.clients.ledger.lock();
        self.plan.ends.iter().for_each(|&end| ledger.account(end).lapsed = false);
        Ok(())
    }

    pub async fn drain(&self) -> Result<(), Violation> {
        self.until("has not drained", |world, router| world.backlog(router, "roaming")).await
    }

    pub fn check(&self) -> Result<(), Violation> {
        self.clients.ledger.lock().violation.clone().map_or(Ok(()), Err)?;
        for (router, machine) in self.machines.iter().enumerate() {
            if let Some(cause) = machine.failure().filter(|_| !machine.has_run_out_of_room()) {
                return Err(Violation(Breach::Failed, format!("r{router} has stopped: {cause}")));
            }
        }
        Ok(())
    }

    /// Waits until no router has anything to complain of.
    async fn until(
        &self,
        problem: &str,
        complaint: impl Fn(&Self, Router) -> Option<String>,
    ) -> Result<(), Violation> {
        let start = Instant::now();
        loop {
            sleep(Duration::from_secs(2)).await;
            self.check()?;
            let mut complaints = self
                .remaining()
                .filter_map(|router| Some(format!("r{router} {problem}: {}", complaint(self, router)?)));
            match complaints.next() {
                None => return Ok(()),
                Some(first) if start.elapsed() > PATIENCE => {
                    return Err(Violation(
                        Breach::Stuck,
                        complaints.fold(first, |all, next| all + "\n" + &next),
                    ));
                }
                Some(_) => {}
            }
        }
    }

    pub fn remaining(&self) -> impl Iterator<Item = Router> {
        (0..self.plan.routers).filter(|&router| !self.machines[router].is_retired)
    }

    fn wrong_routes(&self, router: Router) -> Option<String> {
        let known = self.machines[router].context()?.service::<dyn Routes>().routers();
        let mut reached: Vec<_> =
            known.iter().filter(|other| !other.path.is_empty()).map(|other| other.name.to_string()).collect();
        let mut others: Vec<_> = self.remaining().filter(|&other| other != router).map(name).collect();
        reached.sort();
        others.sort();
        (reached != others).then(|| format!("it reaches {reached:?}, not {others:?}"))
    }

    /// What a router still holds in memory or on disk, but for the queue that may `stay`.
    pub fn backlog(&self, router: Router, stay: &str) -> Option<String> {
        let context = self.machines[router].context()?;
        let (queues, mut lanes) = (context.service::<dyn Queues>(), context.service::<dyn Routes>().lanes());
        lanes.retain(|lane| lane.messages > 0);
        let (staying, named): (Vec<_>, Vec<_>) = (queues.status().into_iter())
            .filter(|queue| queue.depth.messages > 0)
            .partition(|queue| queue.name.as_str() == stay && queue.moved_to.is_none());
        let subscribed: u64 = queues
            .subscriptions()
            .iter()
            .filter_map(|(_, id)| queues.depth(*id))
            .map(|depth| depth.messages)
            .sum();
        let stored: u64 = context.service::<dyn Store>().queues().iter().map(|queue| queue.messages).sum();
        let may_stay: u64 = staying.iter().map(|queue| queue.depth.messages).sum();
        let is_empty = lanes.is_empty() && named.is_empty() && subscribed == 0 && stored <= may_stay;
        (!is_empty).then(|| format!("{lanes:?}, {named:?}, {subscribed} in subscriptions, {stored} on disk"))
    }

    /// A relocation that was interrupted may have left it two.
    pub fn homes_of_roaming_queue(&self) -> Vec<Router> {
        let is_home = |end: &Router| {
            let queues =
                self.machines[*end].context().map(|context| context.service::<dyn Queues>().status());
            queues.iter().flatten().any(|queue| queue.name.as_str() == "roaming" && queue.moved_to.is_none())
        };
        self.plan.ends.iter().copied().filter(is_home).collect()
    }

    pub fn audit(&self) -> Result<(), Violation> {
        let Missing { forfeited, expired, non_persistent } = self.clients.ledger.lock().missing()?;
        let counted = |router: Router, reason| {
            self.machines[router].context().map_or(0, |context| context.drops().get(reason))
        };
        let compare = |what: String, missing: u64, counted: u64| {
            let uncounted =
                Violation(Breach::Uncounted, format!("{missing} {what} are missing, and {counted} counted"));
            if missing > counted { Err(uncounted) } else { Ok(()) }
        };
        let now_expired: u64 = self.remaining().map(|router| counted(router, DropReason::Expired)).sum();
        compare("messages with a lifetime".into(), expired, self.expired + now_expired)?;
        for (origin, missing) in non_persistent {
            let dropped = counted(origin, DropReason::NonPersistentInTransit);
            compare(format!("non-persistent messages from r{origin}"), missing, dropped)?;
            self.record.count("non-persistent messages dropped and counted", missing);
        }
        self.record.count("messages expired and counted", expired);
        self.record.count("messages lost with an end router's disk", forfeited);
        Ok(())
    }

    pub async fn end(mut self) {
        self.record.count("simulated seconds", self.scheduler.elapsed().as_secs());
        for (kernel, process) in self.machines.iter_mut().filter_map(|machine| machine.running.take()) {
            process.kill();
            kernel.stop().await;
        }
    }
}
