//! Selectors, no-local, browsing and delivery delays.

use apus_amqp::{Attach, Outcome, Terminus, Value, condition};
use apus_message::Timestamp;

use crate::peer::{Peer, addressed, counted, selector, text, texts};
use crate::router::Router;

fn filtered(address: &str, filters: impl IntoIterator<Item = (String, Value)>) -> Attach {
    Attach::receiver("", Terminus { filters: filters.into_iter().collect(), ..Terminus::at(address) })
}

fn no_local() -> (String, Value) {
    ("mine".into(), Value::described(Value::Ulong(0x468c_0000_0003), "NoLocalFilter{}".into()))
}

#[test]
fn a_selector_is_known_by_either_descriptor_and_only_applied_filters_are_echoed() {
    let router = Router::with_orders();
    let mut peer = Peer::connect(&router);
    peer.fill("orders", (0..4).map(|index| text(index).with_property("amount", index)));
    let symbolic = Value::described(Value::symbol("apache.org:selector-filter:string"), "amount = 0".into());
    let unknown = ("jms-selector".into(), Value::described(Value::Ulong(1), "amount = 1".into()));
    for (filter, expected) in
        [(selector("amount > 1"), &["2", "3"][..]), (("other".into(), symbolic), &["0"])]
    {
        let link = peer.attach(filtered("orders", [unknown.clone(), no_local(), filter.clone()])).unwrap();
        assert_eq!(peer.source(link).filters, [filter]);
        assert_eq!(texts(&peer.drain(link)), expected);
    }
}

#[test]
fn an_invalid_selector_is_refused_with_its_position() {
    let router = Router::with_orders();
    let mut peer = Peer::connect(&router);
    let number = ("key".into(), Value::described(Value::Ulong(0x468c_0000_0004), 7.into()));
    for (filters, problem) in [
        (vec![selector("amount > > 1")], "position 10"),
        (vec![number], "must be a string"),
        (vec![selector("a = 1"), ("second".into(), selector("b = 1").1)], "one selector"),
    ] {
        let error = peer.attach(filtered("orders", filters)).unwrap_err();
        assert!(
            error.condition == condition::INVALID_FIELD && error.description.contains(problem),
            "{error}"
        );
    }
}

#[test]
fn no_local_leaves_out_what_the_client_sends_in_any_way() {
    let router = Router::start("topics: { sales: {} }");
    let mut peer = Peer::named(&router, "till");
    let link = peer.attach(filtered("sales", [no_local()])).unwrap();
    assert_eq!(peer.source(link).filters, [no_local()]);
    let all = peer.receiver("sales", 0);

    peer.fill("sales", [text("plain")]);
    let (relay, coordinator) = (peer.relay(), peer.coordinator());
    peer.send(relay, addressed("sales", "relayed"));
    let id = peer.declare(coordinator);
    peer.send_in(id, relay, false, addressed("sales", "committed"));
    assert_eq!(peer.discharge(coordinator, id, false), Outcome::Accepted);
    Peer::named(&router, "shop").fill("sales", [text("foreign")]);

    assert_eq!(texts(&peer.drain(link)), ["foreign"]);
    assert_eq!(texts(&peer.drain(all)), ["plain", "relayed", "committed", "foreign"]);
}

#[test]
fn a_browser_takes_nothing_away() {
    let router = Router::with_orders();
    let mut peer = Peer::connect(&router);
    peer.fill("orders", (0..3).map(|index| text(index).with_property("amount", index)));
    for (filters, expected) in [(vec![], &["0", "1", "2"][..]), (vec![selector("amount <> 1")], &["0", "2"])]
    {
        let source = Terminus { distribution_mode: Some("copy".into()), filters, ..Terminus::at("orders") };
        let link = peer.attach(Attach::receiver("", source)).unwrap();
        let copies = peer.drain(link);
        assert_eq!(texts(&copies), expected);
        peer.settle(&copies[0], Outcome::Accepted);
        peer.detach(link);
    }
    let link = peer.receiver("orders", 0);
    assert_eq!(counted(&peer.drain(link)), [("0", 0), ("1", 0), ("2", 0)]);
}

#[test]
fn a_delayed_message_waits_for_its_time_and_holds_up_no_other() {
    let router = Router::with_orders();
    let mut peer = Peer::connect(&router);
    let soon = Timestamp::now().0 + 300;
    let at = |body, time: u64| {
        let mut content = text(body);
        content.annotations.push(("x-opt-delivery-time".into(), Value::Long(time as i64)));
        content
    };
    peer.fill("orders", [at("tomorrow", soon + 86_400_000), at("soon", soon)]);
    let link = peer.receiver("orders", 10);
    assert_eq!(peer.receive().text(), "soon");
    assert!(Timestamp::now().0 >= soon);
    assert_eq!((peer.drain(link).len(), router.depth("orders")), (0, 2));
}
