//! `apus trace`.

use apus_kernel::Space;
use clap::builder::PossibleValuesParser;

use super::connect::Manage;
use super::{Outcome, output};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Write the events of a space to the router's log
    On {
        #[command(flatten)]
        switch: Switch,
        /// Only the events about these names; `*` stands for any text
        #[arg(long, value_name = "FILTER", default_value = "*")]
        name: String,
    },
    /// Stop writing the events of a space
    Off(Switch),
}

#[derive(clap::Args)]
pub struct Switch {
    /// What to trace
    #[arg(value_parser = PossibleValuesParser::new(Space::ALL.map(Space::as_str)))]
    space: String,
    #[command(flatten)]
    connect: Manage,
}

pub async fn execute(command: Command) -> Outcome {
    let (Switch { space, connect }, filter) = match command {
        Command::On { switch, name } => (switch, Some(name)),
        Command::Off(switch) => (switch, None),
    };
    connect.client()?.set_trace(&space, filter.as_deref()).await?;
    output::note(match filter {
        Some(filter) => format!("the trace space {space} is on for {filter:?}; see the router's log"),
        None => format!("the trace space {space} is off"),
    });
    Ok(())
}
