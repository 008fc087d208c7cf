//! The machines under the routers: starting, crashing, and what happens to their disks.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use apus_kernel::{Context, DropReason, Kernel, Space, Swiftlet};
use apus_swiftlet_auth::AuthSwiftlet;
use apus_swiftlet_queues::QueuesSwiftlet;
use apus_swiftlet_routing::RoutingSwiftlet;
use apus_swiftlet_store::simulation::{SimDisk, SimulatedStore};
use apus_swiftlet_topics::TopicsSwiftlet;
use futures_util::FutureExt;

use crate::clients::id_of;
use crate::ledger::{Breach, History, Id, Violation};
use crate::plan::{Router, name};
use crate::scheduler::{Process, millis, one_in};
use crate::world::{Sabotage, World};

#[derive(Default)]
pub struct Machine {
    pub disk: SimDisk,
    pub running: Option<(Kernel, Arc<Process>)>,
    pub backup: Option<Backup>,
    /// It never comes back.
    pub is_retired: bool,
    pub is_off_duty: bool,
}

#[derive(Clone)]
pub struct Backup {
    disk: SimDisk,
    history: History,
    lapsed: bool,
}

impl Machine {
    pub fn context(&self) -> Option<&Context> {
        self.running.as_ref().map(|(kernel, _)| kernel.context())
    }

    pub fn failure(&self) -> Option<String> {
        self.running.as_ref()?.0.failure().now_or_never()
    }

    /// Once even the journal's reserve is used up, the router stops, which breaks no promise.
    pub fn has_run_out_of_room(&self) -> bool {
        self.disk.state().capacity.is_some()
            && self.failure().is_some_and(|cause| cause.contains("no storage space"))
    }
}

fn sync_time() -> Duration {
    if one_in(50) { millis(50..500) } else { millis(1..15) }
}

fn messages_on(disk: &SimDisk, router: Router) -> Result<BTreeSet<Id>, Violation> {
    let messages = disk.messages(&name(router).parse().unwrap());
    let messages =
        messages.map_err(|error| Violation(Breach::Failed, format!("r{router}'s disk: {error}")))?;
    Ok(messages.iter().filter_map(id_of).collect())
}

impl World {
    pub async fn start(&mut self, router: Router) -> Result<(), Violation> {
        let machine = &self.machines[router];
        if machine.running.is_some() || machine.is_retired || machine.is_off_duty {
            return Ok(());
        }
        self.record.event("starts", router);
        if self.network.conditions.send_if_modified(|conditions| conditions.dark.remove(&router)) {
            self.network.reset(|hop| hop.0 == router);
        }
        let disk = self.machines[router].disk.clone();
        let swiftlets: Vec<Box<dyn Swiftlet>> = vec![
            Box::new(SimulatedStore { disk: disk.clone(), sync_time }),
            Box::new(QueuesSwiftlet::default()),
            Box::new(AuthSwiftlet::default()),
            Box::new(TopicsSwiftlet::default()),
            Box::new(RoutingSwiftlet::over(self.network.plug_in(router))),
        ];
        let process = self.scheduler.process(tracing::info_span!("r", message = router), millis(0..300));
        let kernel = Kernel::start_on(process.clone(), swiftlets, &self.plan.settings(router)).await;
        let kernel = kernel
            .map_err(|error| Violation(Breach::Failed, format!("r{router} does not start: {error}")))?;
        disk.state().lying = self.sabotage == Some(Sabotage::NoSync);
        if tracing::enabled!(tracing::Level::INFO) {
            kernel.context().tracer().switch(Space::Routing, Some(Box::new(|_| true)));
        }
        self.clients.start(router, kernel.context());
        self.machines[router].running = Some((kernel, process));
        Ok(())
    }

    /// Lets the disk die in the middle of what the router writes next.
    pub async fn fail_disk(&mut self, router: Router) -> Result<(), Violation> {
        self.check()?;
        let Machine { disk, running: Some((kernel, _)), .. } = &self.machines[router] else { return Ok(()) };
        disk.state().fuse = Some(fastrand::usize(..5));
        if tokio::time::timeout(Duration::from_secs(1), kernel.failure()).await.is_ok() {
            self.record.event("crashes inside a write or a sync", router);
        }
        Ok(())
    }

    /// If only the process dies, what it has written stays in the cache, at risk from the next power cut.
    pub async fn crash(&mut self, router: Router, cuts_power: bool) {
        let machine = &mut self.machines[router];
        let Some((kernel, process)) = machine.running.take() else { return };
        self.record.event(if cuts_power { "crashes by power cut" } else { "crashes by kill" }, router);
        self.expired += kernel.context().drops().get(DropReason::Expired);
        self.clients.ledger.lock().account(router).crashes += 1;
        process.kill();
        self.network.unplug(router);
        machine.disk.state().fuse = None;
        machine.disk.state().capacity = None;
        if cuts_power {
            self.network.conditions.send_modify(|conditions| _ = conditions.dark.insert(router));
            let lost = machine.disk.cut_power(&mut fastrand::Rng::new());
            self.record.count("unsynced sectors lost", lost);
        }
        // It has no tasks left, so this only frees its memory.
        kernel.stop().await;
    }

    /// A snapshot of the running machine's volume.
    pub fn back_up(&mut self, router: Router) {
        let (machine, mut ledger) = (&mut self.machines[router], self.clients.ledger.lock());
        if machine.running.is_some() && machine.disk.state().capacity.is_none() {
            self.record.event("backups", router);
            let lapsed = self.plan.ends.iter().any(|&end| ledger.account(end).lapsed);
            let history = ledger.account(router).history.clone();
            machine.backup = Some(Backup { disk: machine.disk.copy(), history, lapsed });
        }
    }

    /// Gives a machine that is down its backup, or else an empty disk.
    pub fn replace_disk(&mut self, router: Router, backup: Option<Backup>) -> Result<(), Violation> {
        let is_end = self.plan.ends.contains(&router);
        let what = match (is_end, backup.is_some()) {
            (true, true) => "restores of an end router",
            (true, false) => "wipes of an end router",
            (false, true) => "restores of a middle router",
            (false, false) => "wipes of a middle router",
        };
        self.record.event(what, router);
        let Backup { disk, history, lapsed } = backup.unwrap_or_else(|| Backup {
            disk: SimDisk::default(),
            history: History::default(),
            lapsed: true,
        });
        let lost = std::mem::replace(&mut self.machines[router].disk, disk.copy());
        if is_end {
            let (held, kept) = (messages_on(&lost, router)?, messages_on(&disk, router)?);
            let mut ledger = self.clients.ledger.lock();
            ledger.replace_disk(router, &held, &kept, history);
            ledger.account(router).lapsed |= lapsed;
        }
        Ok(())
    }
}
