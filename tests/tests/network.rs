//! Networks of whole routers in one process.

mod site;

use std::collections::BTreeSet;
use std::ops::Range;
use std::sync::atomic::Ordering;

use site::{Inbox, Relay, Site, body, eventually, property};

fn numbered(numbers: Range<u32>) -> impl Iterator<Item = String> {
    numbers.map(|number| format!("{number:<1024}"))
}

#[tokio::test(flavor = "multi_thread")]
async fn messages_cross_a_ring_once_and_in_order_while_their_route_changes() {
    const QUEUES: &str = "queues: { orders: { max-messages: 500 } }";
    let mut odd = Vec::new();
    for number in [1, 3, 5, 7, 9] {
        odd.push(Site::start(&format!("r{number}"), &[], QUEUES).await);
    }
    let mut even = Vec::new();
    for index in 0..5 {
        let neighbours = [odd[(index + 4) % 5].at_cost(1), odd[index].at_cost(1)];
        even.push(Site::start(&format!("r{}", index * 2), &neighbours, QUEUES).await);
    }
    let on_the_way = even.remove(1);
    let (origin, target) = (&even[0], &even[1]);
    origin.route(&["r1", "r2", "r3", "r4"]).await;

    // More than a lane's window, so that the small queue leaves some under way and some unsent.
    origin.send("orders@r4", numbered(0..10_000)).await;
    let mut orders = target.inbox("orders").await;
    orders.expect(numbered(0..1000)).await;
    assert!(origin.client.lanes().await.unwrap().iter().any(|lane| lane.messages > 5000));
    tokio::join!(
        on_the_way.stop(),
        origin.send("orders@r4", numbered(10_000..12_000)),
        orders.expect(numbered(1000..12_000)),
    );

    origin.route(&["r9", "r8", "r7", "r6", "r5", "r4"]).await;
    origin.handed_over().await;
    origin.send("orders@r4", ["last"]).await;
    orders.expect(["last"]).await;
    orders.close().await;
    assert_eq!((target.depth("orders").await, target.depth("dlq").await), (0, 0));
}

#[tokio::test(flavor = "multi_thread")]
async fn routers_that_dial_each_other_keep_both_links() {
    let (to_hq, to_shop) = (Relay::new().await, Relay::new().await);
    let hq = Site::start("hq", &[to_shop.at_cost(1)], "queues: { orders: {} }").await;
    let shop = Site::start("shop", &[to_hq.at_cost(1)], "queues: { orders: {} }").await;
    let dialled = [to_hq.lead_to(&hq), to_shop.lead_to(&shop)];
    assert_eq!([hq.peer().await, shop.peer().await], ["shop", "hq"]);

    for (from, address, to) in [(&hq, "orders@shop", &shop), (&shop, "orders@hq", &hq)] {
        from.send(address, numbered(0..500)).await;
        to.inbox("orders").await.expect(numbered(0..500)).await;
        from.handed_over().await;
    }
    assert_eq!([hq.peer().await, shop.peer().await], ["shop", "hq"]);
    assert_eq!(dialled.map(|count| count.load(Ordering::SeqCst)), [1, 1]);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_second_router_of_one_name_is_refused_until_the_first_has_stopped() {
    let hq = Site::start("hq", &[], "").await;
    let first = Site::start("shop", &[hq.at_cost(1)], "queues: { orders: {} }").await;
    hq.route(&["shop"]).await;
    let second = Site::start("shop", &[hq.at_cost(1)], "queues: { orders: {} }").await;
    second.refused("two routers share the name `shop`, and the other is linked to `hq`").await;
    hq.send("orders@shop", ["for the first"]).await;
    first.inbox("orders").await.expect(["for the first"]).await;
    hq.handed_over().await;

    first.stop().await;
    assert_eq!(second.peer().await, "hq");
    hq.send("orders@shop", ["for the second"]).await;
    second.inbox("orders").await.expect(["for the second"]).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_router_that_dials_itself_says_so() {
    let back = Relay::new().await;
    let hq = Site::start("hq", &[back.at_cost(1)], "").await;
    back.lead_to(&hq);
    hq.refused("router `hq` has dialled itself").await;
    assert_eq!(hq.client.routers().await.unwrap(), []);
}

#[tokio::test(flavor = "multi_thread")]
async fn what_the_target_cannot_take_ends_in_its_dlq_and_the_lane_moves_on() {
    let keys = "max-message-size: 64KiB\nqueues: { orders: {}, private: { global: false } }";
    let hq = Site::start("hq", &[], keys).await;
    let shop = Site::start("shop", &[hq.at_cost(1)], "").await;
    shop.route(&["hq"]).await;
    let mut dlq = hq.inbox("dlq").await;
    let mut expect_dead_letter = async |sent: &str, destination: &str, reason: &str| {
        let letter = dlq.next().await;
        assert!(body(&letter) == sent, "the body for `{destination}` has changed");
        assert_eq!(property(&letter, "ApusOriginRouter"), "shop");
        assert_eq!(property(&letter, "ApusOriginalDestination"), destination);
        let given = property(&letter, "ApusDeadLetterReason");
        assert!(given.contains(reason), "{given}");
    };

    shop.send("private@hq", ["secret"]).await;
    expect_dead_letter("secret", "private@hq", "is not `global`").await;

    // Large enough to travel in pieces.
    let large = "x".repeat(600 << 10);
    shop.send("orders@hq", ["before", &large, "after"]).await;
    expect_dead_letter(&large, "orders@hq", "larger than `max-message-size` (64KiB)").await;
    hq.inbox("orders").await.expect(["before", "after"]).await;

    shop.handed_over().await;
    dlq.close().await;
    assert_eq!((hq.depth("private").await, hq.depth("dlq").await, shop.depth("dlq").await), (0, 0, 0));
}

/// Interest takes a moment to reach a publisher, and what is published before then is not owed.
async fn publish_until_heard(publisher: &Site, topic: &str, subscriber: &mut Inbox) {
    let publish = eventually::<()>("a subscriber to hear", async || {
        publisher.send(topic, ["hello"]).await;
        None
    });
    tokio::select! {
        () = publish => {}
        () = subscriber.expect(["hello"]) => {}
    }
}

async fn bodies_until(last: &str, subscriber: &mut Inbox) -> Vec<String> {
    let mut bodies = Vec::new();
    loop {
        match body(&subscriber.next().await) {
            "hello" => {}
            text if text == last => return bodies,
            text => bodies.push(text.into()),
        }
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_topic_reaches_each_subscriber_of_a_triangle_once() {
    const TOPICS: &str = "topics: { sales.>: {} }";
    let a = Site::start("a", &[], TOPICS).await;
    let b = Site::start("b", &[a.at_cost(1)], TOPICS).await;
    let c = Site::start("c", &[a.at_cost(1), b.at_cost(1)], TOPICS).await;
    let mut subscribers = Vec::new();
    for (site, pattern) in [(&a, "sales.eu"), (&b, "sales.>"), (&b, "sales.*"), (&c, "sales.eu")] {
        subscribers.push(site.inbox(&format!("topic:{pattern}")).await);
    }
    for subscriber in &mut subscribers {
        publish_until_heard(&a, "topic:sales.eu", subscriber).await;
    }

    a.send("topic:sales.eu", numbered(0..200)).await;
    for site in [&a, &b, &c] {
        site.handed_over().await;
    }
    a.send("topic:sales.eu", ["last"]).await;
    for subscriber in &mut subscribers {
        assert_eq!(bodies_until("last", subscriber).await, numbered(0..200).collect::<Vec<_>>());
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_topic_that_is_not_global_neither_leaves_nor_enters_a_router() {
    let keys = |private: &str, public: &str| {
        format!("topics: {{ news.all: {{}}, news.{private}: {{ global: false }}, news.{public}: {{}} }}")
    };
    let hq = Site::start("hq", &[], &keys("hq", "shop")).await;
    let shop = Site::start("shop", &[hq.at_cost(1)], &keys("shop", "hq")).await;
    let (mut near, mut far) = (hq.inbox("topic:news.>").await, shop.inbox("topic:news.>").await);
    publish_until_heard(&hq, "topic:news.all", &mut far).await;

    // All topics share a lane, so nothing comes after the last.
    for name in ["hq", "shop", "all"] {
        hq.send(&format!("topic:news.{name}"), [name]).await;
    }
    assert_eq!(bodies_until("all", &mut near).await, ["hq", "shop"]);
    assert_eq!(bodies_until("all", &mut far).await, [""; 0]);
}

/// The address and the router that answered, or the status and the detail.
async fn look_up(site: &Site, name: &str) -> Result<[String; 2], (i32, String)> {
    let answer = site.client.lookup(name).await.unwrap();
    match answer.status {
        200 => Ok([answer.address().into(), answer.router().into()]),
        status => Err((status, answer.detail().into())),
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_lookup_takes_the_cheapest_router_and_then_the_first_by_name() {
    let hub = Site::start("hub", &[], "").await;
    let mut holders = Vec::new();
    for (name, cost) in [("a", 5), ("b", 2), ("c", 2)] {
        holders.push(Site::start(name, &[hub.at_cost(cost)], "queues: { orders: {} }").await);
        hub.route(&[name]).await;
    }
    for (index, name) in [(1, "b"), (1, "c"), (0, "a")] {
        assert_eq!(look_up(&hub, "orders").await.unwrap(), [&format!("orders@{name}"), name]);
        holders.remove(index).stop().await;
        hub.away(name).await;
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn aliases_are_followed_from_router_to_router_but_not_round_a_cycle() {
    let a = Site::start("a", &[], "").await;
    let b = Site::start("b", &[a.at_cost(1)], "jndi: { aliases: { mail: post, ping: pong } }").await;
    let keys = "queues: { mailout: {} }\njndi: { aliases: { post: mailout, pong: ping } }";
    let _c = Site::start("c", &[b.at_cost(1)], keys).await;
    a.route(&["b", "c"]).await;

    assert_eq!(look_up(&a, "mail").await.unwrap(), ["mailout@c", "c"]);
    for site in [&a, &b] {
        let (status, detail) = look_up(site, "ping").await.unwrap_err();
        assert!(status == 404 && detail.contains("cycle"), "{status}: {detail}");
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn an_alias_finds_a_topic_under_a_wildcard_but_no_namesake_of_a_hidden_queue() {
    let keys = "queues: { private: { global: false } }\ntopics: { sales.>: {} }\n\
                jndi: { aliases: { mail: private, eu: \"topic:sales.eu\" } }";
    let hq = Site::start("hq", &[], keys).await;
    let shop = Site::start("shop", &[hq.at_cost(1)], "queues: { private: {} }").await;
    shop.route(&["hq"]).await;

    assert_eq!(look_up(&shop, "eu").await.unwrap(), ["sales.eu", "hq"]);
    assert_eq!(look_up(&hq, "mail").await.unwrap(), ["private@hq", "hq"]);
    assert_eq!(look_up(&shop, "mail").await.unwrap_err().0, 404);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_name_that_is_not_found_lists_the_routers_that_are_away() {
    let keys =
        "grpc: { listen: 127.0.0.1:0 }\nrouting: { listen: 127.0.0.1:0, static-routes: { unseen: {} } }";
    let hq = Site::start_in(tempfile::tempdir().unwrap(), "hq", keys).await;
    let _present = Site::start("present", &[hq.at_cost(1)], "").await;
    let gone = Site::start("gone", &[hq.at_cost(1)], "queues: { orders: {} }").await;
    hq.route(&["present"]).await;
    hq.route(&["gone"]).await;
    gone.stop().await;
    hq.away("gone").await;

    let (status, detail) = look_up(&hq, "orders").await.unwrap_err();
    let named: BTreeSet<_> = detail.split('`').skip(1).step_by(2).collect();
    assert_eq!((status, named), (404, ["orders", "gone", "unseen"].into()), "{detail}");
}

#[tokio::test(flavor = "multi_thread")]
async fn a_stopped_router_releases_its_ports_and_its_data_directory() {
    const SECTIONS: [&str; 3] = ["amqp", "grpc", "routing"];
    let hq = Site::start("hq", &[], "amqp: { listen: 127.0.0.1:0 }\nqueues: { orders: {} }").await;
    let shop = Site::start("shop", &[hq.at_cost(1)], "").await;
    shop.route(&["hq"]).await;
    shop.send("orders@hq", ["before"]).await;
    shop.handed_over().await;

    let ports =
        SECTIONS.map(|section| format!("{section}: {{ listen: {} }}\n", hq.address(section))).concat();
    let hq = Site::start_in(hq.stop().await, "hq", &format!("{ports}queues: {{ orders: {{}} }}")).await;
    shop.send("orders@hq", ["after"]).await;
    hq.inbox("orders").await.expect(["before", "after"]).await;
}
