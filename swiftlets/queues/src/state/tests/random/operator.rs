//! The same random commands, with an operator who pauses the queue and takes messages out meanwhile.

use apus_kernel::DropReason;
use apus_kernel::services::{Outcome, Position};

use super::{COMMANDS, Place, Run, SEEDS};
use crate::state::paging::Load;
use crate::state::{Claim, Found, Purpose};

impl Run {
    pub(super) fn set_paused(&mut self, paused: bool) {
        if !paused {
            self.clients.iter_mut().for_each(|client| client.taker.credit_since = self.rig.now);
        }
        self.rig.step(|state, effects| state.set_paused(paused, effects));
    }

    /// One read, which consumers may make stale before it is claimed.
    fn search(&mut self) -> Vec<Claim> {
        let Some((&from, record)) = self.random.choice(&self.model.held) else { return Vec::new() };
        let priority = record.letter.priority;
        let last = self.rig.state.last_number(priority);
        self.rig.state.begin_search();
        self.rig.sync(usize::MAX);
        let stored =
            self.rig.store.read(&Load { purpose: Purpose::Sweep, priority, numbers: from..=last }, None);
        let unstored = self.rig.state.unstored(priority, from..=stored.last().map_or(last, |it| it.number));
        let mut found: Vec<_> = unstored.map(|(number, it)| Found::unstored(priority, number, it)).collect();
        found.extend(stored.into_iter().map(|stored| Found::stored(priority, stored)));
        found.sort_by_key(|found| found.number);
        if let Some(client) = self.random.choice(0..self.clients.len()) {
            self.settle(client);
            self.check_ledger();
        }

        let is_waiting =
            |number: &Position| self.model.held.get(number).is_some_and(|it| it.place == Place::Waiting);
        let waiting: Vec<_> = found.iter().map(|found| found.number).filter(is_waiting).take(2).collect();
        let (claims, _) = self.rig.state.claim(found, 2);
        assert_eq!(Vec::from_iter(claims.iter().map(|claim| claim.number)), waiting);
        claims
    }

    pub(super) fn operate(&mut self) {
        let claims = self.search();
        let numbers: Vec<_> = claims.iter().map(|claim| claim.number).collect();
        match self.random.u8(..3) {
            0 => return self.rig.step(|state, effects| state.unclaim(&claims, effects)),
            1 => {
                let purged = Outcome::Dropped(DropReason::Purged);
                self.rig.step(|state, effects| state.settle_held(&numbers, &purged, effects));
                let counted = self.rig.drops.extract_if(.., |reason| *reason == DropReason::Purged).count();
                assert_eq!(counted, numbers.len());
            }
            _ => self.rig.step(|state, effects| {
                claims.iter().for_each(|claim| claim.remove_in(&mut effects.changes));
                state.moved(&numbers, effects);
            }),
        }
        self.model.settle(&numbers, &Outcome::Accepted, self.rig.now);
    }
}

#[test]
fn an_operator_takes_only_what_waits_and_disturbs_nothing_else() {
    for seed in 0..SEEDS / 2 {
        let run = || {
            let mut run = Run::new(seed);
            for _ in 0..COMMANDS {
                run.command();
                match run.random.u8(..40) {
                    0 => run.set_paused(true),
                    1..4 => run.set_paused(false),
                    4..9 if !run.rig.is_loading() => run.operate(),
                    _ => {}
                }
                run.check_ledger();
            }
            run.set_paused(false);
            run.empty();
        };
        assert!(std::panic::catch_unwind(run).is_ok(), "with seed {seed}");
    }
}
