//! Bridges between this network's destinations.

use apus_kernel::services::Refusal;

use super::*;

const QUEUES: &str = "queues: { a: {}, b: {}, c: {}, tiny: { max-messages: 1 } }\ntopics: { sales.>: {} }\n";

fn local(bridges: &str) -> String {
    format!("{QUEUES}bridges: {{ local: [{bridges}] }}")
}

#[tokio::test]
async fn the_source_keeps_its_copy_and_copies_are_not_bridged_again() {
    let hq = Router::start(&local(
        "{ source: 'queue:a', targets: [{ to: 'queue:b' }, { to: 'topic:sales.eu' }] },
         { source: 'queue:b', targets: [{ to: 'queue:c' }, { to: 'queue:a' }] },
         { source: 'topic:sales.>', targets: [{ to: 'queue:c' }] }",
    ))
    .await;
    let mut subscriber = hq.inbox("topic:sales.eu");
    hq.send("a", ["to a"]).await;
    hq.send("b", ["to b"]).await;
    assert_eq!(subscriber.drain().await, ["to a"]);
    assert_eq!(hq.inbox("a").drain().await, ["to a", "to b"]);
    assert_eq!(hq.inbox("b").drain().await, ["to a", "to b"]);
    assert_eq!(hq.inbox("c").drain().await, ["to b"]);
}

#[tokio::test]
async fn selectors_choose_and_the_default_gets_what_none_took() {
    let hq = Router::start(&local(
        "{ source: 'topic:sales.*', targets: [{ to: 'queue:a', selector: 'n > 2' },
           { to: 'queue:b', selector: 'n = 1 OR n = 3' }, { to: 'queue:c', default: true }] }",
    ))
    .await;
    hq.try_send("topic:sales.eu", (0..5).map(numbered)).await.unwrap();
    hq.send("topic:sales.eu.fr", ["too deep"]).await;
    assert_eq!(hq.inbox("a").drain().await, ["3", "4"]);
    assert_eq!(hq.inbox("b").drain().await, ["1", "3"]);
    assert_eq!(hq.inbox("c").drain().await, ["0", "2"]);
}

#[tokio::test]
async fn a_wildcard_that_matches_its_own_target_does_not_double_it() {
    let hq =
        Router::start(&local("{ source: 'queue:*', targets: [{ to: 'queue:c', selector: ' ' }] }")).await;
    hq.send("a", ["one"]).await;
    hq.send("c", ["two"]).await;
    assert_eq!(hq.inbox("c").drain().await, ["one", "two"]);
}

#[tokio::test]
async fn nobody_gets_anything_if_a_target_refuses() {
    let hq = Router::start(&local(
        "{ source: 'queue:a', targets: [{ to: 'queue:b' }, { to: 'queue:tiny' }] },
         { source: 'queue:c', targets: [{ to: 'queue:b' }, { to: 'queue:missing' }] }",
    ))
    .await;
    let mut transaction = hq.queues.transaction(None);
    (0..2).for_each(|number| transaction.send(&address("a"), numbered(number)).unwrap());
    assert!(matches!(hq.commit(transaction).await, Err(Refusal::QueueFull { .. })));
    assert!(matches!(hq.try_send("a", (0..2).map(numbered)).await, Err(Refusal::QueueFull { .. })));
    assert!(matches!(hq.try_send("c", [numbered(9)]).await, Err(Refusal::UnknownDestination { .. })));
    assert_eq!(["a", "b", "tiny", "c"].map(|queue| hq.depth(queue)), [1, 1, 1, 0]);

    let status = bridges(&hq);
    assert_eq!((status[0].state, status[1].state), (BridgeState::Running, BridgeState::Degraded));
    assert!(status[1].cause.as_ref().unwrap().contains("`missing`"));
}

#[tokio::test]
async fn a_reload_reaches_a_sender_that_is_open() {
    let mut hq = Router::start(QUEUES).await;
    let mut sender = hq.sender("a", apus_kernel::services::WhenFull::Wait);
    sender.send(text("before")).await.unwrap();
    hq.reload(&local("{ source: 'queue:a', targets: [{ to: 'queue:b' }] }"));
    sender.send(text("during")).await.unwrap();
    hq.reload(QUEUES);
    sender.send(text("after")).await.unwrap();
    assert_eq!(hq.inbox("b").drain().await, ["during"]);
}

#[tokio::test]
async fn each_router_bridges_a_routed_message_once_and_a_copy_never() {
    let listening = "routing: { listen: 127.0.0.1:0 }\n";
    let hq = Router::start(
        &(listening.to_owned() + &local("{ source: 'queue:a', targets: [{ to: 'queue:b' }] }")),
    )
    .await;
    let shop = hq.spoke("shop", &local("{ source: 'queue:a', targets: [{ to: 'queue:a@hq' }] }")).await;
    shop.send("a", ["copied"]).await;
    shop.send("a@hq", ["sent"]).await;
    assert_eq!(hq.inbox("a").receive(2).await, ["copied", "sent"]);
    assert_eq!(hq.inbox("b").drain().await, ["sent"]);
    assert_eq!(shop.inbox("a").drain().await, ["copied"]);
}

#[tokio::test]
async fn a_bridge_from_a_global_topic_gets_what_is_published_while_its_router_is_away() {
    let hq = Router::start(&format!("routing: {{ listen: 127.0.0.1:0 }}\n{QUEUES}")).await;
    let bridge = local("{ source: 'topic:sales.>', targets: [{ to: 'queue:a' }, { to: 'queue:tiny' }] }");
    let shop = hq.spoke("shop", &bridge).await;
    until_heard(&hq, "topic:sales.eu", || shop.depth("a") > 0).await;

    let is_published = std::cell::Cell::new(false);
    let publish = async {
        until(|| !hq.reaches("shop")).await;
        hq.try_send("topic:sales.eu", (0..3).map(numbered)).await.unwrap();
        is_published.set(true);
    };
    let (shop, ()) = tokio::join!(shop.restart_when(|| is_published.get()), publish);
    assert_eq!(shop.inbox_with("a", &selecting("n >= 0")).receive(3).await, strings(0..3));
    // The full target holds up neither the other nor the lane.
    assert_eq!(shop.inbox_with("dlq", &selecting("n >= 0")).receive(3).await, strings(0..3));
}
