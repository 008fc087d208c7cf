//! What the files and scripts of EMS become.

use serde_json::json;

use super::Imported;

#[test]
fn a_child_inherits_the_smallest_limit_unless_it_has_its_own() {
    let queues = "> maxbytes=1MB\n\
                  a.> maxbytes=2GB,maxRedelivery=5,global\n\
                  a.own maxbytes=4GB, exclusive, expiration=10min\n\
                  a.plain maxmsgs=0\n\
                  *.b maxmsgs=7,overflowPolicy=discardOld";
    let topics = "t.> maxmsgs=9,overflowPolicy=rejectIncoming\nt.a.> overflowPolicy=discardOld\nt.own overflowPolicy=discardOld";
    let imported = Imported::ems(&[("queues.conf", queues), ("topics.conf", topics)]);
    assert_eq!(imported.yaml["global"], false);
    assert_eq!(
        imported.yaml["queues"],
        json!({
            ">": {"max-bytes": "1MiB", "max-deliveries": 0},
            "a.>": {"global": true, "max-deliveries": 5},
            "a.own": {"consumer-mode": "active-standby", "max-bytes": "4GiB"},
            "a.plain": {},
            "*.b": {"max-messages": 7},
        })
    );
    assert_eq!(
        imported.yaml["topics"],
        json!({
            "t.>": {"max-messages": 9, "slow-subscriber": "block", "max-deliveries": 0},
            "t.a.>": {},
            "t.own": {"slow-subscriber": "drop-oldest"},
        })
    );
    imported.has_notes(&[
        ("queues.conf:2", "matches both `a.>` and `*.b`"),
        ("queues.conf:3", "`expiration` of queue `a.own` is left out"),
        ("queues.conf:5", "discardOld"),
    ]);
}

#[test]
fn routes_keep_their_ports_zones_and_selectors() {
    let routes = "[B]\n url = tcp://b1:7454, tcp://b2:7454\n zone_name=z\n zone_type=1hop\n\
                  outgoing_topic=prices.> selector=\"region = 'north'\"\n incoming_topic=x selector=\"a >\"\n\
                  [Passive]\n zone_name=z\n zone_type=1hop\n[Far]\n url=ssl://7243\n[Self]\n url=tcp://7222";
    let imported = Imported::ems(&[
        ("tibemsd.conf", "server = A\nlisten = tcp://7222\nrouting = enabled\nmax_client_msg_size = 2MB"),
        ("routes.conf", routes),
        ("durables.conf", "news Far route\nnews reader clientid=c"),
    ]);
    assert_eq!(
        imported.yaml["routing"],
        json!({
            "listen": "0.0.0.0:7222",
            "connectors": {"B": {"url": "http://b1:7454"}, "Far": {"url": "https://127.0.0.1:7243"}},
            "static-routes": {"B": {}, "Passive": {}, "Far": {"subscriptions": {"news": {}}}, "Self": {}},
            "links": {
                "B": {"outgoing-selectors": {"prices.>": "region = 'north'"}, "announce": {"exclude-via": ["Passive"]}},
                "Passive": {"announce": {"exclude-via": ["B"]}},
            },
        })
    );
    assert_eq!(imported.yaml["auth"], json!({"allow-anonymous": true}));
    assert_eq!(imported.yaml["max-message-size"], "2MiB");
    imported.has_notes(&[
        ("tibemsd.conf:2", "need no login"),
        ("routes.conf:2", "only its first URL"),
        ("routes.conf:6", "selector is invalid"),
        ("routes.conf:13", "own `routing.listen`"),
        ("durables.conf:2", "durable `reader` is left out"),
    ]);
}

#[test]
fn nothing_is_opened_that_was_closed() {
    let main = "server = A\nlisten = ssl://7243\nrouting = disabled";
    let imported = Imported::ems(&[("tibemsd.conf", main), ("routes.conf", "[B]\nurl=tcp://b:7222")]);
    assert_eq!(imported.yaml["amqp"]["listen"], "127.0.0.1:0");
    assert_eq!((imported.yaml.get("routing"), imported.yaml.get("auth")), (None, None));
    imported.has_notes(&[("tibemsd.conf:2", "stays on loopback"), ("routes.conf:1", "not enabled")]);
}

#[test]
fn factories_lead_to_the_amqp_port() {
    let factories = "[ConnectionFactory]\ntype=generic\nurl=tcp://7222\n\
                     [Billing]\ntype = xaqueue\nurl = tcp://mq:7222,tcp://mq:7222\nclientID = \"Bill ing\"\nreconnect_attempt_count=9\n\
                     [Secure]\nurl=ssl://7243";
    let imported = Imported::new(&[("factories.conf", factories)], &["ems", "."]);
    let billing = json!({
        "url": "amqp://mq:5672", "client-id": "Bill ing", "failover": [], "options": {"failover.maxReconnectAttempts": 9},
    });
    assert_eq!(imported.yaml["jndi"]["connection-factories"], json!({"Billing": billing}));
    imported.has_notes(&[("factories.conf:5", "no XA"), ("factories.conf:9", "it used TLS")]);
}

#[test]
fn a_script_is_played_in_order_after_the_files() {
    let script = "connect tcp://7222\nCREATE QUEUE q maxmsgs=5,exclusive\ncreate queue gone\ndelete queue gone\nyes\n\
                  removeprop queue q exclusive\nsetprop topic t global\ncreate route B url=tcp://b:7454 zone_type=1hop\n\
                  create bridge source=topic:t target=queue:q selector=\"a = 1\"\ndelete bridge source=topic:t target=queue:q\n\
                  create bridge source=\"topic:t\" target=queue:q selector=\"a in ('x', '#y')\"\n\
                  create bridge source=topic:t target=queue:new\ncreate jndiname jms/q queue q\n\
                  create factory F generic url=tcp://7222 clientID=c\nshow routes\ncreate rvcmlistener a b c\ncommit";
    let files =
        [("topics.conf", "t maxmsgs=3"), ("setup.ems", script), ("README.md", "create queue example")];
    let imported = Imported::new(&files, &["ems", ".", "--name", "A"]);
    let yaml = &imported.yaml;
    assert_eq!(yaml["router"], "A");
    assert_eq!(
        yaml["queues"],
        json!({"q": {"max-messages": 5, "max-deliveries": 0}, "new": {"max-deliveries": 0}})
    );
    assert_eq!(yaml["topics"], json!({"t": {"global": true, "max-deliveries": 0}}));
    let targets = json!([{"to": "queue:new"}, {"to": "queue:q", "selector": "a in ('x', '#y')"}]);
    assert_eq!(yaml["bridges"]["local"], json!([{"source": "topic:t", "targets": targets}]));
    assert_eq!(yaml["routing"]["connectors"], json!({"B": {"url": "http://b:7454"}}));
    assert_eq!(yaml["routing"]["links"], json!({"B": {"max-hops": 1}}));
    assert_eq!(
        yaml["jndi"],
        json!({"aliases": {"jms/q": "queue:q"}, "connection-factories": {"F": {"client-id": "c"}}})
    );
    imported.has_notes(&[
        ("setup.ems:12", "`new` is defined nowhere"),
        ("setup.ems:16", "left out"),
        ("README.md", "not read"),
    ]);
}

#[test]
fn a_bridge_that_cannot_be_read_copies_nothing_rather_than_everything() {
    let bridges = "[topic:t]\nqueue=a selector=\"x >\"\nqueue=b selektor=\"x > 1\"\nqueue=c selector=\"x > 1\n\
                   queue=d.*\n[tropic:t]\nqueue=e\n[queue:r]\nqueue=f";
    let imported = Imported::ems(&[("bridges.conf", bridges), ("queues.conf", "r@B")]);
    assert_eq!(imported.yaml.get("bridges"), None);
    for line in [2, 3, 4, 5, 6, 7, 9] {
        imported.has_notes(&[(&format!("bridges.conf:{line}"), "left out")]);
    }
}

#[test]
fn a_routed_queue_does_not_take_over_a_topic_of_its_name() {
    let imported = Imported::ems(&[("queues.conf", "both@B"), ("topics.conf", "both")]);
    assert_eq!(imported.yaml["jndi"], json!({"remote-queues": ["both@B"]}));
    imported.has_notes(&[("queues.conf:1", "the short name")]);
}
