//! What goes wrong, and how it is put right again.

use std::time::Duration;

use apus_kernel::services::Relocation;
use tokio::time::{Instant, sleep, timeout};

use crate::ledger::Violation;
use crate::network::Hop;
use crate::plan::{Place, Router, name};
use crate::scheduler::{millis, one_in};
use crate::world::World;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fault {
    Partition,
    Cut,
    OneWayCut,
    Delay,
    Reset,
    Kill,
    PowerCut,
    FullDisk,
    Wipe,
    Restore,
    Retirement,
    Relocation,
}

impl Fault {
    /// Each seed has only some, since one kind of fault can keep another from showing anything.
    pub fn some() -> Vec<Self> {
        use Fault::*;
        let often = [Partition, Cut, OneWayCut, OneWayCut, Delay, Delay, Reset, Kill, PowerCut, PowerCut];
        let all = often.into_iter().chain([FullDisk, Wipe, Restore, Restore, Retirement, Relocation]);
        all.filter(|_| !one_in(3)).chain([Reset]).collect()
    }
}

#[derive(Debug)]
pub enum Repair {
    Mend(Vec<Hop>),
    Hasten(Hop),
    Start(Router),
    MakeRoom(Router),
}

/// Shorter than any time-out, about as long, or long enough for lanes to come to rest.
fn outage() -> Duration {
    match fastrand::u32(..10) {
        0..4 => millis(0..1000),
        4..9 => millis(1000..15_000),
        _ => millis(15_000..90_000),
    }
}

impl World {
    /// Mostly where a message is on its way right now, and else anywhere.
    async fn aim(&self) -> Hop {
        let mut busy = self.network.busy.subscribe();
        if !one_in(4) && timeout(Duration::from_secs(2), busy.changed()).await.is_ok() {
            sleep(millis(0..60)).await;
            return *busy.borrow();
        }
        let link = self.plan.links[fastrand::usize(..self.plan.links.len())];
        (link.dialler, link.listener)
    }

    pub async fn strike(&mut self, fault: Fault) -> Result<(), Violation> {
        let (from, to) = self.aim().await;
        let router = if fastrand::bool() { from } else { to };
        let is_end = self.plan.ends.contains(&router);
        let may_lose_disk = !is_end || self.plan.ends_lose_disks;
        if fault != Fault::Restore && one_in(3) {
            self.back_up(router);
        }
        match fault {
            Fault::Partition => {
                let mut side: Vec<bool> = (0..self.plan.routers).map(|_| fastrand::bool()).collect();
                side[to] = !side[from];
                let across = self.plan.links.iter().filter(|link| side[link.dialler] != side[link.listener]);
                let hops =
                    across.flat_map(|link| [(link.dialler, link.listener), (link.listener, link.dialler)]);
                self.cut("partitions", hops.collect());
            }
            Fault::Cut => self.cut("cuts", vec![(from, to), (to, from)]),
            Fault::OneWayCut => {
                self.cut("one-way cuts", vec![if fastrand::bool() { (from, to) } else { (to, from) }])
            }
            Fault::Delay => {
                let delay = millis(100..8000);
                self.record.event("delays", (from, to, delay));
                self.network
                    .conditions
                    .send_modify(|conditions| _ = conditions.delays.insert((from, to), delay));
                self.later(Repair::Hasten((from, to)));
            }
            Fault::Reset => {
                self.record.event("connections reset", (from, to));
                self.network.reset(|hop| hop == (from, to));
            }
            Fault::Kill | Fault::PowerCut => self.take_down(router, fault == Fault::PowerCut).await?,
            Fault::FullDisk if self.machines[router].running.is_some() => {
                self.record.event("full disks", router);
                let used = self.machines[router].disk.state().used_bytes();
                self.machines[router].disk.state().capacity = Some(used);
                self.later(Repair::MakeRoom(router));
            }
            Fault::Wipe if may_lose_disk => {
                self.take_down(router, true).await?;
                self.replace_disk(router, None)?;
            }
            Fault::Restore if may_lose_disk && self.machines[router].backup.is_some() => {
                self.take_down(router, true).await?;
                self.replace_disk(router, self.machines[router].backup.clone())?;
            }
            Fault::Retirement if !is_end && !self.machines[router].is_retired => {
                self.take_down(router, true).await?;
                self.record.event("middle routers that never return", router);
                self.machines[router].is_retired = true;
            }
            Fault::FullDisk | Fault::Wipe | Fault::Restore | Fault::Retirement | Fault::Relocation => {}
        }
        if fault == Fault::Relocation || one_in(10) {
            self.relocate();
        }
        Ok(())
    }

    fn later(&mut self, repair: Repair) {
        self.repairs.push((Instant::now() + outage(), repair));
    }

    fn cut(&mut self, what: &'static str, hops: Vec<Hop>) {
        self.record.event(what, &hops);
        self.network.conditions.send_modify(|conditions| conditions.cuts.extend(&hops));
        self.later(Repair::Mend(hops));
    }

    async fn take_down(&mut self, router: Router, cuts_power: bool) -> Result<(), Violation> {
        self.check()?;
        if fastrand::bool() {
            self.fail_disk(router).await?;
        }
        self.crash(router, cuts_power).await;
        self.later(Repair::Start(router));
        Ok(())
    }

    /// The request runs beside further faults, and may fail at any point.
    fn relocate(&self) {
        let homes = self.homes_of_roaming_queue();
        let Some(&from) = fastrand::choice(&homes).filter(|_| self.plan.uses(Place::Roaming)) else { return };
        let (context, to) = (self.machines[from].context().unwrap(), self.plan.any_end());
        let (relocation, record) = (context.service::<dyn Relocation>(), self.record.clone());
        context.spawn(async move {
            match relocation.relocate(&"roaming".parse().unwrap(), &name(to).parse().unwrap()).await {
                Ok(backlog) => record.event("relocations", (from, to, backlog)),
                Err(refusal) => record.event("relocations refused", (from, to, refusal)),
            }
        });
    }

    pub async fn repair(&mut self, repair: Repair) -> Result<(), Violation> {
        tracing::info!("{repair:?}");
        match repair {
            Repair::Mend(hops) => self.network.conditions.send_modify(|conditions| {
                for hop in hops {
                    let place = conditions.cuts.iter().position(|cut| *cut == hop).expect("it was cut");
                    conditions.cuts.swap_remove(place);
                }
            }),
            Repair::Hasten(hop) => {
                self.network.conditions.send_modify(|conditions| _ = conditions.delays.remove(&hop))
            }
            Repair::Start(router) => self.start(router).await?,
            Repair::MakeRoom(router) => {
                if self.machines[router].has_run_out_of_room() {
                    self.record.event("stops for want of disk", router);
                    self.crash(router, false).await;
                    self.start(router).await?;
                }
                self.machines[router].disk.state().capacity = None;
            }
        }
        Ok(())
    }

    /// Where routers are gone for good, an operator links around them without a restart.
    pub fn link_around_retired_routers(&mut self) {
        let remaining: Vec<_> = self.remaining().collect();
        loop {
            let reached = self.plan.reach(self.plan.ends[0], |router| remaining.contains(&router));
            let Some(&stranded) = remaining.iter().find(|router| !reached.contains(router)) else { return };
            let dialler = self.plan.link(stranded, *fastrand::choice(&reached).unwrap());
            self.record.event("links added by a reload", self.plan.links.last());
            let (kernel, _) = self.machines[dialler].running.as_mut().expect("all are repaired");
            kernel.reload(&self.plan.settings(dialler));
        }
    }
}
