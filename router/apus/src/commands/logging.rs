//! A router's log, on standard error: lines for people, or one JSON object a line for collectors.

use std::fmt::Display;
use std::io::{self, IsTerminal};
use std::sync::atomic::{AtomicBool, Ordering};

use tracing::level_filters::LevelFilter;
use tracing_subscriber::EnvFilter;

use super::{Outcome, output};

/// Like the subscriber, it holds for the whole process.
static IS_JSON: AtomicBool = AtomicBool::new(false);

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Format {
    Text,
    Json,
}

#[derive(clap::Args)]
pub struct Logging {
    /// How to write the log. APUS_LOG sets its level
    #[arg(long, env = "APUS_LOG_FORMAT", value_name = "FORMAT", default_value = "text", ignore_case = true)]
    log_format: Format,
}

impl Logging {
    pub fn start(&self) -> Outcome {
        let filter =
            EnvFilter::builder().with_default_directive(LevelFilter::INFO.into()).with_env_var("APUS_LOG");
        let filter = filter.from_env().map_err(|error| format!("APUS_LOG: {error}"))?;
        // The level must overrule neither the switches of the trace spaces, nor the reason for a crash.
        let filter =
            filter.add_directive("apus_trace=info".parse()?).add_directive("apus_fatal=error".parse()?);
        let subscriber = tracing_subscriber::fmt()
            .with_env_filter(filter)
            .with_writer(io::stderr)
            // It would report a closed standard error on standard error, and panic.
            .log_internal_errors(false);
        if self.log_format == Format::Text {
            return subscriber.with_ansi(io::stderr().is_terminal()).with_target(false).try_init();
        }
        subscriber.json().flatten_event(true).with_span_list(false).try_init()?;
        IS_JSON.store(true, Ordering::Relaxed);
        std::panic::set_hook(Box::new(|panic| report_failure(panic)));
        Ok(())
    }
}

/// Says why the command fails. In a JSON log that line is JSON too, or a collector would drop it.
pub fn report_failure(error: impl Display) {
    if IS_JSON.load(Ordering::Relaxed) {
        tracing::error!(target: "apus_fatal", "{error}");
    } else {
        output::note(format!("error: {error}"));
    }
}
