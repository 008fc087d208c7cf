//! `apus run`: a router in the foreground, logging to standard error.

use std::path::PathBuf;

use apus::Config;
use apus_kernel::facts::ListenerBound;
use apus_kernel::services::Configuration;
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use tokio::signal::unix::{SignalKind, signal};

use super::Outcome;
use super::logging::Logging;
use super::signals::StopSignals;

#[derive(clap::Args)]
pub struct Arguments {
    /// The configuration file. Without one: router1 on loopback, with auto-create and ./apus-data
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
    #[command(flatten)]
    logging: Logging,
    /// Stop when standard input ends, so that the routers of `apus demo` cannot outlive it
    #[arg(long, hide = true)]
    stop_with_stdin: bool,
}

pub async fn execute(arguments: Arguments) -> Outcome {
    arguments.logging.start()?;
    // Caught first, so that a signal during recovery is acted on afterwards instead of being fatal.
    let mut stop = StopSignals::catch()?;
    let mut hangup = signal(SignalKind::hangup())?;
    let config = match &arguments.config {
        Some(file) => Config::load(file)?,
        None => Config::standalone(&std::env::current_dir()?),
    };
    // Each connection takes a descriptor, and the usual soft limit is only 1,024.
    let maximum = getrlimit(Resource::Nofile).maximum;
    setrlimit(Resource::Nofile, Rlimit { current: maximum, maximum })?;
    let kernel = apus::start(&config).await?;
    let listeners = kernel.context().bus().all::<ListenerBound>();
    let ports: String =
        listeners.iter().map(|bound| format!(" {}={}", bound.section, bound.address)).collect();
    tracing::info!("router {} is ready{ports}", config.router());

    let configuration = kernel.context().service::<dyn Configuration>();
    let (mut stdin, mut sink) = (tokio::io::stdin(), tokio::io::sink());
    let failure = loop {
        tokio::select! {
            cause = kernel.failure() => break Some(cause),
            () = stop.next() => break None,
            _ = tokio::io::copy(&mut stdin, &mut sink), if arguments.stop_with_stdin => break None,
            // The outcome is logged.
            _ = hangup.recv() => drop(configuration.reload(false).await),
        }
    };
    tokio::select! {
        () = kernel.stop() => tracing::info!("router {} has stopped", config.router()),
        () = stop.next() => return Err("stopped at once, on a second signal".into()),
    }
    failure.map_or(Ok(()), |cause| Err(cause.into()))
}
