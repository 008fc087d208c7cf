//! Runs seeds, each on a thread, a clock and a source of randomness of its own.

use std::fmt;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use parking_lot::Mutex;
use tokio::time::Instant;
use tracing_subscriber::fmt::format::Writer;
use tracing_subscriber::fmt::time::FormatTime;
use tracing_subscriber::util::SubscriberInitExt;

use crate::ledger::{Breach, Violation};
use crate::plan::Plan;
use crate::record::{Record, Totals};
use crate::scheduler::Scheduler;
use crate::world::{Sabotage, World};

#[derive(Default)]
pub struct Run {
    pub violation: Option<Violation>,
    pub totals: Totals,
    pub trace: Vec<u32>,
}

#[derive(Clone, Copy, Default)]
pub struct Options {
    pub sabotage: Option<Sabotage>,
    /// Print every event, and the routers' logs.
    pub verbose: bool,
}

struct SimulatedTime(Instant);

impl FormatTime for SimulatedTime {
    fn format_time(&self, out: &mut Writer<'_>) -> fmt::Result {
        write!(out, "{:8.3}", self.0.elapsed().as_secs_f64())
    }
}

pub fn run(seed: u64, options: Options) -> Run {
    let simulate = move || {
        fastrand::seed(seed);
        if options.sabotage == Some(Sabotage::NoDuplicateCheck) {
            apus_swiftlet_routing::sabotage::remove_duplicate_check_on_this_thread();
        }
        let runtime = tokio::runtime::Builder::new_current_thread().enable_time().start_paused(true).build();
        runtime.unwrap().block_on(simulate(options))
    };
    std::thread::Builder::new().name(format!("seed {seed}")).spawn(simulate).unwrap().join().unwrap_or_else(
        |_| Run {
            violation: Some(Violation(Breach::Failed, "see the panic above".into())),
            ..Run::default()
        },
    )
}

async fn simulate(Options { sabotage, verbose }: Options) -> Run {
    let log = tracing_subscriber::fmt().with_timer(SimulatedTime(Instant::now())).with_test_writer();
    let _log = verbose.then(|| log.with_ansi(false).with_target(false).with_level(false).set_default());
    let (scheduler, record) = (Scheduler::new(), Arc::new(Record::new()));
    let mut world = World::new(Plan::random(), sabotage, scheduler.clone(), record.clone());
    let story = async move {
        let violation = if world.plan.in_shifts { world.shifts().await } else { world.storms().await }.err();
        world.end().await;
        violation
    };
    let violation = scheduler.run(story).await;
    Run { violation, totals: record.totals.lock().clone(), trace: record.trace.lock().clone() }
}

/// Runs them on every core, and panics with the seeds that break a promise.
pub fn run_all(seeds: Range<u64>, options: Options) -> Totals {
    let (next, totals, failures) =
        (AtomicU64::new(seeds.start), Mutex::new(Totals::default()), Mutex::new(Vec::new()));
    let work = || {
        while let Some(seed) = Some(next.fetch_add(1, Ordering::Relaxed)).filter(|seed| seeds.contains(seed))
        {
            let run = run(seed, options);
            let mut totals = totals.lock();
            run.totals.0.into_iter().chain([("seeds", 1)]).for_each(|(what, count)| totals.add(what, count));
            if let Some(violation) = run.violation {
                eprintln!("{}", report(seed, &violation));
                failures.lock().push(seed);
            }
        }
    };
    std::thread::scope(|threads| {
        (0..std::thread::available_parallelism().map_or(1, usize::from))
            .for_each(|_| drop(threads.spawn(work)));
    });
    let (totals, failures) = (totals.into_inner(), failures.into_inner());
    println!("{totals}");
    assert!(failures.is_empty(), "these seeds break a promise: {failures:?}");
    totals
}

pub fn report(seed: u64, Violation(breach, what): &Violation) -> String {
    format!(
        "seed {seed}: {breach:?}: {what}\n  \
         replay: APUS_SEEDS={seed} cargo test --workspace --test simulation -- promises_hold --nocapture"
    )
}
