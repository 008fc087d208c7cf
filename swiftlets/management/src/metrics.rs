//! The router's state in the OpenMetrics format, read when it is scraped.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::fmt;

use apus_kernel::facts::Trouble;
use apus_kernel::services::{QueueDepth, Queues, Routes};
use apus_kernel::{Context, DropReason};
use prometheus_client::collector::Collector;
use prometheus_client::encoding::{DescriptorEncoder, EncodeMetric, text};
use prometheus_client::metrics::MetricType;
use prometheus_client::metrics::counter::ConstCounter;
use prometheus_client::metrics::gauge::ConstGauge;
use prometheus_client::registry::Registry;

/// Clients can make queues, and must not be able to swamp the monitoring system. The deepest are shown.
const MAX_QUEUES: usize = 10_000;

type Labels = Vec<(&'static str, String)>;

#[derive(Debug)]
struct Family {
    name: &'static str,
    help: &'static str,
    is_counter: bool,
    samples: Vec<(Labels, u64)>,
}

impl Collector for Family {
    fn encode(&self, mut encoder: DescriptorEncoder<'_>) -> fmt::Result {
        let kind = if self.is_counter { MetricType::Counter } else { MetricType::Gauge };
        let mut family = encoder.encode_descriptor(self.name, self.help, None, kind)?;
        self.samples.iter().try_for_each(|(labels, value)| match self.is_counter {
            true => ConstCounter::new(*value).encode(family.encode_family(labels)?),
            false => ConstGauge::new(*value as i64).encode(family.encode_family(labels)?),
        })
    }
}

fn gauge(
    name: &'static str,
    help: &'static str,
    label: &'static str,
    samples: impl IntoIterator<Item = (impl ToString, u64)>,
) -> Family {
    let samples = samples.into_iter().map(|(text, value)| (vec![(label, text.to_string())], value)).collect();
    Family { name, help, is_counter: false, samples }
}

fn families(context: &Context) -> Vec<Family> {
    let mut queues = context.service::<dyn Queues>().status();
    queues.retain(|queue| !queue.name.is_temporary());
    queues.sort_by_key(|queue| Reverse(queue.depth.messages));
    queues.truncate(MAX_QUEUES);
    let of_queues = |name, help, value: fn(&QueueDepth) -> u64| {
        gauge(name, help, "queue", queues.iter().map(|queue| (&queue.name, value(&queue.depth))))
    };
    let routes = context.service::<dyn Routes>();
    let routers = routes.routers();
    let mut waiting: BTreeMap<_, _> = routers.iter().map(|router| (router.name.clone(), 0)).collect();
    routes.lanes().into_iter().for_each(|lane| *waiting.entry(lane.target).or_default() += lane.messages);
    let drops = DropReason::ALL.map(|reason| (reason.as_str(), context.drops().get(reason)));
    // A renewed authority often stands beside its predecessor, under the same subject.
    let mut expiries = BTreeMap::new();
    for certificate in context.tls().certificates() {
        let latest = expiries
            .entry(vec![("file", certificate.key.into()), ("subject", certificate.subject)])
            .or_default();
        *latest = u64::max(*latest, certificate.expires_at.0 / 1000);
    }
    vec![
        of_queues("queue_messages", "Messages in a queue, delivered or not", |depth| depth.messages),
        of_queues("queue_bytes", "Their size", |depth| depth.bytes),
        of_queues("queue_in_flight_messages", "Messages that are delivered and not yet settled", |depth| {
            depth.in_flight
        }),
        of_queues("queue_consumers", "A queue's consumers", |depth| depth.consumers),
        gauge(
            "router_reachable",
            "Whether there is a path",
            "router",
            routers.iter().map(|router| (&router.name, u64::from(!router.path.is_empty()))),
        ),
        gauge("outbox_messages", "Messages that wait here for another router", "router", waiting),
        Family {
            is_counter: true,
            ..gauge("dropped_messages", "Messages discarded since the start", "reason", drops)
        },
        gauge(
            "trouble",
            "What makes /healthz fail",
            "subject",
            context.bus().all::<Trouble>().into_iter().map(|trouble| (trouble.subject, 1)),
        ),
        Family {
            name: "certificate_expiry_timestamp_seconds",
            help: "When a certificate of the `tls` section ends",
            is_counter: false,
            samples: expiries.into_iter().collect(),
        },
    ]
}

pub(crate) fn scrape(context: &Context) -> String {
    let (mut registry, mut page) = (Registry::with_prefix("apus"), String::new());
    families(context).into_iter().for_each(|family| registry.register_collector(Box::new(family)));
    text::encode(&mut page, &registry).expect("a string takes any text");
    page
}
