//! `apus ping`.

use apus_client::admin::{Hop, PingRequest};
use apus_message::RouterName;
use serde_json::json;

use super::Outcome;
use super::connect::Manage;
use super::report::Report;

#[derive(clap::Args)]
pub struct Arguments {
    /// The router to reach
    #[arg(value_name = "ROUTER")]
    target: RouterName,
    /// Print a JSON array of objects instead of a table
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    manage: Manage,
}

pub async fn execute(Arguments { target, json, manage }: Arguments) -> Outcome {
    let hops = manage.client()?.admin(PingRequest { router: target.to_string() }).await?.hops;
    let failure = hops.last().is_none_or(|hop| hop.round_trip_us.is_none()).then(|| how_far(&hops));
    let report = Report::new(
        ["hop", "router", "round_trip_ms", "error"],
        (1..).zip(hops).collect(),
        |(place, it): (u32, Hop)| {
            [
                json!(place),
                json!(it.router),
                json!(it.round_trip_us.map(|us| (us as f64 / 10.0).round() / 100.0)),
                json!(it.error),
            ]
        },
    );
    report.print(json)?;
    failure.map_or(Ok(()), |reach| Err(format!("router `{target}` does not answer: {reach}").into()))
}

fn how_far(hops: &[Hop]) -> String {
    match hops.iter().rposition(|hop| hop.round_trip_us.is_some()) {
        Some(last) => format!(
            "the way is open as far as `{}`, and not on to `{}`",
            hops[last].router,
            hops[last + 1].router
        ),
        None => format!("the way ends at the first hop, `{}`", hops.first().map_or("", |hop| &hop.router)),
    }
}
