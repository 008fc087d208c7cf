//! Routers, links, interest, lanes and bridges.

use std::time::Duration;

use apus_kernel::services::{
    AdminError, BridgeReports, ConnectorStatus, ForgetError, InterestStatus, LinkStatus, Right, Routes, Trail,
};
use apus_proto::admin::{
    Bridge, Connector, ForgetRouterRequest, ForgetRouterResponse, Interest, Lane, Link, ListBridgesRequest,
    ListBridgesResponse, ListConnectorsRequest, ListConnectorsResponse, ListInterestRequest,
    ListInterestResponse, ListLanesRequest, ListLanesResponse, ListLinksRequest, ListLinksResponse,
    ListRoutersRequest, ListRoutersResponse, Router,
};

use super::{Answer, Call, Method, Needs};

pub(super) fn methods() -> Vec<Method> {
    let monitor = Needs::Router(Right::Monitor);
    vec![
        Method::unary(monitor, list_routers),
        Method::unary(monitor, list_connectors),
        Method::unary(monitor, list_links),
        Method::unary(monitor, list_interest),
        Method::unary(monitor, list_lanes),
        Method::unary(monitor, list_bridges),
        Method::unary(Needs::Router(Right::Administer), forget_router).audited(),
    ]
}

async fn list_routers(call: Call, _: ListRoutersRequest) -> Answer<ListRoutersResponse> {
    let routes = call.service::<dyn Routes>();
    let routers = routes.routers().into_iter().map(|router| {
        let reachable = !router.path.is_empty();
        let trail = if reachable { Trail::default() } else { routes.trail(&router.name) };
        Router {
            via: trail.via.or(trail.last_path.into_iter().nth_back(1)).map(String::from),
            name: router.name.into(),
            reachable,
            path: router.path.into_iter().map(String::from).collect(),
            cost: reachable.then_some(router.cost),
            has_static_route: router.is_static,
        }
    });
    Ok(ListRoutersResponse { routers: routers.collect() })
}

async fn list_connectors(call: Call, _: ListConnectorsRequest) -> Answer<ListConnectorsResponse> {
    let connectors = call.service::<dyn Routes>().connectors().into_iter().map(connector);
    Ok(ListConnectorsResponse { connectors: connectors.collect() })
}

async fn list_links(call: Call, _: ListLinksRequest) -> Answer<ListLinksResponse> {
    Ok(ListLinksResponse { links: call.service::<dyn Routes>().links().into_iter().map(link).collect() })
}

async fn list_interest(call: Call, _: ListInterestRequest) -> Answer<ListInterestResponse> {
    Ok(ListInterestResponse {
        interest: call.service::<dyn Routes>().interest().into_iter().map(interest).collect(),
    })
}

async fn list_lanes(call: Call, _: ListLanesRequest) -> Answer<ListLanesResponse> {
    let lanes = call.service::<dyn Routes>().lanes().into_iter().map(|lane| Lane {
        target: lane.target.into(),
        queue: lane.queue,
        persistent: lane.persistent,
        messages: lane.messages,
        bytes: lane.bytes,
        parked: lane.parked,
        waiting_for: lane.waiting_for,
        oldest_age_ms: lane.oldest_age.map(milliseconds),
        last_acknowledged_ms: lane.last_acknowledged.map(|at| at.0),
    });
    Ok(ListLanesResponse { lanes: lanes.collect() })
}

async fn list_bridges(call: Call, _: ListBridgesRequest) -> Answer<ListBridgesResponse> {
    let bridges = call.service::<dyn BridgeReports>().status().into_iter().map(|bridge| Bridge {
        name: bridge.name,
        mode: bridge.mode.into(),
        local: bridge.local,
        other: bridge.other,
        driver: bridge.driver.map(String::from),
        state: bridge.state.as_str().into(),
        cause: bridge.cause,
        waiting: bridge.waiting,
        sent: bridge.sent,
        fetched: bridge.fetched,
        oldest_age_ms: bridge.oldest_age.map(milliseconds),
        last_acknowledged_ms: bridge.last_acknowledged.map(|at| at.0),
    });
    Ok(ListBridgesResponse { bridges: bridges.collect() })
}

async fn forget_router(call: Call, request: ForgetRouterRequest) -> Answer<ForgetRouterResponse> {
    let position =
        call.service::<dyn Routes>().forget(&request.name.parse()?).map_err(|error| match error {
            ForgetError::Unknown(_) => AdminError::not_found(error),
            _ => AdminError::precondition(error),
        })?;
    call.synced(position).await?;
    Ok(ForgetRouterResponse {})
}

pub(super) fn milliseconds(span: Duration) -> u64 {
    span.as_millis() as u64
}

pub(super) fn connector(connector: ConnectorStatus) -> Connector {
    Connector {
        name: connector.name,
        url: connector.url,
        peer: connector.peer.map(String::from),
        error: connector.error,
        since_ms: Some(connector.since.0),
        last_peer: connector.last_peer.map(String::from),
    }
}

pub(super) fn link(link: LinkStatus) -> Link {
    Link {
        peer: link.peer.into(),
        dialled_here: link.dialled_here,
        connector: link.connector,
        cost: link.cost,
        version: link.version,
        compression: link.compression.map(String::from),
        max_bandwidth: link.max_bandwidth,
        bytes_sent: link.sent.bytes,
        bytes_received: link.received.bytes,
        control_bytes_sent: link.sent.control_bytes,
        control_bytes_received: link.received.control_bytes,
        filtered: link.filtered,
        clock_skew_ms: link.clock_skew_ms,
    }
}

fn interest(interest: InterestStatus) -> Interest {
    let selectors =
        interest.link_selectors.iter().map(|(pattern, selector)| format!("{pattern}: {selector}"));
    Interest {
        router: interest.router.into(),
        pattern: interest.pattern.into(),
        selector: interest.selector,
        durable: interest.durable,
        is_static: interest.is_static,
        link_selectors: selectors.collect(),
    }
}
