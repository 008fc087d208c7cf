//! `apus lookup`.

use serde::Serialize;

use super::connect::Connect;
use super::{Outcome, output};

const FOUND: i32 = 200;

#[derive(clap::Args)]
pub struct Arguments {
    /// A JNDI name: a queue, a topic, an alias or a connection factory
    name: String,
    /// Print the answer as a JSON object, also if the name is not found
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    connect: Connect,
}

#[derive(Serialize)]
struct Answer<'a> {
    status: i32,
    r#type: Option<&'a str>,
    address: Option<&'a str>,
    router: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    detail: Option<&'a str>,
}

pub async fn execute(Arguments { name, json, connect }: Arguments) -> Outcome {
    let reply = connect.client()?.lookup(&name).await?;
    if json {
        output::result(serde_json::to_string(&Answer {
            status: reply.status,
            r#type: reply.r#type.as_deref(),
            address: reply.address.as_deref(),
            router: reply.router.as_deref(),
            detail: reply.detail.as_deref(),
        })?)?;
    } else if reply.status == FOUND {
        let line = format!("{} {} (answered by {})", reply.r#type(), reply.address(), reply.router());
        output::result(output::printable(&line))?;
    }
    match reply.status {
        FOUND => Ok(()),
        status => {
            Err(format!("the lookup of `{name}` failed with status {status}: {}", reply.detail()).into())
        }
    }
}
