use apus_kernel::DropReason;
use apus_kernel::services::{ConsumerOptions, Outcome, Refusal, SubscriptionName, Taken, WhenFull};
use apus_message::{Envelope, Kind};

use crate::router::*;

const KEYS: &str = "topics: { sales.>: {} }";

fn is_in_use<T>(result: Result<T, Refusal>) -> bool {
    matches!(result, Err(Refusal::InUse(_)))
}

#[tokio::test]
async fn wildcards_and_selectors_decide_who_gets_a_message() {
    let router = Router::start(KEYS).await;
    let mut inboxes = ["sales.eu", "sales.*", "sales.>", "*.*.de"].map(|pattern| router.inbox(pattern));
    let mut large = router.inbox_with("sales.>", &selecting("amount > 100"));
    for (topic, amount) in [("sales.eu", 1), ("sales.us", 200), ("sales.eu.de", 3)] {
        let message = content(topic).with_property("amount", amount).into_message(Envelope::non_persistent());
        router.try_send(topic, [message]).await.unwrap();
    }
    assert_eq!(inboxes[0].drain().await, ["sales.eu"]);
    assert_eq!(inboxes[1].drain().await, ["sales.eu", "sales.us"]);
    assert_eq!(inboxes[2].drain().await, ["sales.eu", "sales.us", "sales.eu.de"]);
    assert_eq!(inboxes[3].drain().await, ["sales.eu.de"]);
    assert_eq!(large.drain().await, ["sales.us"]);

    drop((inboxes, large));
    router.send("sales.eu", ["unheard"]).await;
    assert_eq!(router.drops(DropReason::NoSubscriber), 1);
    assert!(matches!(
        router.try_send("topic:hr", [text("a")]).await,
        Err(Refusal::UnknownDestination { .. })
    ));
    assert!(matches!(router.try_send("sales.*", [text("a")]).await, Err(Refusal::InvalidName(_))));
}

#[tokio::test]
async fn a_durable_subscription_keeps_its_selector_and_messages_across_restarts_until_it_is_unsubscribed() {
    let router = Router::start(KEYS).await;
    let options = ConsumerOptions { selector: selecting("JMSPriority = 4").selector, ..durable("audit") };
    let inbox = router.inbox_with("sales.>", &options);
    assert!(is_in_use(router.try_inbox("sales.>", &options)));
    assert!(is_in_use(router.topics.unsubscribe(&durable_name("audit"))));
    drop(inbox);
    router.send("sales.eu", ["before"]).await;

    let router = router.restart().await;
    let urgent = content("urgent").into_message(Envelope { priority: 9, ..Envelope::persistent() });
    router.try_send("sales.eu", [urgent, text("after"), text("left")]).await.unwrap();
    assert_eq!(router.inbox_with("sales.>", &options).receive(2).await, ["before", "after"]);
    router.topics.unsubscribe(&durable_name("audit")).unwrap();
    assert_eq!(router.drops(DropReason::DestinationGone), 1);

    let router = router.restart().await;
    assert!(matches!(
        router.topics.unsubscribe(&durable_name("audit")),
        Err(Refusal::UnknownSubscription(_))
    ));
    assert_eq!(router.inbox_with("sales.>", &options).drain().await, NOTHING);
}

#[tokio::test]
async fn another_topic_or_selector_replaces_an_idle_subscription() {
    let router = Router::start(KEYS).await;
    let selective = ConsumerOptions { selector: selecting("colour IS NULL").selector, ..durable("audit") };
    for (round, (topic, options)) in
        [("sales.eu", durable("audit")), ("sales.*", durable("audit")), ("sales.*", selective)]
            .iter()
            .enumerate()
    {
        assert_eq!(router.inbox_with(topic, options).drain().await, NOTHING);
        router.send("sales.eu", [round]).await;
    }
    assert_eq!(router.drops(DropReason::DestinationGone), 2);
    assert_eq!(router.restart().await.queues.subscriptions().len(), 1);
}

#[tokio::test]
async fn the_consumers_of_a_shared_subscription_take_turns() {
    for is_durable in [false, true] {
        let router = Router::start(KEYS).await;
        let name = SubscriptionName { client_id: None, name: "workers".into(), durable: is_durable };
        let options =
            ConsumerOptions { subscription: Some(name), shared: true, ..ConsumerOptions::default() };
        let [mut one, mut other] = [(); 2].map(|()| router.inbox_with("sales.eu", &options));
        assert!(is_in_use(router.try_inbox("sales.us", &options)));
        assert!(is_in_use(
            router.try_inbox("sales.eu", &ConsumerOptions { shared: false, ..options.clone() })
        ));
        router.send("sales.eu", 1..=4).await;
        assert_eq!(bodies(&one.take(1).await), ["1"]);
        assert_eq!(other.receive(1).await, ["2"]);
        drop(one);
        assert_eq!(other.receive(2).await, ["1", "3"]);
        drop(other);
        assert_eq!(router.inbox_with("sales.eu", &options).drain().await.len(), usize::from(is_durable));
    }
}

#[tokio::test]
async fn a_subscription_with_messages_in_an_open_transaction_cannot_be_unsubscribed() {
    let router = Router::start(KEYS).await;
    let (mut inbox, mut transaction) =
        (router.inbox_with("sales.eu", &durable("audit")), router.queues.transaction(None));
    router.send("sales.eu", [1]).await;
    let taken = inbox.take(1).await;
    transaction.settle(inbox.0.hold(&numbers(&taken)), Outcome::Accepted);
    drop(inbox);
    assert!(is_in_use(router.topics.unsubscribe(&durable_name("audit"))));
    router.commit(transaction).await.unwrap();
    router.topics.unsubscribe(&durable_name("audit")).unwrap();
}

#[tokio::test]
async fn no_local_leaves_out_what_the_same_client_sends_also_after_a_restart() {
    let router = Router::start(KEYS).await;
    let options = ConsumerOptions { no_local: true, ..durable("others") };
    router.inbox_with("sales.eu", &options);
    let router = router.restart().await;
    for client in ["app", "stranger"] {
        let (mut sender, mut transaction) =
            (router.sender("sales.eu", WhenFull::Wait), router.queues.transaction(Some(client)));
        sender.set_client_id(client);
        sender.send(text(client)).await.unwrap();
        transaction.send(&address("sales.eu"), text(client)).unwrap();
        router.commit(transaction).await.unwrap();
    }
    assert_eq!(router.inbox_with("sales.eu", &options).drain().await, ["stranger", "stranger"]);
}

#[tokio::test]
async fn a_temporary_topic_is_reached_from_another_router_and_heard_only_by_its_owner() {
    let (hq, shop) = Router::pair("auto-create: true").await;
    let topic = hq.queues.create_temporary(Kind::Topic).unwrap();
    let name = topic.address().without_kind();
    let mut inboxes = [(); 2].map(|()| Inbox(topic.consumer(&ConsumerOptions::default()).unwrap()));
    let mut everything = hq.inbox("topic:>");
    assert!(matches!(hq.try_inbox(&name, &ConsumerOptions::default()), Err(Refusal::NotPermitted(_))));

    hq.send(&name, ["near"]).await;
    let mut far = shop.queues.transaction(None);
    far.send(topic.address(), text("far")).unwrap();
    shop.commit(far).await.unwrap();
    for inbox in &mut inboxes {
        assert_eq!(inbox.receive(2).await, ["near", "far"]);
    }
    assert_eq!(everything.drain().await, NOTHING);

    drop(topic);
    assert_eq!(inboxes[0].poll().await, Taken::Closed);
    assert!(matches!(hq.try_send(&name, [text("late")]).await, Err(Refusal::UnknownDestination { .. })));
}

#[tokio::test]
async fn a_body_is_stored_once_for_any_number_of_subscribers() {
    const MEBIBYTE: usize = 1 << 20;
    let router = Router::start(KEYS).await;
    let names: Vec<_> = (0..50).map(|number| durable(&number.to_string())).collect();
    names.iter().for_each(|name| drop(router.inbox_with("sales.eu", name)));
    let (before, large) = (router.bytes_on_disk(), "x".repeat(2 * MEBIBYTE));
    router.try_send("sales.eu", [text(&large)]).await.unwrap();
    let router = router.restart().await;
    assert!(router.bytes_on_disk() < before + 10 * MEBIBYTE as u64);
    for name in &names {
        assert!(router.inbox_with("sales.eu", name).drain().await == [large.as_str()]);
    }
}
