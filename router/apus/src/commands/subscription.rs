//! `apus subscription`.

use apus_client::{Code, Error, Registration};
use apus_message::Address;
use serde_json::json;

use super::connect::Connect;
use super::{Outcome, output};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Copy what is published on a topic to a queue, in place of any registration of that client id and name
    Register(Tie),
    /// End a registration. The queue keeps its messages
    Deregister(Identity),
    /// Print 1 if the same is registered, 0 if nothing is, and -1 if another topic or queue is
    Check {
        #[command(flatten)]
        tie: Tie,
        /// Print a JSON object, with the topic and queue that are registered
        #[arg(long)]
        json: bool,
    },
    /// Delete a durable subscription, such as one of `apus receive --durable`, with its messages
    Unsubscribe {
        /// The subscription's client id; by default its name
        #[arg(long, value_name = "ID")]
        client_id: Option<String>,
        /// The subscription's name
        #[arg(long)]
        name: String,
        #[command(flatten)]
        connect: Connect,
    },
}

#[derive(clap::Args)]
pub struct Identity {
    /// Whose registration it is
    #[arg(long, value_name = "ID")]
    client_id: String,
    /// Its name among those of that client id
    #[arg(long)]
    name: String,
    #[command(flatten)]
    connect: Connect,
}

#[derive(clap::Args)]
pub struct Tie {
    #[command(flatten)]
    identity: Identity,
    /// A topic (sales.eu) or topic pattern (sales.>)
    #[arg(long)]
    topic: Address,
    /// A queue (audit, audit@hq)
    #[arg(long)]
    queue: Address,
}

impl Tie {
    fn registration(&self) -> Registration {
        Registration {
            client_id: self.identity.client_id.clone(),
            name: self.identity.name.clone(),
            topic: self.topic.to_string(),
            queue: self.queue.to_string(),
        }
    }
}

pub async fn execute(command: Command) -> Outcome {
    match command {
        Command::Register(tie) => {
            tie.identity.connect.client()?.register_subscription(tie.registration()).await?
        }
        Command::Deregister(Identity { client_id, name, connect }) => {
            match connect.client()?.deregister_subscription(&client_id, &name).await {
                Err(Error::Refused { code: Code::NotFound, .. }) => {
                    return Err(format!("client id `{client_id}` has no registration `{name}`").into());
                }
                other => other?,
            }
        }
        Command::Unsubscribe { client_id, name, connect } => {
            connect.client()?.with_client_id(client_id.as_ref().unwrap_or(&name)).unsubscribe(&name).await?
        }
        Command::Check { tie, json } => {
            let found = tie.identity.connect.client()?.check_subscription(tie.registration()).await?;
            let result = match (&found.registered, found.same) {
                (None, _) => 0,
                (_, true) => 1,
                (_, false) => -1,
            };
            let (topic, queue) = found.registered.map(|found| (found.topic, found.queue)).unzip();
            output::result(if json {
                json!({ "result": result, "topic": topic, "queue": queue })
            } else {
                json!(result)
            })?
        }
    }
    Ok(())
}
