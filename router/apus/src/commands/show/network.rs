//! What `apus show` lists of other routers and brokers, and of the messages that wait for them.

use std::collections::HashMap;

use apus_client::Client;
use apus_client::admin::{Router, SurveyNetworkRequest, SurveyedRouter};
use serde_json::json;

use crate::commands::Outcome;
use crate::commands::report::Report;

/// The router that is asked comes first.
pub async fn routers(client: &Client) -> Outcome<Report> {
    // First, so that the paths are the newer of the two. An older router has no survey, and still has those.
    let survey = client.admin(SurveyNetworkRequest {}).await.unwrap_or_default().routers;
    let own =
        survey.first().map(|own| Router { name: own.name.clone(), reachable: true, ..Router::default() });
    let mut survey: HashMap<_, _> = survey.into_iter().map(|router| (router.name.clone(), router)).collect();
    let rows = own.into_iter().chain(client.routers().await?).map(|router| {
        let surveyed = survey.remove(&router.name).filter(|it| router.reachable && it.state != "away");
        let state = if router.reachable { "unknown" } else { "away" }.into();
        (router, surveyed.unwrap_or(SurveyedRouter { state, ..SurveyedRouter::default() }))
    });
    let rows: Vec<(Router, SurveyedRouter)> = rows.collect();
    let columns = ["name", "state", "version", "uptime_ms", "reachable", "path", "cost", "static", "error"];
    let report = Report::new(columns, rows, |(it, SurveyedRouter { state, status, error, .. })| {
        let troubles = status.as_ref().map(|status| status.troubles.join("; ")).filter(|it| !it.is_empty());
        [
            json!(it.name),
            json!(state),
            json!(status.as_ref().map(|status| &status.version)),
            json!(status.as_ref().map(|status| status.now_ms.saturating_sub(status.started_ms))),
            json!(it.reachable),
            json!(it.path),
            json!(it.cost),
            json!(it.has_static_route),
            json!(error.or(troubles)),
        ]
    });
    Ok(report.json_only(&["reachable"]))
}

pub async fn connectors(client: &Client) -> Outcome<Report> {
    let columns = ["name", "url", "peer", "last_peer", "since_ms", "error"];
    let report = Report::new(columns, client.connectors().await?, |it| {
        [
            json!(it.name),
            json!(it.url),
            json!(it.peer),
            json!(it.last_peer),
            json!(it.since_ms),
            json!(it.error),
        ]
    });
    Ok(report.json_only(&["last_peer"]))
}

pub async fn lanes(client: &Client) -> Outcome<Report> {
    let columns = [
        "target",
        "queue",
        "persistent",
        "messages",
        "bytes",
        "parked",
        "oldest_age_ms",
        "last_acknowledged_ms",
        "waiting_for",
    ];
    Ok(Report::new(columns, client.lanes().await?, |it| {
        [
            json!(it.target),
            json!(it.queue),
            json!(it.persistent),
            json!(it.messages),
            json!(it.bytes),
            json!(it.parked),
            json!(it.oldest_age_ms),
            json!(it.last_acknowledged_ms),
            json!(it.waiting_for),
        ]
    }))
}

pub async fn bridges(client: &Client) -> Outcome<Report> {
    let columns = [
        "name",
        "mode",
        "local",
        "other",
        "driver",
        "state",
        "waiting",
        "sent",
        "fetched",
        "oldest_age_ms",
        "last_acknowledged_ms",
        "cause",
    ];
    Ok(Report::new(columns, client.bridges().await?, |it| {
        [
            json!(it.name),
            json!(it.mode),
            json!(it.local),
            json!(it.other),
            json!(it.driver),
            json!(it.state),
            json!(it.waiting),
            json!(it.sent),
            json!(it.fetched),
            json!(it.oldest_age_ms),
            json!(it.last_acknowledged_ms),
            json!(it.cause),
        ]
    }))
}
