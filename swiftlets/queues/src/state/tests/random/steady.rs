//! A consumer that keeps up with bursts, so that they go express, and now and then any other command.

use apus_kernel::services::Outcome;

use super::{COMMANDS, Letter, Run, SEEDS};
use crate::state::Growth;

impl Run {
    fn send_burst(&mut self) {
        let count = self.random.u64(1..5);
        if self.rig.state.broken_limit(Growth { messages: count as i64, bytes: 0 }).is_some() {
            return self.send();
        }
        let letter = Letter { priority: if self.random.u8(..20) == 0 { 9 } else { 4 }, ..Letter::default() };
        for number in self.rig.send_burst(letter, count) {
            self.model.accept(number, letter, self.rig.now);
        }
    }

    fn accept_oldest(&mut self) {
        let client = &mut self.clients[0];
        let numbers: Vec<_> =
            client.unsettled.drain(..self.random.usize(..=client.unsettled.len())).collect();
        self.rig.settle(client.taker.seat, &numbers, Outcome::Accepted);
        self.model.settle(&numbers, &Outcome::Accepted, self.rig.now);
    }

    fn steady_command(&mut self) {
        self.rig.pass(1);
        self.check_ledger();
        match self.random.u8(..100) {
            _ if self.clients.is_empty() => self.attach_for(None),
            0..8 => self.command(),
            _ if self.clients.len() > 1 && self.random.u8(..8) == 0 => self.detach(self.clients.len() - 1),
            8 | 9 if !self.rig.is_loading() => self.operate(),
            10 => self.set_paused(true),
            11..16 if self.rig.state.is_paused() => self.set_paused(false),
            16..20 => self.check_sleepers(),
            20..38 if self.model.available(None, self.rig.now).count() < 5 => self.send_burst(),
            20..24 => drop(self.rig.page()),
            24..26 => drop(self.bury()),
            26..28 => self.end_transaction(),
            38..48 => {
                let credit = self.random.u32(..12);
                self.set_credit(0, credit);
            }
            48..60 => self.rig.sync(self.random.usize(1..20)),
            28..38 | 60..88 => drop(self.take(0)),
            _ => self.accept_oldest(),
        }
        self.check_ledger();
        self.check_memory();
        if let Some(oldest) = self.rig.state.express.oldest() {
            assert!(self.rig.state.is_caught_up());
            assert_eq!(self.rig.state.pool.range(oldest..).count(), 0);
        }
    }
}

#[test]
fn bursts_that_go_express_behave_like_the_model() {
    let mut express_steps = 0;
    for seed in 0..SEEDS {
        let run = || {
            let (mut run, mut steps) = (Run::new(seed), 0);
            for _ in 0..COMMANDS {
                run.steady_command();
                steps += usize::from(run.rig.state.express.oldest().is_some());
            }
            run.set_paused(false);
            run.empty();
            steps
        };
        express_steps += std::panic::catch_unwind(run).unwrap_or_else(|_| panic!("with seed {seed}"));
    }
    assert!(express_steps > SEEDS as usize * COMMANDS / 10, "only {express_steps} steps met a burst");
}
