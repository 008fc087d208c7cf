//! Grants as every listener meets them, and as a reload changes them.

use std::future::poll_fn;
use std::sync::Arc;

use apus_kernel::Secret;
use apus_kernel::services::{
    Access, ConsumerOptions, Destinations, Identity, Login, Origin, Principal, Refusal, Taken, WhenFull,
};
use apus_message::{Content, Envelope, Kind, Message, Value};

use crate::router::*;

const DESTINATIONS: &str = "queues: { orders: {}, audit: {} }\ntopics: { sales.>: {} }";

/// `till` has these grants, and `clerk` all that applications can use.
fn keys(grants: &str) -> String {
    let users =
        "till: { password: tillpass, groups: [shop] }, clerk: { password: clerkpass, groups: [office] }";
    let office = "send: ['>'], receive: ['>'], durable: ['>']";
    format!(
        "{DESTINATIONS}\nauth: {{ users: {{ {users} }}, groups: {{ shop: {{ {grants} }}, office: {{ {office} }} }} }}"
    )
}

fn acting_for(router: &Router, identity: Identity) -> Arc<dyn Destinations> {
    router.queues.acting_for(&router.service::<dyn Access>().principal(identity))
}

fn user(router: &Router, name: &str) -> Arc<dyn Destinations> {
    acting_for(router, Identity::User(name.into()))
}

async fn send(sender: &dyn Destinations, to: &str, message: Message) -> Result<(), Refusal> {
    sender.sender(&address(to), Origin::Local, WhenFull::Refuse)?.send(message).await.map(drop)
}

fn inbox(consumer: &dyn Destinations, from: &str, options: &ConsumerOptions) -> Inbox {
    Inbox(consumer.consumer(&address(from), options).unwrap())
}

async fn log_in(router: &Router, from: &str, name: &str, password: &str) -> Result<Principal, Refusal> {
    let (peer, password) = (from.parse().unwrap(), Some((name.into(), Secret(password.into()))));
    router
        .service::<dyn Access>()
        .log_in(Login { listener: "test", peer, password, certified_names: Vec::new() })
        .await
}

#[tokio::test]
async fn a_wildcard_subscription_gets_only_granted_topics_also_after_a_restart_and_a_reload() {
    let router = Router::start(&keys("receive: ['topic:sales.eu'], durable: ['>']")).await;
    drop(inbox(&*user(&router, "till"), "topic:sales.>", &durable("all")));
    let mut router = router.restart().await;
    for round in ["first", "second"] {
        for topic in ["eu", "us"] {
            router.send(&format!("topic:sales.{topic}"), [format!("{round} {topic}")]).await;
        }
        router.reload(&keys("receive: ['topic:sales.us'], durable: ['>']"));
    }
    assert_eq!(
        inbox(&*user(&router, "till"), "topic:sales.>", &durable("all")).drain().await,
        ["first eu", "second us"]
    );
}

#[tokio::test]
async fn a_subscription_is_its_makers_alone() {
    let router = Router::start(&keys("receive: ['>'], durable: ['>']")).await;
    let (till, clerk) = (user(&router, "till"), user(&router, "clerk"));
    drop(inbox(&*clerk, "topic:sales.>", &durable("all")));

    let temporary = till.create_temporary(Kind::Topic).unwrap();
    for attempt in
        [till.consumer(&address("topic:sales.>"), &durable("all")), temporary.consumer(&durable("all"))]
    {
        assert!(attempt.is_err_and(|refusal| refusal.to_string().contains("another user's")));
    }
    assert!(matches!(till.unsubscribe(&durable_name("all")), Err(Refusal::UnknownSubscription(_))));
    clerk.unsubscribe(&durable_name("all")).unwrap();
}

#[tokio::test]
async fn taking_a_grant_away_stops_open_producers_consumers_and_transactions() {
    let mut router = Router::start(&keys("send: [orders], receive: [orders]")).await;
    let till = user(&router, "till");
    let mut sender = till.sender(&address("orders"), Origin::Local, WhenFull::Wait).unwrap();
    let (mut orders, mut transaction) =
        (inbox(&*till, "orders", &ConsumerOptions::default()), till.transaction(None));
    transaction.send(&address("orders"), text("uncommitted")).unwrap();
    sender.send(text("before")).await.unwrap();

    router.reload(&keys(""));

    let denial =
        |right| Refusal::NotPermitted(format!("user \"till\" has no `{right}` grant for `queue:orders`"));
    orders.0.set_credit(1);
    assert_eq!(orders.poll().await, Taken::Refused(denial("receive")));
    assert_eq!(sender.send(text("after")).await, Err(denial("send")));
    assert_eq!(router.commit(transaction).await, Err(denial("send")));
    drop(orders);
    assert_eq!(router.inbox("orders").drain().await, ["before"]);
}

#[tokio::test]
async fn a_false_claim_is_put_right_wherever_it_stands_in_a_batch() {
    let router = Router::start(&keys("send: [orders]")).await;
    let claims = [None, Some("admin"), Some("till"), None, Some("admin"), Some("admin"), None];
    let claiming = |claim: Option<&'static str>| {
        let mut content = content("x");
        content.properties.user_id = claim.map(Into::into);
        content.into_message(Envelope::persistent())
    };
    let mut sender =
        user(&router, "till").sender(&address("orders"), Origin::Local, WhenFull::Refuse).unwrap();
    let mut batch = claims.map(claiming).into();
    let accepted = poll_fn(|cx| sender.poll_send(cx, &mut batch)).await.unwrap();
    let received = router.inbox("orders").take(accepted.count as u32).await;
    let users = received.iter().map(|delivery| delivery.message.content().unwrap().properties.user_id);
    assert_eq!(Vec::from_iter(users), claims.map(|claim| claim.map(|_| "till".into())));
}

#[tokio::test]
async fn a_message_claims_no_user_but_its_sender() {
    let router = Router::start(&format!("{DESTINATIONS}\nauth: {{ users: {{ till: {{ groups: [all] }} }}, routers: {{ shop: {{ groups: [all] }} }}, groups: {{ all: {{ send: ['>'] }} }} }}")).await;
    let in_field = |user: &'static str| {
        let mut content = content("in the field");
        content.properties.user_id = Some(user.into());
        content
    };
    let (till, shop) =
        (user(&router, "till"), acting_for(&router, Identity::Router("shop".parse().unwrap())));
    let mut orders = router.inbox("orders");
    for (sender, sent, expected) in [
        (&till, content("no claim"), None),
        (&till, in_field("till"), Some("till")),
        (&till, in_field("admin"), Some("till")),
        (&till, content("as a property").with_property("JMSXUserID", "admin"), Some("till")),
        (&till, in_field("till").with_property("JMSXUserID", 0), Some("till")),
        (&shop, in_field("admin"), Some("admin@shop")),
    ] {
        let (body, has_property) = (sent.body.clone(), sent.property("JMSXUserID").is_some());
        send(&**sender, "orders", sent.into_message(Envelope::persistent())).await.unwrap();
        let received: Content = orders.take(1).await[0].message.content().unwrap();
        assert_eq!(received.properties.user_id.as_deref(), expected.map(str::as_bytes));
        assert_eq!(
            received.property("JMSXUserID").and_then(Value::as_str),
            expected.filter(|_| has_property)
        );
        assert_eq!(received.body, body);
    }
}

#[tokio::test]
async fn a_lookup_is_no_way_to_send_to_a_forbidden_queue() {
    let router = Router::start(&keys("")).await;
    let till = user(&router, "till");
    let replies = till.create_temporary(Kind::Queue).unwrap();
    for reply_to in ["audit".into(), replies.address().without_kind()] {
        let mut request =
            Content::default().with_property("operation", "lookup").with_property("name", "audit");
        request.properties.reply_to = Some(reply_to);
        send(&*till, "sys$jndi", request.into_message(Envelope::non_persistent())).await.unwrap();
    }
    let reply = Inbox(replies.consumer(&ConsumerOptions::default()).unwrap()).take(1).await[0]
        .message
        .content()
        .unwrap();
    assert_eq!((reply.property("status"), reply.property("address")), (Some(&Value::Int(403)), None));
    assert_eq!(router.depth("audit"), 0);
}

#[tokio::test]
async fn a_new_password_ends_that_user_s_logins_and_no_other_s() {
    let mut router = Router::start(&keys("")).await;
    let till = log_in(&router, "192.0.2.1:1", "till", "tillpass").await.unwrap();
    let clerk = log_in(&router, "192.0.2.1:1", "clerk", "clerkpass").await.unwrap();

    router.reload(&keys("send: [orders]").replace("tillpass", "another"));

    in_time(till.revoked()).await;
    assert!(!clerk.0.unwrap().revoked().is_cancelled());
    assert!(log_in(&router, "192.0.2.1:1", "till", "tillpass").await.is_err());
    log_in(&router, "192.0.2.1:1", "till", "another").await.unwrap();
}

#[tokio::test]
async fn guessing_is_throttled_for_its_address_only() {
    let router = Router::start(&keys("")).await;
    tokio::time::pause();
    for guess in 0..5 {
        let refusal = log_in(&router, "192.0.2.1:1", "till", &guess.to_string()).await.unwrap_err();
        assert_eq!(
            refusal,
            log_in(&router, "192.0.2.1:1", "nobody", "x").await.unwrap_err(),
            "names stay unknown"
        );
    }
    let refusal = log_in(&router, "192.0.2.1:2", "till", "tillpass").await.unwrap_err();
    assert!(refusal.to_string().contains("try again in 1 s"), "{refusal}");
    log_in(&router, "192.0.2.2:1", "till", "tillpass").await.unwrap();

    tokio::time::advance(std::time::Duration::from_secs(1)).await;
    log_in(&router, "192.0.2.1:2", "till", "tillpass").await.unwrap();
}

#[tokio::test]
async fn a_made_up_system_queue_of_another_router_takes_a_grant() {
    let router = Router::start(&keys("")).await;
    let refusal = send(&*user(&router, "till"), "sys$made-up@far", text("junk")).await.unwrap_err();
    assert!(refusal.to_string().contains("no `send` grant"), "{refusal}");
}
