//! The queues and topics that exist because a foreign bridge ends at them.

use apus_kernel::services::Limits;
use apus_message::{Kind, PatternMap, TopicPattern};
use apus_swiftlet_bridge::{LocalEnd, Mode};
use apus_swiftlet_queues::{ConsumerMode, QueuePattern, QueueSettings};

use super::keys::Keys;

pub fn declare_local_ends(keys: &mut Keys) {
    let entries = keys.queues.0.iter().map(|(entry, queue)| (entry.0.clone(), queue.clone()));
    let entries: PatternMap<QueueSettings> = entries.collect();
    for (name, bridge) in &mut keys.bridges.foreign {
        let local = bridge.local_address(name);
        let name: TopicPattern = local.name.parse().expect("a queue's name is a valid pattern");
        if local.kind == Some(Kind::Queue) {
            bridge.local_end = local_end(&entries, &name);
            keys.queues.0.entry(QueuePattern(name)).or_default();
            continue;
        }
        let topic = keys.topics.0.entry(name).or_default();
        // Subscribers on other routers make no demand here, and would hear its publishers directly.
        if bridge.mode == Mode::StandIn {
            topic.global.get_or_insert(false);
        }
    }
}

fn local_end(entries: &PatternMap<QueueSettings>, name: &TopicPattern) -> LocalEnd {
    let matching = entries.covering(name);
    let queues = || matching.iter().map(|(_, queue)| queue);
    LocalEnd {
        limits: Limits {
            max_messages: queues().find_map(|queue| queue.max_messages),
            max_bytes: queues().find_map(|queue| queue.max_bytes),
        },
        has_standby: queues().find_map(|queue| queue.consumer_mode) == Some(ConsumerMode::ActiveStandby),
    }
}
