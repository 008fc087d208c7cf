use rustix::process::Signal;
use serde_json::json;

use crate::harness::{Router, eventually};

#[test]
fn lookup_prints_what_a_name_resolves_to_and_fails_if_it_is_unknown() {
    let router = Router::start("shop", "jndi: { aliases: { mailqueue: mailout@hq } }");
    assert_eq!(router.run(&["lookup", "mailqueue"]).succeeds(), "queue mailout@hq (answered by shop)\n");
    assert_eq!(
        router.run(&["lookup", "mailqueue", "--json"]).succeeds(),
        "{\"status\":200,\"type\":\"queue\",\"address\":\"mailout@hq\",\"router\":\"shop\"}\n"
    );

    router.run(&["lookup", "nothing"]).fails(1, &["`nothing`", "404"]);
    let missing = router.run(&["lookup", "nothing", "--json"]);
    assert!(missing.code == Some(1) && missing.stdout.starts_with("{\"status\":404,"), "{missing:?}");
}

#[test]
fn show_lists_queues_lanes_and_drops() {
    let keys = "queues: { orders: { max-messages: 1 } }\ntopics: { news: {} }\nrouting: { static-routes: { hq: {} } }";
    let router = Router::start("shop", keys);
    for address in ["orders", "mailout@hq", "topic:news"] {
        router.run(&["send", address, "tea"]).succeeds();
    }

    let orders = router.queue("orders");
    let [bytes, age] = ["bytes", "oldest_age_ms"].map(|key| orders[key].as_u64().unwrap());
    assert_eq!(
        orders,
        json!({
            "name": "orders", "messages": 1, "bytes": bytes, "in_flight": 0, "consumers": 0, "full": true,
            "moved_to": null, "paused": false, "oldest_age_ms": age, "enqueued": 1, "dequeued": 0,
            "last_acknowledged_ms": null,
        })
    );
    let lane = &router.json(&["show", "lanes"])[0];
    assert_eq!(
        [&lane["target"], &lane["queue"], &lane["messages"]],
        [&json!("hq"), &json!("mailout"), &json!(1)]
    );
    assert!(lane["waiting_for"].is_string(), "{lane}");
    let drops = router.json(&["show", "drops"]);
    assert!(
        drops.as_array().unwrap().contains(&json!({ "reason": "no-subscriber", "messages": 1 })),
        "{drops}"
    );
    assert_eq!(
        router.run(&["show", "routes"]).succeeds(),
        "ROUTER  REACHABLE  NEXT-HOP  PATH  COST  STATIC\nhq      no         -         -     -     yes\n"
    );
    let routers = router.run(&["show", "routers"]).succeeds();
    let rows: Vec<Vec<_>> = routers.lines().map(|line| line.split_whitespace().collect()).collect();
    assert_eq!(rows[0], ["NAME", "STATE", "VERSION", "UPTIME", "PATH", "COST", "STATIC", "ERROR"]);
    assert_eq!(rows[1][1..3], ["up", env!("CARGO_PKG_VERSION")]);
    assert_eq!(rows[2..], [["hq", "away", "-", "-", "-", "-", "yes", "-"]]);
}

#[test]
fn a_router_can_be_forgotten_only_once_it_is_gone() {
    let hq = Router::start("hq", "routing: { listen: 127.0.0.1:0 }");
    let url = hq.url("routing");
    let shop =
        Router::start("shop", &format!("routing: {{ connectors: {{ up: {{ url: '{url}', cost: 3 }} }} }}"));
    eventually("the link", || shop.json(&["show", "routers"])[1]["state"] == "up");
    let (routers, connectors) = (shop.json(&["show", "routers"]), shop.json(&["show", "connectors"]));
    let (uptime, since) =
        (routers[1]["uptime_ms"].as_u64().unwrap(), connectors[0]["since_ms"].as_u64().unwrap());
    assert_eq!(
        routers[1],
        json!({
            "name": "hq", "reachable": true, "path": ["hq"], "cost": 3, "static": false,
            "state": "up", "version": env!("CARGO_PKG_VERSION"), "uptime_ms": uptime, "error": null
        })
    );
    assert_eq!(
        connectors,
        json!([{ "name": "up", "url": url, "peer": "hq", "last_peer": "hq", "since_ms": since, "error": null }])
    );
    shop.run(&["forget", "hq"]).fails(1, &["is reachable"]);
    shop.run(&["forget", "other"]).fails(1, &["`other` is not known"]);

    shop.process.signal(Signal::KILL);
    eventually("the outage", || hq.json(&["show", "routers"])[1]["reachable"] == false);
    hq.run(&["forget", "shop"]).succeeds();
    assert_eq!(hq.json(&["show", "routes"]), json!([]));
    hq.run(&["send", "orders@shop", "tea"]).fails(1, &["router `shop` is not known"]);
}
