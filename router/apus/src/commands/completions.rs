//! `apus completions`.

use clap_complete::Shell;

use super::{Outcome, output};

#[derive(clap::Args)]
pub struct Arguments {
    shell: Shell,
}

pub fn execute(arguments: &Arguments, mut command: clap::Command) -> Outcome {
    // The generator would panic on a closed pipe.
    let mut script = Vec::new();
    clap_complete::generate(arguments.shell, &mut command, "apus", &mut script);
    output::record(&script)
}
