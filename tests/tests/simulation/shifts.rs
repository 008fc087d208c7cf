//! Two sites that are never online together, and have never met. All that they exchange is parked.

use std::time::Duration;

use tokio::time::sleep;

use crate::faults::Fault;
use crate::ledger::{Breach, Violation};
use crate::plan::Router;
use crate::scheduler::millis;
use crate::world::World;

const BUSY_SHIFTS: usize = 3;
/// The last messages are handed over, fetched and acknowledged in three. What faults have left may cost more.
const MOST_QUIET_SHIFTS: usize = 10;
/// Time to find the hub again, and for a slow consumer to get through a backlog.
const QUIET_SHIFT: Duration = Duration::from_secs(60);

impl World {
    pub async fn shifts(&mut self) -> Result<(), Violation> {
        let (sites, middle): (Vec<Router>, Vec<Router>) =
            (0..self.plan.routers).partition(|router| self.plan.ends.contains(router));
        for &router in &middle {
            self.start(router).await?;
        }
        // Without a pause, a site arrives while hubs still have a route to the one that has left.
        let (mut backlogs, longest_pause) = ([None, None], if fastrand::bool() { 1 } else { 20_000 });
        for shift in 0..BUSY_SHIFTS + MOST_QUIET_SHIFTS {
            let site = sites[shift % 2];
            self.machines[site].is_off_duty = false;
            self.machines[sites[1 - shift % 2]].is_off_duty = true;
            self.start(site).await?;
            if shift < BUSY_SHIFTS {
                let faults = Fault::some().into_iter().filter(|fault| *fault != Fault::Retirement).collect();
                self.storm(faults, millis(5000..15_000)).await?;
                self.repair_all().await?;
                sleep(millis(0..10_000)).await;
            } else {
                sleep(QUIET_SHIFT).await;
            }
            self.check()?;
            backlogs[shift % 2] =
                self.backlog(site, "").map(|backlog| format!("r{site} still holds {backlog}"));
            self.record.event("shifts of sites that are never online together", site);
            self.crash(site, fastrand::bool()).await;
            if shift > BUSY_SHIFTS && backlogs == [None, None] {
                break;
            }
            sleep(millis(0..longest_pause)).await;
        }
        if let Some(backlog) = backlogs.into_iter().flatten().next() {
            return Err(Violation(Breach::Stuck, backlog));
        }
        self.clients.ledger.lock().missing()?;
        // Copies that hubs have no more use for may stay until their target is back.
        sites.iter().for_each(|&site| self.machines[site].is_off_duty = false);
        self.heal().await?;
        self.drain().await?;
        self.audit()
    }
}
