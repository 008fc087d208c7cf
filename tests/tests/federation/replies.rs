use apus_kernel::services::ConsumerOptions;
use apus_message::Kind;

use crate::net::*;

#[tokio::test]
async fn replies_find_a_temporary_queue_or_topic_four_hops_away_and_no_wildcard_hears_them() {
    let net = Net::new("queues: { orders: {} }\ntopics: { \">\": {} }", "a-b b-c c-d d-e").await;
    let mut bystanders = ["a", "c", "e"].map(|name| net.inbox(name, "topic:>"));
    net.expect_interest("e", "a c").await;
    net.expect_interest("a", "c e").await;
    for kind in [Kind::Queue, Kind::Topic] {
        let temporary = net.queues("a").create_temporary(kind).unwrap();
        let mut replies = Inbox(temporary.consumer(&ConsumerOptions::default()).unwrap());
        net.send("a", "queue:orders@e", numbered(0..20)).await;
        let requests = net.inbox("e", "queue:orders").receive(20).await;
        net.send("e", &temporary.address().without_kind(), numbered(requests)).await;
        replies.expect(0..20).await;
    }
    net.send("e", "topic:news", numbered([100])).await;
    for bystander in &mut bystanders {
        bystander.expect([100]).await;
    }
}
