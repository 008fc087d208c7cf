//! `apus check`.

use std::path::PathBuf;

use apus::Config;

use super::{Outcome, output};

#[derive(clap::Args)]
pub struct Arguments {
    /// The configuration file
    #[arg(long, value_name = "FILE")]
    config: PathBuf,
    /// Print the effective settings, with includes merged and defaults filled in
    #[arg(long)]
    print: bool,
}

pub fn execute(arguments: &Arguments) -> Outcome {
    let config = Config::load(&arguments.config)?;
    if arguments.print {
        output::result(config.to_yaml().trim_end())
    } else {
        output::result(format!("{}: valid, for router {}", arguments.config.display(), config.router()))
    }
}
