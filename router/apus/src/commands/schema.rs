//! `apus schema`.

use apus::Config;

use super::{Outcome, output};

#[derive(clap::Args)]
pub struct Arguments {
    /// Print the reference of every key instead, as Markdown
    #[arg(long)]
    markdown: bool,
}

pub fn execute(arguments: &Arguments) -> Outcome {
    output::record(if arguments.markdown { Config::reference() } else { Config::json_schema() }.as_bytes())
}
