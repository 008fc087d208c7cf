//! Imported SwiftMQ routers behave as the old ones did.

use super::Imported;

fn listening(attributes: &str) -> String {
    let listener = format!("<listener name='plain' bindaddress='127.0.0.1' port='0' {attributes}/>");
    format!("<swiftlet name='sys$routing'><listeners>{listener}</listeners></swiftlet>")
}

fn dialling(port: &str, attributes: &str) -> String {
    format!(
        "<swiftlet name='sys$routing'><static-routes><static-route name='hq'/></static-routes><connectors>
           <connector name='up' hostname='127.0.0.1' port='{port}' {attributes}/></connectors></swiftlet>
         <swiftlet name='sys$jndi'><aliases><alias name='mail' map-to='orders@hq'/></aliases></swiftlet>"
    )
}

const QUEUES: &str = r#"<swiftlet name="sys$queuemanager">
    <queues><queue name="orders"/><queue name="urgent"/><queue name="rest"/></queues>
    <composite-queues><composite-queue name="sorter"><queue-bindings>
      <queue-binding name="urgent" message-selector="rush = &apos;yes&apos;"/>
      <queue-binding name="rest@hq" default-delivery="true"/>
    </queue-bindings></composite-queue></composite-queues></swiftlet>"#;

#[test]
fn a_pair_forwards_through_aliases_and_composite_queues() {
    let hq = Imported::swiftmq("hq", &(listening("") + QUEUES)).start();
    let shop = Imported::swiftmq("shop", &dialling(hq.port("routing"), "")).start();
    assert!(shop.run(&["lookup", "mail"]).succeeds().contains("queue orders@hq"));
    shop.run(&["send", "mail", "tea"]).succeeds();
    hq.receives("orders", &["tea"]);

    hq.run(&["send", "queue:sorter", "near", "--property", "rush=yes"]).succeeds();
    shop.run(&["send", "sorter@hq", "far", "--property", "rush=yes"]).succeeds();
    shop.run(&["send", "sorter@hq", "plain"]).succeeds();
    hq.receives("rest", &["plain"]);
    hq.receives("urgent", &["near", "far"]);
    assert!(!hq.run(&["show", "queues"]).succeeds().contains("sorter"), "a composite queue keeps nothing");
    hq.run(&["send", "unlisted", "refused"]).fails(1, &["unlisted"]);
}

#[test]
fn users_keep_their_passwords_and_grants() {
    let authentication = r#"<swiftlet name="sys$authentication" authentication-enabled="true"><groups>
        <group name="public"><queue-grants><queue-grant name="orders" send-grant="false"/></queue-grants></group>
        <group name="tills"><queue-grants><queue-grant name="sorter"/><queue-grant name="orders@hq"/></queue-grants></group>
        <group name="admin"><queue-grants><queue-grant name="swiftmqmgmt"/></queue-grants></group></groups><users>
        <user name="till" password="tilltill" group="tills"/><user name="boss" password="bossboss" group="admin"/>
        <user name="inner" password="innerinner"><host-access-list><host-access-list name="10.%"/></host-access-list></user>
        </users></swiftlet>"#;
    let secret = ["auth", "routers", "*", "secret"];
    let hq = Imported::swiftmq("hq", &(listening("password='old'") + QUEUES + authentication));
    assert!(!hq.text.contains("tilltill") && !hq.text.contains("bossboss"));
    let hq = hq.set(&secret, "sixteen characters").start();
    hq.run(&["send", "orders", "nobody"]).fails(1, &[]);
    hq.run_as("inner", &["browse", "orders"]).fails(1, &[]);
    hq.run_as("boss", &["send", "orders", "boss"]).fails(1, &["`send` grant"]);
    hq.run_as("till", &["send", "sorter", "till"]).succeeds();
    hq.run_as("till", &["show", "routers"]).fails(1, &["grant"]);
    hq.run_as("boss", &["show", "routers"]).succeeds();

    // Here only the link had a password, so clients still need none.
    let shop = Imported::swiftmq("shop", &dialling(hq.port("routing"), "password='old'"));
    shop.has_notes(&[("xml:2", "no link comes up until")]);
    let shop = shop.set(&secret, "sixteen characters").start();
    shop.run(&["send", "mail", "tea"]).succeeds();
    assert_eq!(hq.run_as("boss", &["receive", "orders", "--count", "1"]).succeeds(), "tea\n");
}
