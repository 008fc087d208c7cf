//! Opening, refusing and ending connections and links.

use apus_amqp::{Limits, Open, Outcome, Value, condition};
use apus_kernel::facts::ConnectionFactoryDeclared;

use crate::peer::{Peer, bytes, text};
use crate::router::Router;

#[test]
fn the_three_connection_factories_name_the_port() {
    let router = Router::with_orders();
    for name in ["ConnectionFactory", "QueueConnectionFactory", "TopicConnectionFactory"] {
        let factory = router.context().bus().get::<ConnectionFactoryDeclared>(name).unwrap();
        assert_eq!(factory.url, format!("amqp://{}", router.address()));
    }
}

#[test]
fn a_client_id_has_one_holder_at_a_time() {
    let router = Router::with_orders();
    let connect = |sole: bool| {
        let desired_capabilities = sole.then(|| "sole-connection-for-container".into()).into_iter().collect();
        let open = Open { container_id: "billing".into(), desired_capabilities, ..Open::default() };
        Peer::connect_with(&router, Limits::default(), open)
    };
    let mut holder = connect(true);
    for mut newcomer in [connect(true), connect(false)] {
        let error = newcomer.closed().unwrap();
        assert_eq!(error.condition, condition::INVALID_FIELD);
        assert_eq!(error.info, [("invalid-field".into(), Value::symbol("container-id"))]);
        let failed = ("amqp:connection-establishment-failed".into(), Value::Bool(true));
        assert!(newcomer.heard.open.unwrap().properties.contains(&failed));
    }
    assert_eq!(holder.close(), None);
    for mut sharer in [connect(false), connect(false)] {
        sharer.fill("orders", [text("let in")]);
    }
}

#[test]
fn all_that_a_jms_client_desires_is_offered() {
    let router = Router::with_orders();
    let offered = Peer::connect(&router).heard.open.unwrap().offered_capabilities;
    assert_eq!(
        offered,
        ["ANONYMOUS-RELAY", "DELAYED_DELIVERY", "SHARED-SUBS", "sole-connection-for-container"]
    );
}

#[test]
fn a_detach_an_end_and_a_close_are_answered_once_the_acknowledgements_are_on_disk() {
    let router = Router::with_orders();
    for round in 0..30 {
        let mut peer = Peer::connect(&router);
        peer.fill("orders", [text(round)]);
        let link = peer.receiver("orders", 1);
        let receipt = peer.receive().receipt.unwrap();
        peer.wire.engine.settle(receipt, Outcome::Accepted);
        match round % 3 {
            0 => assert_eq!(peer.detach(link), None),
            1 => assert_eq!(peer.close(), None),
            _ => {
                peer.wire.engine.end(peer.session.unwrap(), None);
                peer.wait(|peer| peer.heard.ended);
            }
        }
        assert_eq!(router.synced_messages(), 0, "round {round}");
    }
}

#[test]
fn messages_sent_settled_just_before_a_close_are_kept() {
    let router = Router::with_orders();
    let mut peer = Peer::connect(&router);
    let link = peer.sender("orders");
    [bytes(3 << 20), text("last")].into_iter().for_each(|content| _ = peer.send_as(link, true, content));
    peer.wire.flush().unwrap();
    assert_eq!((peer.close(), router.synced_messages()), (None, 2));
}

#[test]
fn a_silent_client_is_closed_and_told_why() {
    let router = Router::start("amqp: { listen: 127.0.0.1:0, idle-timeout: 1s }");
    let error = Peer::connect(&router).closed().unwrap();
    assert_eq!(error.description, "the peer has been silent for 1s");
}

#[test]
fn a_stop_tells_clients_and_does_not_wait_for_one_that_is_stuck() {
    let mut router = Router::with_orders();
    let (mut idle, mut stuck) = (Peer::connect(&router), Peer::connect(&router));
    idle.fill("orders", (0..20).map(|_| bytes(1 << 20)));
    stuck.receiver("orders", 20);
    stuck.receive();
    router.restart();
    assert_eq!(idle.closed().unwrap().condition, condition::CONNECTION_FORCED);
    assert_eq!(router.depth("orders"), 20);
}
