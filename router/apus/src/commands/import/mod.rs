//! `apus import`: another broker's configuration, rewritten as one for Apus.
//!
//! The result always passes `apus check`. What cannot be carried over becomes a note with its place, and
//! nothing is ever opened to more people than before without one. Notes quote names and keys, but no
//! value that could be a secret.

mod draft;
mod ems;
mod grants;
mod input;
mod listeners;
mod names;
mod swiftmq;
mod yaml;

use std::path::PathBuf;

use apus_message::RouterName;

use self::draft::Draft;
use super::{Outcome, output};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Read a SwiftMQ router's routerconfig.xml
    Swiftmq {
        /// The routerconfig.xml
        file: PathBuf,
        #[command(flatten)]
        options: Options,
    },
    /// Read the .conf files and admin scripts of one TIBCO EMS server
    Ems {
        /// The server's directory, or its tibemsd.conf; then any further .conf files and admin scripts
        #[arg(required = true, value_name = "DIR|FILE")]
        paths: Vec<PathBuf>,
        #[command(flatten)]
        options: Options,
    },
}

#[derive(clap::Args)]
pub struct Options {
    /// The router's name, in place of the old one
    #[arg(long)]
    name: Option<RouterName>,
    /// The port for JMS and AMQP clients [default: the old AMQP port, else 5672]
    #[arg(long, value_name = "PORT")]
    amqp_port: Option<u16>,
    /// The loopback port for the apus command [default: SwiftMQ's JMS port, else 4001]
    #[arg(long, value_name = "PORT")]
    grpc_port: Option<u16>,
}

pub fn execute(command: &Command) -> Outcome {
    let mut draft = Draft::default();
    let product = match command {
        Command::Swiftmq { file, options } => swiftmq::import(file, options, &mut draft).map(|()| "SwiftMQ"),
        Command::Ems { paths, options } => ems::import(paths, options, &mut draft).map(|()| "TIBCO EMS"),
    }?;
    listeners::admit_anonymous_clients(&mut draft);
    let (configuration, notes) = draft.finish(product)?;
    output::record(configuration.as_bytes())?;
    notes.iter().for_each(output::note);
    Ok(())
}
