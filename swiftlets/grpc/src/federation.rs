//! Links, interest and subscriptions as the admin API gives them.

use apus_kernel::services::{InterestStatus, LinkStatus, SubscriptionStatus};
use apus_proto::admin::{Interest, Link, SubscriptionSummary};

pub fn link(link: LinkStatus) -> Link {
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

pub fn interest(interest: InterestStatus) -> Interest {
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

pub fn subscription(
    SubscriptionStatus { name, client_id, interest, depth }: SubscriptionStatus,
) -> SubscriptionSummary {
    SubscriptionSummary {
        pattern: interest.pattern.into(),
        durable: name.as_ref().is_some_and(|name| name.durable),
        name: name.map(|name| name.name),
        client_id,
        selector: interest.selector.map(|selector| selector.as_str().into()),
        shared: interest.shared,
        consumers: depth.consumers,
        messages: depth.messages,
        bytes: depth.bytes,
        in_flight: depth.in_flight,
        slow: depth.slow,
    }
}
