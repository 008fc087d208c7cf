//! The queues and topics that exist because a foreign bridge ends at them.

use apus_message::{Kind, TopicPattern};
use apus_swiftlet_bridge::Mode;
use apus_swiftlet_queues::QueuePattern;

use super::keys::Keys;

pub fn declare_local_ends(keys: &mut Keys) {
    for (name, bridge) in &keys.bridges.foreign {
        let local = bridge.local_address(name);
        let name: TopicPattern = local.name.parse().expect("a queue's name is a valid pattern");
        if local.kind == Some(Kind::Queue) {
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
