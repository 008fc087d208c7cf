//! Durable and shared subscriptions, temporary topics and slow subscribers.

use apus_amqp::{Attach, Error, LinkId, Outcome, Terminus, condition};
use apus_kernel::services::Store;

use crate::peer::{Peer, selector, text, texts};
use crate::router::Router;

fn router() -> Router {
    Router::start("queues: { orders: {} }\ntopics: { sales: {}, news: {} }")
}

fn source(topic: &str, durable: u32, capabilities: &[&str]) -> Terminus {
    let capabilities = capabilities.iter().map(|&name| name.into()).collect();
    Terminus { durable, capabilities, distribution_mode: Some("copy".into()), ..Terminus::at(topic) }
}

fn subscribe(peer: &mut Peer, name: &str, source: Terminus) -> Result<LinkId, Error> {
    peer.attach(Attach::receiver(name, source))
}

fn recover(peer: &mut Peer, name: &str) -> Result<LinkId, Error> {
    let desired_capabilities = name.ends_with("|global").then(|| "global".into()).into_iter().collect();
    peer.attach(Attach { source: None, desired_capabilities, ..Attach::receiver(name, Terminus::default()) })
}

fn leave(peer: &mut Peer, link: LinkId) {
    peer.wire.engine.detach(link, false, None);
    assert_eq!(peer.detached(link), None);
}

fn is_synced(router: &Router) -> bool {
    let store = router.context().service::<dyn Store>();
    store.durable() >= store.written()
}

#[test]
fn a_durable_subscription_outlives_everything_but_a_closing_detach() {
    let mut router = router();
    for ending in 0..5 {
        let mut peer = Peer::named(&router, "till");
        let link = subscribe(&mut peer, "audit", source("sales", 2, &["topic"])).unwrap();
        match ending {
            0 => leave(&mut peer, link),
            1 => peer.end(),
            2 => _ = peer.close(),
            3 => {
                drop(peer);
                router.restart();
            }
            _ => {
                assert_eq!(texts(&peer.drain(link)), ["0", "1", "2", "3"]);
                assert_eq!(peer.detach(link), None);
                assert_eq!(recover(&mut peer, "audit").unwrap_err().condition, condition::NOT_FOUND);
            }
        }
        Peer::connect(&router).fill("sales", [text(ending)]);
    }
    assert_eq!(router.synced_messages(), 0);
}

#[test]
fn subscribing_and_unsubscribing_are_answered_once_they_are_on_disk() {
    let router = router();
    let mut peer = Peer::named(&router, "till");
    for _ in 0..30 {
        let link = subscribe(&mut peer, "audit", source("sales", 2, &[])).unwrap();
        assert!(is_synced(&router));
        assert_eq!(peer.detach(link), None);
        assert!(is_synced(&router));
    }
}

#[test]
fn a_link_without_a_source_is_told_the_stored_one_and_may_consume() {
    let router = router();
    let mut peer = Peer::named(&router, "till");
    let wanted = Terminus { filters: vec![selector("amount > 0")], ..source("sales", 2, &["topic"]) };
    let link = subscribe(&mut peer, "audit", wanted.clone()).unwrap();
    leave(&mut peer, link);
    peer.fill("sales", (0..2).map(|index| text(index).with_property("amount", index)));
    assert_eq!(
        recover(&mut Peer::named(&router, "shop"), "audit").unwrap_err().condition,
        condition::NOT_FOUND
    );

    let link = recover(&mut peer, "audit").unwrap();
    let told = peer.source(link);
    assert_eq!((&told.address, told.durable, &told.filters[0].1), (&wanted.address, 2, &wanted.filters[0].1));
    assert_eq!(texts(&peer.drain(link)), ["1"]);
    assert_eq!(peer.detach(link), None);
    assert_eq!(router.synced_messages(), 0);
}

#[test]
fn a_subscription_in_use_can_be_neither_joined_nor_deleted() {
    let router = router();
    let (mut active, mut other) = (Peer::named(&router, "till"), Peer::named(&router, "till"));
    let link = subscribe(&mut active, "audit", source("sales", 2, &[])).unwrap();
    let joining = subscribe(&mut other, "audit", source("sales", 2, &[])).unwrap_err();
    let waking = recover(&mut other, "audit").unwrap();
    other.wire.engine.set_credit(waking, 1, false);
    let waking = other.detached(waking).unwrap();
    let deleting = recover(&mut other, "audit").unwrap();
    for error in [joining, waking, other.detach(deleting).unwrap()] {
        assert_eq!(error.condition, condition::RESOURCE_LOCKED);
    }
    other.fill("sales", [text("still there")]);
    assert_eq!(texts(&active.drain(link)), ["still there"]);

    leave(&mut active, link);
    let (stale, deleting) = (recover(&mut active, "audit").unwrap(), recover(&mut other, "audit").unwrap());
    assert_eq!(other.detach(deleting), None);
    active.wire.engine.set_credit(stale, 1, false);
    assert_eq!(active.detached(stale).unwrap().condition, condition::NOT_FOUND);
}

#[test]
fn another_topic_replaces_an_idle_subscription() {
    let router = router();
    let mut peer = Peer::named(&router, "till");
    let link = subscribe(&mut peer, "audit", source("sales", 2, &[])).unwrap();
    leave(&mut peer, link);
    peer.fill("sales", [text("old")]);
    let link = subscribe(&mut peer, "audit", source("news", 2, &[])).unwrap();
    peer.fill("news", [text("new")]);
    assert_eq!(texts(&peer.drain(link)), ["new"]);
}

#[test]
fn links_share_a_subscription_by_the_name_before_the_bar_and_their_client_id_unless_global() {
    let router = router();
    let (mut till, mut shop) = (Peer::named(&router, "till"), Peer::named(&router, "shop"));
    for (durable, capabilities, names, copies) in [
        (2, &["shared", "global"][..], ["a|global", "a|global2"], 1),
        (0, &["shared", "global"], ["a|global-volatile1", "a|global-volatile2"], 1),
        (2, &["shared"], ["a", "a|2"], 2),
        (0, &["shared"], ["a|volatile1", "a|volatile2"], 2),
    ] {
        let links = [&mut till, &mut shop].map(|peer| {
            names.map(|name| subscribe(peer, name, source("sales", durable, capabilities)).unwrap())
        });
        till.fill("sales", [text("once")]);
        let mut received = 0;
        for (peer, links) in [&mut till, &mut shop].into_iter().zip(links) {
            for link in links {
                for message in peer.drain(link) {
                    received += 1;
                    peer.settle(&message, Outcome::Accepted);
                }
                leave(peer, link);
            }
        }
        assert_eq!(received, copies, "{names:?}");
    }
    // What is left are the three durable ones.
    let before = router.synced_messages();
    till.fill("sales", [text("kept")]);
    assert_eq!(router.synced_messages() - before, 3);
    let link = recover(&mut shop, "a|global").unwrap();
    assert_eq!(shop.source(link).capabilities, ["topic", "shared", "global"]);
    assert_eq!(texts(&shop.drain(link)), ["once", "once", "once", "kept"]);
    assert_eq!(shop.detach(link), None);
    assert_eq!(recover(&mut till, "a|global").unwrap_err().condition, condition::NOT_FOUND);
}

#[test]
fn a_durable_source_on_a_queue_is_a_plain_consumer() {
    let router = router();
    let mut peer = Peer::connect(&router);
    peer.fill("orders", [text("order")]);
    let link = subscribe(&mut peer, "audit", Terminus { durable: 2, ..Terminus::at("orders") }).unwrap();
    assert_eq!(texts(&peer.drain(link)), ["order"]);
    assert_eq!((peer.detach(link), router.depth("orders")), (None, 1));
}

#[test]
fn a_temporary_topic_serves_its_owner_alone_and_ends_with_its_link() {
    let router = router();
    let (mut owner, mut other) = (Peer::connect(&router), Peer::connect(&router));
    let creator = owner
        .attach(Attach::sender("", Terminus { dynamic: true, ..source("", 0, &["temporary-topic"]) }))
        .unwrap();
    let address = owner.heard.attached[&creator].target.clone().unwrap().address.unwrap();
    let topic = source(&address, 0, &["temporary-topic"]);
    assert_eq!(
        subscribe(&mut other, "", topic.clone()).unwrap_err().condition,
        condition::UNAUTHORIZED_ACCESS
    );

    let links = [(); 2].map(|()| subscribe(&mut owner, "", topic.clone()).unwrap());
    other.fill(&address, [text("reply")]);
    links.iter().for_each(|&link| assert_eq!(texts(&owner.drain(link)), ["reply"]));
    owner.detach(creator);
    assert_eq!(owner.detached(links[0]).unwrap().condition, condition::RESOURCE_DELETED);
    assert_eq!(other.attach(Attach::sender("", topic)).unwrap_err().condition, condition::NOT_FOUND);
}

#[test]
fn a_slow_subscriber_is_told_why_it_is_disconnected_and_keeps_its_durable_subscription() {
    let router = Router::start("topics: { sales: { max-messages: 2, slow-subscriber: disconnect } }");
    let mut peer = Peer::named(&router, "till");
    let link = subscribe(&mut peer, "audit", source("sales", 2, &[])).unwrap();
    Peer::connect(&router).fill("sales", (0..5).map(text));
    let error = peer.detached(link).unwrap();
    assert!(
        error.condition == condition::RESOURCE_LIMIT_EXCEEDED
            && error.description.contains("slow-subscriber")
    );
    assert!(recover(&mut peer, "audit").is_ok());
}
