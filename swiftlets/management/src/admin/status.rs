//! A router at a glance, and every router of the network.

use std::collections::BTreeMap;
use std::time::Duration;

use apus_kernel::facts::Trouble;
use apus_kernel::services::{QueueDepth, Queues, Right, Routes};
use apus_message::{QueueName, RouterName};
use apus_proto::admin::{
    Backlog, GetStatusRequest, RouterStatus, SurveyNetworkRequest, SurveyNetworkResponse, SurveyedRouter,
};
use futures_util::future::join_all;
use tokio::time::timeout;

use super::{Answer, Call, Method, Needs, federation};

/// All routers are asked at once, so this is also what a survey takes at most.
const SURVEY_TIMEOUT: Duration = Duration::from_secs(2);

pub(super) fn methods() -> Vec<Method> {
    vec![
        Method::unary(Needs::Router(Right::Monitor), get_status),
        Method::unary(Needs::Router(Right::Monitor), survey_network),
    ]
}

fn backlogs(routes: &dyn Routes) -> Vec<Backlog> {
    let mut backlogs: BTreeMap<RouterName, Backlog> = BTreeMap::new();
    for lane in routes.lanes().into_iter().filter(|lane| lane.messages > 0) {
        let sum = backlogs.entry(lane.target).or_default();
        sum.messages += lane.messages;
        sum.bytes += lane.bytes;
        sum.oldest_age_ms = sum.oldest_age_ms.max(lane.oldest_age.map(federation::milliseconds));
    }
    backlogs.into_iter().map(|(target, sum)| Backlog { target: target.into(), ..sum }).collect()
}

async fn get_status(call: Call, _: GetStatusRequest) -> Answer<RouterStatus> {
    let (context, routes) = (&call.context, call.service::<dyn Routes>());
    let mut queues = call.service::<dyn Queues>().status();
    // Lookups are not the users' traffic.
    queues.retain(|queue| queue.name.as_str() != QueueName::LOOKUP);
    let sum = |part: fn(&QueueDepth) -> u64| queues.iter().map(|queue| part(&queue.depth)).sum();
    let dlq = queues.iter().find(|queue| queue.name.as_str() == QueueName::DEAD_LETTER);
    Ok(RouterStatus {
        name: context.router().to_string(),
        version: env!("CARGO_PKG_VERSION").into(),
        started_ms: context.started_at().0,
        now_ms: context.now().0,
        troubles: context.bus().all::<Trouble>().into_iter().map(|trouble| trouble.cause).collect(),
        links: routes.links().into_iter().map(federation::link).collect(),
        connectors: routes.connectors().into_iter().map(federation::connector).collect(),
        backlogs: backlogs(&*routes),
        queues: queues.len() as u64,
        messages: sum(|depth| depth.messages),
        enqueued: sum(|depth| depth.enqueued),
        dequeued: sum(|depth| depth.dequeued),
        dead_letters: dlq.map_or(0, |dlq| dlq.depth.messages),
        connections: context.clients().count(),
    })
}

async fn survey_network(call: Call, _: SurveyNetworkRequest) -> Answer<SurveyNetworkResponse> {
    let others = call.service::<dyn Routes>().routers().into_iter().map(|it| (it.name, !it.path.is_empty()));
    let all = [(call.context.router().clone(), true)].into_iter().chain(others);
    let routers = join_all(all.map(|(name, is_reachable)| survey(&call, name, is_reachable))).await;
    Ok(SurveyNetworkResponse { routers })
}

async fn get_status_of(call: &Call, router: &RouterName) -> Answer<RouterStatus> {
    // The user has not asked for this router by name, so a refusal is nothing for the log.
    call.principal.check_router(Right::Monitor, router)?;
    call.ask(router, GetStatusRequest {}).await
}

async fn survey(call: &Call, router: RouterName, is_reachable: bool) -> SurveyedRouter {
    let status = match is_reachable {
        false => Err("there is no path to it".into()),
        true => match timeout(SURVEY_TIMEOUT, get_status_of(call, &router)).await {
            Ok(answer) => answer.map_err(|error| error.message),
            Err(_) => Err(format!("no answer within {}s", SURVEY_TIMEOUT.as_secs())),
        },
    };
    let state = match &status {
        Ok(RouterStatus { troubles, .. }) if troubles.is_empty() => "up",
        Ok(_) => "troubled",
        Err(_) if call.service::<dyn Routes>().trail(&router).path.is_empty() => "away",
        Err(_) => "unknown",
    };
    let error = status.as_ref().err().cloned();
    SurveyedRouter { name: router.into(), state: state.into(), status: status.ok(), error }
}
