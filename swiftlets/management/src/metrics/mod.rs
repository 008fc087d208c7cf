//! The router's state in the OpenMetrics format, read when it is scraped.
//!
//! Clients can make queues, subscriptions and lanes, and must not be able to swamp the monitoring system.
//! Of each, only the deepest are shown, and what has no lasting name is summed or left out.

mod destinations;
mod family;
mod network;
mod router;

use apus_kernel::Context;
use prometheus_client::encoding::text;
use prometheus_client::registry::Registry;

pub(crate) fn scrape(context: &Context) -> String {
    let (mut registry, mut page) = (Registry::with_prefix("apus"), String::new());
    let groups = [
        destinations::queues,
        destinations::subscriptions,
        destinations::bridges,
        network::routers,
        network::lanes,
        network::links,
        router::process,
        router::disk,
        router::logins,
        router::replications,
    ];
    for family in groups.into_iter().flat_map(|group| group(context)) {
        registry.register_collector(Box::new(family));
    }
    text::encode(&mut page, &registry).expect("a string takes any text");
    page
}
