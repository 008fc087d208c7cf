use std::time::{Duration, Instant};

use crate::net::*;

const ORDERS: &str = "queues: { orders: {} }";

#[tokio::test]
async fn either_side_can_ask_for_compression_while_the_link_is_up() {
    let mut net = Net::new(ORDERS, "a-b").await;
    net.expect_routes("a", "b").await;
    for (asker, peer, is_on) in [("a", "b", true), ("a", "b", false), ("b", "a", true)] {
        net.configure(asker, &format!("links: {{ {peer}: {{ compression: {is_on} }} }}"));
        until("both sides agree", || {
            [("a", "b"), ("b", "a")]
                .iter()
                .all(|(a, b)| net.link_to(a, b).unwrap().compression.is_some() == is_on)
        })
        .await;
        let before = net.data_sent("a", "b");
        net.send("a", "orders@b", (0..20).map(|n| padded(n, 10_000))).await;
        net.inbox("b", "orders").expect(0..20).await;
        let sent = net.data_sent("a", "b") - before;
        assert!(if is_on { sent < 20_000 } else { sent > 200_000 }, "{sent} bytes");
    }
    until("the clocks are compared", || net.link_to("a", "b").unwrap().clock_skew_ms.is_some()).await;
    let (near, far) = (net.link_to("a", "b").unwrap(), net.link_to("b", "a").unwrap());
    assert_eq!(
        (near.dialled_here, far.dialled_here, far.connector.as_str(), far.cost),
        (true, false, "b", 1)
    );
    assert!(far.received.bytes - far.received.control_bytes > 200_000);
}

#[tokio::test]
async fn the_lower_cap_holds_and_routes_and_receipts_pass_the_waiting_data() {
    let mut net = Net::new(ORDERS, "a-b c").await;
    net.configure("a", "links: { b: { max-bandwidth: 1GiB } }");
    net.configure("b", "links: { a: { max-bandwidth: 256KiB } }");
    let has_cap = async |net: &Net, cap| {
        until("the cap arrives", || net.link_to("a", "b").is_some_and(|it| it.max_bandwidth == Some(cap)))
            .await;
    };
    has_cap(&net, 256 << 10).await;
    let start = Instant::now();
    net.send("a", "orders@b", (0..64).map(|n| padded(n, 8 << 10))).await;
    net.inbox("b", "orders").expect(0..64).await;
    // Half a mebibyte, less the last batch, which does not wait for its own share.
    assert!(start.elapsed() > Duration::from_millis(1400), "{:?}", start.elapsed());

    // This would take eight minutes.
    net.configure("b", "links: { a: { max-bandwidth: 8KiB } }");
    has_cap(&net, 8 << 10).await;
    net.send("a", "orders@b", (0..40).map(|n| padded(n, 100 << 10))).await;
    net.link("c-a");
    net.expect_routes("b", "a a>c").await;
    net.send("b", "orders@a", numbered([1])).await;
    net.handed_over("b").await;
    assert!(net.backlog("a") > 20);

    net.configure("b", "");
    net.inbox("b", "orders").expect(0..40).await;
}

#[tokio::test]
async fn heartbeats_keep_a_link_alive_while_its_data_waits_for_the_cap() {
    let mut net = Net::new(ORDERS, "a b").await;
    for name in ["a", "b"] {
        net.stop(name).await;
        net.set_routing(name, "idle-timeout: 2s, links: { \"*\": { max-bandwidth: 32KiB } }");
        net.start(name).await;
    }
    net.link("a-b");
    net.expect_routes("a", "b").await;
    // The second waits for three seconds.
    for n in 0..2 {
        net.send("a", "orders@b", [padded(n, 100 << 10)]).await;
        net.inbox("b", "orders").expect([n]).await;
    }
    assert!(net.data_sent("a", "b") > 200 << 10, "the link has been made anew");
}
