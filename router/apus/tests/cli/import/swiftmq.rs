//! What a routerconfig.xml becomes.

use serde_json::json;

use super::Imported;

#[test]
fn destinations_keep_their_limits_and_the_rest_is_listed() {
    let imported = Imported::swiftmq(
        "hq",
        r#"<swiftlet name="sys$queuemanager"><queues>
             <queue name="orders" max-messages="500" consumer-mode="activestandby" cache-size="9"/>
             <queue name="audit" max-messages="-1" persistence-mode="persistent"/></queues>
           <clustered-queues><clustered-queue name="spread"/></clustered-queues></swiftlet>
           <swiftlet name="sys$topicmanager"><topics><topic name="sales.eu"/></topics><slow-subscriber-conditions>
             <topic name="sales" persistence-mode="all" disconnect-non-durable-subscriber="true"/>
             <topic name="ticks"/></slow-subscriber-conditions></swiftlet>
           <swiftlet name="sys$mqtt"><listeners><listener name="mqtt"/></listeners></swiftlet>
           <swiftlet name="sys$scheduler"><schedules/></swiftlet>"#,
    );
    let orders = json!({"max-messages": 500, "consumer-mode": "active-standby", "max-deliveries": 0});
    assert_eq!(imported.yaml["queues"], json!({"orders": orders, "audit": {"max-deliveries": 0}}));
    let sales = json!({"max-deliveries": 0, "max-messages": 500, "slow-subscriber": "disconnect"});
    let ticks = json!({"max-deliveries": 0});
    assert_eq!(
        imported.yaml["topics"],
        json!({"sales": sales, "sales.>": sales, "sales.eu": {}, "ticks": ticks, "ticks.>": ticks})
    );
    imported.has_notes(&[
        ("xml:2", "`cache-size` of queue `orders` is left out"),
        ("xml:3", "`persistence-mode`"),
        ("xml:4", "clustered-queue `spread` is left out"),
        ("xml:5", "match exactly"),
        ("xml:7", "for some messages only"),
        ("xml:8", "MQTT"),
    ]);
    assert!(!imported.text.contains("scheduler"), "an empty swiftlet needs no note");
}

#[test]
fn routing_keeps_its_reach() {
    let imported = Imported::swiftmq(
        "hq",
        r#"<swiftlet name="sys$routing"><listeners><listener name="plain" port="4100"/></listeners><connectors>
             <connector name="hq" hostname="shop" port="4101"/>
             <connector name="off" hostname="old" port="4100" enabled="false"/></connectors>
           <filters><filter name="shop" type="include_by_destination"><routers><router name="depot"/></routers></filter>
             <filter name="depot" type="exclude_by_hop"><routers><router name="shop"/></routers></filter></filters>
           </swiftlet><swiftlet name="sys$topicmanager"><static-remote-router-subscriptions>
             <static-remote-router-subscription name="far"><static-topic-subscriptions>
             <static-topic-subscription name="news"/></static-topic-subscriptions>
             </static-remote-router-subscription></static-remote-router-subscriptions></swiftlet>"#,
    );
    assert_eq!(
        imported.yaml["routing"],
        json!({
            "listen": "0.0.0.0:4100",
            "connectors": {"from-hq": {"url": "http://shop:4101"}},
            "static-routes": {"far": {"subscriptions": {"news": {}, "news.>": {}}}},
            "links": {
                "*": {"max-hops": 3},
                "shop": {"announce": {"include": ["depot"]}},
                "depot": {"announce": {"exclude-via": ["shop"]}},
            },
        })
    );
    imported.has_notes(&[("xml:1", "need no login"), ("xml:3", "not enabled")]);
}

#[test]
fn a_listener_that_was_guarded_stays_on_loopback() {
    for (attribute, content) in [
        ("socketfactory-class='com.swiftmq.net.JSSESocketFactory'", ""),
        ("", "<host-access-list><host-access-entry name='10.%'/></host-access-list>"),
        ("bindaddress='inner.example.org'", ""),
    ] {
        let listener = format!("<listener name='l' port='4001' {attribute}>{content}</listener>");
        let imported = Imported::swiftmq(
            "hq",
            &format!("<swiftlet name='sys$jms'><listeners>{listener}</listeners></swiftlet>"),
        );
        assert_eq!(
            (&imported.yaml["amqp"]["listen"], imported.yaml.get("auth")),
            (&json!("127.0.0.1:0"), None)
        );
        imported.has_notes(&[("xml:1", "stays on loopback")]);
    }
}

#[test]
fn names_factories_and_replications_are_carried_over() {
    let xml = r#"<router name="hq"><swiftlet name="sys$jms"><listeners>
          <listener name="plain" port="4002" connectaddress="mq.example.org"><connection-factories>
            <connection-factory name="ConnectionFactory"/>
            <connection-factory name="plain@hq" jms-client-id="c" smqp-consumer-cache-size="5"/>
          </connection-factories></listener></listeners></swiftlet>
        <swiftlet name="sys$jndi"><aliases><alias name="Old" map-to="plain@hq"/>
            <alias name="loop" map-to="loop"/></aliases>
          <remote-queues><remote-queue name="mail@shop"/></remote-queues><jndi-replications>
            <jndi-replication name="corp" enabled="true" name-prefix="cn=" destination-context="ou=jms"><environment-properties>
              <environment-property name="java.naming.provider.url" value="ldap://ldap.example.org/o=firm"/>
              <environment-property name="java.naming.security.principal" value="cn=admin"/>
            </environment-properties></jndi-replication></jndi-replications></swiftlet></router>"#;
    let imported = Imported::new(&[("r.xml", xml)], &["swiftmq", "r.xml"]);
    assert_eq!(
        imported.yaml["amqp"],
        json!({"listen": "0.0.0.0:5672", "advertise": "amqp://mq.example.org:5672"})
    );
    assert_eq!(imported.yaml["grpc"], json!({"listen": "127.0.0.1:4002"}));
    assert_eq!(
        imported.yaml["jndi"],
        json!({
            "aliases": {"Old": "plain"},
            "remote-queues": ["mail@shop"],
            "connection-factories": {"plain": {"client-id": "c", "options": {"jms.prefetchPolicy.all": 5}}},
            "replications": {"corp": {
                "enabled": false, "url": "ldap://ldap.example.org/o=firm", "destination-context": "ou=jms", "name-prefix": "cn=",
            }},
        })
    );
    imported.has_notes(&[("r.xml:7", "cycle"), ("r.xml:11", "then enable it")]);
}
