//! Bridges between an ordinary destination and a foreign one.

use apus_kernel::DropReason;

use super::*;

fn topic_bridge(gate: &Gate, mode: &str) -> String {
    gate.bridge(mode, "topic:news", &format!("kind: topic, local-name: prices, mode: {mode}"))
}

#[tokio::test]
async fn a_queue_goes_out_by_its_selector_with_its_ids() {
    let (broker, gate) = broker().await;
    let hq = bridged(&gate, "queue:far", "mode: out, selector: 'n > 0'").await;
    hq.try_send("near", (0..3).map(numbered)).await.unwrap();
    let arrived = broker.inbox("far").take(2).await;
    assert_eq!([&arrived[0].message, &arrived[1].message], [&numbered(1), &numbered(2)]);
    assert_eq!(hq.inbox("near").drain().await, ["0"]);
}

#[tokio::test]
async fn repeats_are_dropped_on_the_way_in_and_local_bridges_apply() {
    let broker = Router::start(&format!("{BROKER}duplicate-window: 0\nqueues: {{ far: {{}} }}")).await;
    let gate = Gate::to(&broker).await;
    let keys = format!(
        "queues: {{ audit: {{}} }}\nbridges: {{ foreign: {{ {} }},
           local: [{{ source: 'queue:near', targets: [{{ to: 'queue:audit' }}] }}] }}",
        gate.bridge("near", "queue:far", "mode: in")
    );
    let hq = Router::start(&keys).await;
    broker.send("far", ["one", "two", "one", "three"]).await;
    until(|| broker.depth("far") == 0).await;
    assert_eq!(hq.inbox("near").drain().await, ["one", "two", "three"]);
    assert_eq!((hq.depth("audit"), hq.drops(DropReason::Duplicate)), (3, 1));
}

#[tokio::test]
async fn a_topic_does_not_echo_when_one_router_takes_it_out_and_another_brings_it_in() {
    let broker = Router::start(&format!("{BROKER}duplicate-window: 0")).await;
    let gate = Gate::to(&broker).await;
    let listening = "routing: { listen: 127.0.0.1:0 }\n";
    let hq = Router::start(&(foreign(&[topic_bridge(&gate, "out")]) + listening)).await;
    let shop = hq.spoke("shop", &foreign(&[topic_bridge(&gate, "in")])).await;
    until(|| is_subscribed(&broker, "in@shop")).await;
    until_heard(&shop, "topic:prices", || bridges(&hq)[0].sent > Some(0)).await;
    let numbered_ones = selecting("n >= 0");
    let mut here = hq.inbox_with("topic:prices", &numbered_ones);
    let mut there = broker.inbox_with("topic:news", &numbered_ones);

    // Each would be overtaken by the echo of the one before.
    let turns =
        [(&shop, "topic:prices"), (&broker, "topic:news"), (&hq, "topic:prices"), (&broker, "topic:news")];
    for (number, (router, topic)) in (0..).zip(turns.into_iter().cycle().take(8)) {
        router.try_send(topic, [numbered(number)]).await.unwrap();
        assert_eq!([here.receive(1).await, there.receive(1).await], [strings([number]), strings([number])]);
    }
}
