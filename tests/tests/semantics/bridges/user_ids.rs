//! Another broker cannot claim a user of this router.

use apus_kernel::services::{ConsumerOptions, Delivery};

use super::*;

const USERS: &str =
    "auth: { users: { till: { password: tillpass, groups: [all] } }, groups: { all: { send: ['>'] } } }";

fn from_user(user: &'static str) -> Message {
    let mut content = content(user);
    content.properties.user_id = Some(user.into());
    content.into_message(Envelope::persistent())
}

/// Empty for a message that claims none.
fn users(deliveries: &[Delivery]) -> Vec<String> {
    let user = |delivery: &Delivery| {
        let content = delivery.message.content().unwrap();
        String::from_utf8_lossy(content.properties.user_id.as_deref().unwrap_or_default()).into_owned()
    };
    deliveries.iter().map(user).collect()
}

#[tokio::test]
async fn a_router_with_users_adds_the_bridges_name_to_a_claimed_user() {
    for (auth, mode, expected) in
        [(USERS, "stand-in", "till@feed"), (USERS, "in", "till@feed"), ("", "stand-in", "till")]
    {
        let (broker, gate) = broker().await;
        broker.try_send("far", [from_user("till"), text("no claim")]).await.unwrap();
        let bridge = gate.bridge("feed", "queue:far", &format!("local-name: near, mode: {mode}"));
        let hq = Router::start(&(foreign(&[bridge]) + auth)).await;
        assert_eq!(users(&hq.inbox("near").take(2).await), [expected, ""]);
    }
}

#[tokio::test]
async fn browsers_and_selectors_see_the_same_user_as_consumers() {
    let (broker, gate) = broker().await;
    broker.try_send("far", [from_user("clerk"), from_user("till")]).await.unwrap();
    let hq = Router::start(&(foreign(&[gate.bridge("near", "queue:far", "")]) + USERS)).await;
    let browsing = ConsumerOptions { browse: true, ..ConsumerOptions::default() };
    assert_eq!(users(&hq.inbox_with("near", &browsing).take(2).await), ["clerk@near", "till@near"]);
    assert_eq!(hq.inbox_with("near", &selecting("JMSXUserID = 'till@near'")).receive(1).await, ["till"]);
}
