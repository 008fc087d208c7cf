//! `Ping`: a round trip to each router on the way to one. The others need grant this router nothing.

use std::time::Duration;

use apus_kernel::services::{Refusal, Right, Routes};
use apus_message::RouterName;
use apus_proto::admin::{Hop, PingRequest, PingResponse};
use futures_util::future::join_all;
use tokio::time::{Instant, timeout};

use super::why::{first_contact, link_story};
use super::{Answer, Call, Method, Needs};

const TIMEOUT: Duration = Duration::from_secs(3);

pub(super) fn methods() -> Vec<Method> {
    vec![Method::unary(Needs::Router(Right::Monitor), ping)]
}

async fn ping(call: Call, request: PingRequest) -> Answer<PingResponse> {
    let target: RouterName = request.router.parse()?;
    if target == *call.context.router() {
        let hop = Hop { router: target.into(), round_trip_us: Some(0), error: None };
        return Ok(PingResponse { hops: vec![hop] });
    }
    let trail = call.service::<dyn Routes>().trail(&target);
    if !trail.is_known {
        return Err(Refusal::UnknownRouter(target).into());
    }
    let to_hub = |via: &RouterName| match call.service::<dyn Routes>().trail(via).path {
        away if away.is_empty() => vec![via.clone()],
        path => path,
    };
    let way = match (trail.path, trail.last_path) {
        (path, _) if !path.is_empty() => path,
        (_, last) if !last.is_empty() => last,
        _ => trail.via.iter().flat_map(to_hub).chain([target]).collect(),
    };
    let hops = way.iter().enumerate().map(|(place, router)| hop(&call, router, place == 0));
    Ok(PingResponse { hops: join_all(hops).await })
}

async fn hop(call: &Call, router: &RouterName, is_first: bool) -> Hop {
    let (trail, sent) = (call.service::<dyn Routes>().trail(router), Instant::now());
    let answer = match (trail.path.is_empty(), trail.last_path.is_empty()) {
        (true, _) if trail.barrier.is_some() => Err("a filter here turns its route down".into()),
        (true, true) if is_first => {
            Err(format!("It has never been seen.{}", first_contact(&call.context, router)))
        }
        (true, true) => Err("it has never been seen".into()),
        (true, false) if is_first => Err(link_story(&call.context, router).text),
        (true, false) => Err("there is no path to it".into()),
        (false, _) => match timeout(TIMEOUT, call.echo(router)).await {
            Ok(echoed) => echoed.map_err(|error| error.message),
            Err(_) => Err(format!("no answer within {}s", TIMEOUT.as_secs())),
        },
    };
    let round_trip_us = answer.is_ok().then(|| sent.elapsed().as_micros() as u64);
    Hop { router: router.to_string(), round_trip_us, error: answer.err() }
}
