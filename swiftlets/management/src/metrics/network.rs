//! Other routers, and the lanes and links that lead to them.

use apus_kernel::Context;
use apus_kernel::services::{LaneStatus, LinkStatus, Routes};
use apus_message::{QueueName, RouterName};

use super::family::{Family, Sample, Table};

const MAX_LANES: usize = 10_000;

pub(super) fn routers(context: &Context) -> Vec<Family> {
    let routes = context.service::<dyn Routes>();
    let (known, label) = (routes.routers(), |router: &RouterName| vec![("router", router.to_string())]);
    let reachable = Table::by("router", known.iter().map(|router| (&router.name, !router.path.is_empty())));
    let waiting = routes.lanes().into_iter().map(|lane| (label(&lane.target), lane.messages));
    let waiting = waiting.chain(known.iter().map(|router| (label(&router.name), 0)));
    let waiting = Table::merged(waiting, |sum, more| *sum += more);
    let parked = routes.parked().into_iter().map(|lane| (label(&lane.target), (lane.messages, lane.bytes)));
    let parked = Table::merged(parked, |sum, more| *sum = (sum.0 + more.0, sum.1 + more.1));
    let parked = parked.deepest(MAX_LANES, |(messages, _)| *messages);
    vec![
        reachable.gauge("router_reachable", "Whether there is a path", |is_reachable| *is_reachable),
        waiting.gauge("outbox_messages", "Messages that wait here for another router", |messages| *messages),
        parked.gauge("parked_messages", "Other routers' messages that are parked here for it", |it| it.0),
        parked.gauge("parked_bytes", "What they take of the parking quota", |it| it.1),
    ]
}

pub(super) fn lanes(context: &Context) -> Vec<Family> {
    let labelled = |lane: LaneStatus| {
        let queue = match lane.queue.as_deref().unwrap_or_default() {
            temporary if temporary.starts_with(QueueName::TEMPORARY_PREFIX) => QueueName::TEMPORARY_PREFIX,
            queue => queue,
        };
        (vec![("router", lane.target.to_string()), ("queue", queue.to_string())], lane)
    };
    let lanes =
        Table::merged(context.service::<dyn Routes>().lanes().into_iter().map(labelled), |sum, other| {
            sum.messages += other.messages;
            sum.bytes += other.bytes;
            sum.parked += other.parked;
            sum.oldest_age = sum.oldest_age.max(other.oldest_age);
            sum.last_acknowledged = sum.last_acknowledged.max(other.last_acknowledged);
        });
    let lanes = lanes.deepest(MAX_LANES, |lane| lane.messages);
    vec![
        lanes.gauge("lane_messages", "Messages that wait here for a queue of another router", |it| {
            it.messages
        }),
        lanes.gauge("lane_bytes", "Their size", |it| it.bytes),
        lanes.gauge("lane_parked_messages", "Those that a hub has parked", |it| it.parked),
        lanes.gauge(
            "lane_oldest_message_age_seconds",
            "How long the oldest has waited; 0 while none does",
            |it| it.oldest_age.unwrap_or_default(),
        ),
        lanes.gauge(
            "lane_last_acknowledged_timestamp_seconds",
            "When the target last acknowledged one",
            |it| it.last_acknowledged,
        ),
    ]
}

pub(super) fn links(context: &Context) -> Vec<Family> {
    let routes = context.service::<dyn Routes>();
    let connectors = Table::by("connector", routes.connectors().into_iter().map(|it| (it.name.clone(), it)));
    let labelled = |link: LinkStatus| {
        let direction = if link.dialled_here { "dialled" } else { "accepted" };
        // The other router chooses it.
        let connector = format!("{:.255}", link.connector);
        (
            vec![
                ("router", link.peer.to_string()),
                ("connector", connector),
                ("direction", direction.into()),
            ],
            link,
        )
    };
    let links = Table::merged(routes.links().into_iter().map(labelled), |_, _| {});
    vec![
        connectors.gauge("connector_up", "Whether its link is up", |it| it.peer.is_some()),
        connectors
            .gauge("connector_since_timestamp_seconds", "Since when it has been up, or down", |it| it.since),
        links.counter("link_sent_bytes", "Bytes sent since the link came up", |it| it.sent.bytes),
        links.counter("link_received_bytes", "Bytes received since the link came up", |it| it.received.bytes),
        links.counter("link_filtered_packets", "Packets that a route filter has stopped", |it| it.filtered),
        links.gauge("link_clock_skew_seconds", "How far the other router's clock is ahead", |it| {
            it.clock_skew_ms.map(|skew| Sample::Seconds(skew as f64 / 1000.0))
        }),
    ]
}
