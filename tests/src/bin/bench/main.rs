//! Measures persistent throughput on real router processes: on one router, and across one link.

mod load;
mod process;

use std::io;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::Duration;

use clap::Parser;

use load::{BODY_BYTES, WINDOW};
use process::Router;

#[derive(Parser)]
#[command(about = "Measures persistent throughput on one router and across one link")]
struct Options {
    /// The router's binary. Data goes into a temporary directory beside it.
    #[arg(long, default_value = "target/release/apus")]
    apus: PathBuf,
    /// Messages in each run.
    #[arg(long, default_value_t = 500_000, value_parser = clap::value_parser!(u64).range(1..))]
    messages: u64,
    /// Runs of each scenario, each on fresh routers.
    #[arg(long, default_value_t = 5, value_parser = clap::value_parser!(u16).range(1..))]
    runs: u16,
}

#[derive(Clone, Copy)]
enum Scenario {
    OneRouter,
    OneLink,
}

struct Run {
    elapsed: Duration,
    /// Of all routers together.
    cpu: Duration,
}

fn main() -> ExitCode {
    match report(&Options::parse()) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("bench: {error}");
            ExitCode::FAILURE
        }
    }
}

fn report(options: &Options) -> io::Result<()> {
    let Options { messages, runs, .. } = *options;
    let apus = options.apus.canonicalize().map_err(|error| {
        io::Error::other(format!("cannot use {}: {error}; build it, or pass --apus", options.apus.display()))
    })?;
    println!("{messages} persistent messages of {BODY_BYTES} bytes, window {WINDOW}, median of {runs} runs");
    println!("{:<12}{:>10}{:>20}{:>10}{:>24}", "", "msgs/s", "range", "target", "router CPU per message");
    for (scenario, name, target) in
        [(Scenario::OneRouter, "one router", 100_000), (Scenario::OneLink, "one link", 50_000)]
    {
        let runs: Vec<Run> =
            (0..runs).map(|_| measure(scenario, &apus, messages)).collect::<Result<_, _>>()?;
        let [lowest, rate, highest] =
            spread(runs.iter().map(|run| messages as f64 / run.elapsed.as_secs_f64()));
        let [_, micros, _] = spread(runs.iter().map(|run| run.cpu.as_secs_f64() * 1e6 / messages as f64));
        let range = format!("{lowest:.0} - {highest:.0}");
        println!("{name:<12}{rate:>10.0}{range:>20}{target:>10}{micros:>21.1} µs");
    }
    Ok(())
}

/// The lowest, the median and the highest.
fn spread(values: impl Iterator<Item = f64>) -> [f64; 3] {
    let mut values: Vec<f64> = values.collect();
    values.sort_by(f64::total_cmp);
    let last = values.len() - 1;
    [values[0], values[last / 2].midpoint(values[values.len() / 2]), values[last]]
}

fn measure(scenario: Scenario, apus: &Path, messages: u64) -> io::Result<Run> {
    // The system's temporary directory may be in memory, where a sync costs nothing.
    let directory = tempfile::Builder::new().prefix("bench-").tempdir_in(apus.parent().unwrap_or(apus))?;
    let start = |name, settings: &str| Router::start(apus, directory.path(), name, settings);
    let mut routers = vec![start("hq", "queues: { bench: {} }\nrouting: { listen: 127.0.0.1:0 }")?];
    if let Scenario::OneLink = scenario {
        let connectors = format!("{{ hq: {{ url: 'http://{}' }} }}", routers[0].port("routing")?);
        let routing = format!("routing: {{ connectors: {connectors}, static-routes: {{ hq: {{}} }} }}");
        routers.push(start("shop", &routing)?);
    }
    let (from, to) = (routers[routers.len() - 1].port("amqp")?, routers[0].port("amqp")?);
    let cpu = || routers.iter().map(Router::cpu).sum::<io::Result<Duration>>();

    // One message first, so that the clock starts with the link up.
    load::run(from, to, "bench@hq", 1)?;
    let before = cpu()?;
    let elapsed = load::run(from, to, "bench@hq", messages)?;
    Ok(Run { elapsed, cpu: cpu()? - before })
}
