//! Topics, consumers and connections.

use std::collections::BTreeSet;

use apus_kernel::services::{ConsumerStatus, LOOKUP_TOPIC, Queues, Right, Routes, Topics};
use apus_message::{Address, PatternMap, TopicPattern};
use apus_proto::admin::{
    Connection, Consumer, ListConnectionsRequest, ListConnectionsResponse, ListConsumersRequest,
    ListConsumersResponse, ListTopicsRequest, ListTopicsResponse, Topic,
};

use super::{Answer, Call, Method, Needs};

pub(super) fn methods() -> Vec<Method> {
    vec![
        Method::unary(Needs::EachDestination(Right::Monitor), list_topics),
        Method::unary(Needs::EachDestination(Right::Monitor), list_consumers),
        Method::unary(Needs::Router(Right::Monitor), list_connections),
    ]
}

/// Who wants one pattern.
#[derive(Default)]
struct Demand {
    subscriptions: u64,
    messages: u64,
    routers: BTreeSet<String>,
}

fn note(demands: &mut PatternMap<Demand>, pattern: &TopicPattern, change: impl FnOnce(&mut Demand)) {
    let mut demand = demands.remove(pattern).unwrap_or_default();
    change(&mut demand);
    demands.insert(pattern, demand);
}

/// The entries of the configuration, and whatever else is subscribed to here.
async fn list_topics(call: Call, _: ListTopicsRequest) -> Answer<ListTopicsResponse> {
    let topics = call.service::<dyn Topics>();
    let may_see = |pattern: &TopicPattern| call.principal.permits(Right::Monitor, &Address::topic(pattern));
    let mut names: BTreeSet<_> = topics.declared().into_iter().filter(may_see).collect();
    let mut demands = PatternMap::default();
    for subscription in topics.subscriptions().into_iter().filter(|it| may_see(&it.interest.pattern)) {
        note(&mut demands, &subscription.interest.pattern, |demand| {
            demand.subscriptions += 1;
            demand.messages += subscription.depth.messages;
        });
        names.insert(subscription.interest.pattern);
    }
    for interest in call.service::<dyn Routes>().interest() {
        if interest.pattern.as_str() != LOOKUP_TOPIC {
            note(&mut demands, &interest.pattern, |demand| demand.routers.extend([interest.router.into()]));
        }
    }
    let topic = |name: TopicPattern| {
        let overlapping = match name.has_wildcard() {
            true => demands.iter().filter(|(pattern, _)| pattern.overlaps(&name)).collect(),
            false => demands.covering(&name),
        };
        let (global, demands) = (topics.is_global(&name), || overlapping.iter().map(|(_, demand)| demand));
        let routers: BTreeSet<_> = demands().filter(|_| global).flat_map(|demand| &demand.routers).collect();
        Topic {
            global,
            subscriptions: demands().map(|demand| demand.subscriptions).sum(),
            messages: demands().map(|demand| demand.messages).sum(),
            routers: routers.into_iter().cloned().collect(),
            name: name.into(),
        }
    };
    Ok(ListTopicsResponse { topics: names.into_iter().map(topic).collect() })
}

async fn list_consumers(call: Call, _: ListConsumersRequest) -> Answer<ListConsumersResponse> {
    let consumer = |ConsumerStatus { destination, options, credit, in_flight }| {
        let address = destination.address();
        call.principal.permits(Right::Monitor, &address).then(|| Consumer {
            address: address.to_string(),
            subscription: options.subscription.map(|name| name.name),
            selector: options.selector.map(|selector| selector.as_str().into()),
            client_id: options.client_id,
            connection: options.connection.map(|id| id.0),
            browser: options.browse,
            credit,
            in_flight,
        })
    };
    let mut consumers: Vec<_> =
        call.service::<dyn Queues>().consumers().into_iter().filter_map(consumer).collect();
    consumers.sort_by(|one, other| one.address.cmp(&other.address));
    Ok(ListConsumersResponse { consumers })
}

async fn list_connections(call: Call, _: ListConnectionsRequest) -> Answer<ListConnectionsResponse> {
    let connections = call.context.clients().list().into_iter().map(|it| Connection {
        id: it.id.0,
        protocol: it.protocol.into(),
        peer: it.peer.to_string(),
        user: it.user,
        client_id: it.client_id,
        tls: it.tls,
        since_ms: it.since.0,
    });
    Ok(ListConnectionsResponse { connections: connections.collect() })
}
