//! `apus relocate`.

use apus_message::{QueueName, RouterName};

use super::connect::Manage;
use super::{Outcome, output};

#[derive(clap::Args)]
pub struct Arguments {
    /// A queue of the router that `--url` names
    queue: QueueName,
    /// Its new home
    #[arg(long, value_name = "ROUTER")]
    to: RouterName,
    #[command(flatten)]
    connect: Manage,
}

pub async fn execute(Arguments { queue, to, connect }: Arguments) -> Outcome {
    let backlog = connect.client()?.relocate_queue(queue.as_str(), to.as_str()).await?;
    output::note(format!(
        "queue {queue} is now {queue}@{to}; {backlog} messages follow, which `apus show queues` and \
         `apus show lanes` count down"
    ));
    Ok(())
}
