use std::path::Path;

use crate::net::*;

const ORDERS: &str = "queues: { orders: {} }";

#[tokio::test]
async fn a_hub_keeps_its_shops_apart_whichever_side_dials_and_a_reload_drops_no_link() {
    let mut net = Net::new(ORDERS, "hq-hub shop1-hub hub-shop2").await;
    net.expect_routes("shop1", "hub>hq hub hub>shop2").await;
    net.send("shop1", "orders@hq", numbered([0])).await;
    net.handed_over("shop1").await;
    let sent = net.data_sent("shop1", "hub");

    net.configure("hub", "links: { shop*: { announce: { exclude: [shop*] } } }");
    net.expect_routes("shop1", "hub>hq hub").await;
    net.expect_routes("shop2", "hub>hq hub").await;
    net.expect_routes("hq", "hub hub>shop1 hub>shop2").await;
    assert!(net.data_sent("shop1", "hub") >= sent, "the link has been made anew");

    net.send("shop1", "orders@shop2", numbered(1..=3)).await;
    net.send("shop1", "orders@hq", numbered([4])).await;
    net.inbox("hq", "orders").expect([0, 4]).await;
    assert_eq!(net.data_sent("hub", "shop2"), 0);

    // The name goes before the pattern.
    net.configure("hub", "links: { shop*: { announce: { exclude: [shop*] } }, shop1: { announce: {} } }");
    net.expect_routes("shop1", "hub>hq hub hub>shop2").await;
    net.inbox("shop2", "orders").expect(1..=3).await;
    // Receipts find their way back, though shop2 has no route.
    net.handed_over("shop1").await;
    net.expect_routes("shop2", "hub>hq hub").await;
}

#[tokio::test]
async fn each_kind_of_filter_narrows_what_is_accepted_and_what_is_announced() {
    let mut net = Net::new(ORDERS, "a-b b-c c-d b-e").await;
    for (rule, routes) in [
        ("{ include: [d] }", "b b>c>d"),
        ("{ exclude: [c] }", "b b>c>d b>e"),
        ("{ include-via: [c] }", "b b>c b>c>d"),
        ("{ exclude-via: [c] }", "b b>e"),
        ("{ include: [] }", "b"),
        ("{ include-via: [c], exclude: [d] }", "b b>c"),
    ] {
        for (router, peer, key) in [("a", "b", "accept"), ("b", "a", "announce")] {
            net.expect_routes("a", "b b>c b>c>d b>e").await;
            net.configure(router, &format!("links: {{ {peer}: {{ {key}: {rule} }} }}"));
            net.expect_routes("a", routes).await;
            net.configure(router, "");
        }
    }
    for router in ["a", "b"] {
        net.expect_routes("a", "b b>c b>c>d b>e").await;
        net.configure(router, "links: { \"*\": { max-hops: 2 } }");
        net.expect_routes("a", "b b>c b>e").await;
        net.configure(router, "");
    }
}

#[tokio::test]
async fn traffic_takes_the_longer_way_round_a_router_that_is_excluded() {
    let mut net = Net::new(ORDERS, "a-x x-d a-b b-c c-d").await;
    net.configure("a", "links: { \"*\": { accept: { exclude-via: [x] } } }");
    net.expect_routes("a", "b b>c b>c>d x").await;
    net.send("a", "orders@d", numbered(0..100)).await;
    net.inbox("d", "orders").expect(0..100).await;
    assert_eq!(net.data_sent("a", "x"), 0);
}

#[tokio::test]
async fn a_router_that_a_filter_has_hidden_is_not_reached_by_handing_messages_over() {
    let mut net = Net::new(ORDERS, "a-b b-x x-d").await;
    for (n, rule) in (0..).zip(["accept: { exclude-via: [x] }", "max-hops: 1"]) {
        net.expect_routes("a", "b b>x>d b>x").await;
        let before = net.link_to("a", "b").unwrap().filtered;
        net.configure("a", &format!("links: {{ b: {{ {rule} }} }}"));
        let sent = net.data_sent("a", "b");
        net.send("a", "orders@d", numbered([n])).await;
        until("a batch is stopped", || net.link_to("a", "b").unwrap().filtered > before).await;
        assert_eq!((net.data_sent("a", "b"), net.backlog("a")), (sent, 1));

        net.configure("a", "");
        net.inbox("d", "orders").expect([n]).await;
        net.handed_over("a").await;
    }
}

#[test]
fn a_wrong_link_setting_is_refused_with_its_key() {
    let long = format!("links: {{ b: {{ incoming-selectors: {{ t: \"x = '{}'\" }} }} }}", "y".repeat(17_000));
    for (keys, words) in [
        ("links: { \"shop?\": {} }", "`shop?` matches no router's name"),
        ("links: { b: { accept: { exclude: [\"a b\"] } } }", "routing.links.b.accept.exclude"),
        ("links: { b: { accept: { exclud: [a] } } }", "the nearest valid key is `exclude`"),
        ("links: { b: { max-hops: 0 } }", "routing.links.b.max-hops"),
        ("links: { b: { max-bandwidth: 1KiB } }", "below the lowest cap, 8KiB"),
        ("links: { b: { outgoing-selectors: { t: \"(x='y' AND ( OR ))\" } } }", "outgoing-selectors.t"),
        ("static-routes: { b: { subscriptions: { t: { selector: \"x =\" } } } }", "subscriptions.t.selector"),
        (&long, "the limit is 16384"),
    ] {
        let config = apus::Config::from_text(&format!("router: a\nrouting: {{ {keys} }}"), Path::new("/"));
        let error = config.unwrap_err().to_string();
        assert!(error.contains(words), "{error}");
    }
}

#[test]
fn link_settings_are_printed_as_they_are_read() {
    let yaml = "router: a\nrouting:\n  static-routes: { b: { subscriptions: { t: , u: { selector: n > 1 } } } }\n  \
                links:\n    \"*\": { accept: { include: }, incoming-selectors: { t.>: n > 1, u: }, max-bandwidth: 1MB }";
    let printed = apus::Config::from_text(yaml, Path::new("/")).unwrap().to_yaml();
    assert!(printed.contains("include: []") && printed.contains("t.>: n > 1"), "{printed}");
    assert_eq!(apus::Config::from_text(&printed, Path::new("/")).unwrap().to_yaml(), printed);
}
