//! The gRPC client API, through the Rust client, against routers in this process.

mod consuming;
mod requests;
mod resuming;
#[allow(dead_code)]
#[path = "../site/mod.rs"]
mod site;
mod transactions;
mod wire;

use std::fmt::Debug;

use apus_client::{Client, Code, Consumer, Delivery, Error, Message, PropertyKind, PropertyValue};
use site::{Site, body, in_time};

const KEYS: &str = "queues: { orders: {}, audit: {}, tiny: { max-messages: 2 } }\ntopics: { sales.>: {} }";

async fn hq() -> Site {
    Site::start("hq", &[], KEYS).await
}

/// `hq`, and a router that is linked to it.
async fn hq_and_shop(shop_keys: &str) -> (Site, Site) {
    let hq = hq().await;
    let shop = Site::start("shop", &[hq.at_cost(1)], shop_keys).await;
    shop.route(&["hq"]).await;
    hq.route(&["shop"]).await;
    (hq, shop)
}

/// A client with a connection of its own.
fn another_client(site: &Site) -> Client {
    Client::new(site.client.url().clone())
}

async fn next(consumer: &mut Consumer) -> Delivery {
    in_time("a delivery", consumer.receive()).await.unwrap()
}

async fn send(client: &Client, address: &str, messages: impl IntoIterator<Item = Message>) {
    let mut sender = client.sender(address).await.unwrap();
    for message in messages {
        sender.send(message).await.unwrap();
    }
    in_time("confirms", sender.finish()).await.unwrap();
}

async fn browse(client: &Client, address: &str, selector: Option<&str>) -> Vec<String> {
    let (mut browser, mut bodies) = (client.browse(address, selector).await.unwrap(), Vec::new());
    while let Some(message) = in_time("the browser", browser.next()).await.unwrap() {
        bodies.push(body(&message).into());
    }
    bodies
}

fn with(mut message: Message, name: &str, kind: PropertyKind) -> Message {
    message.properties.insert(name.into(), PropertyValue { kind: Some(kind) });
    message
}

#[track_caller]
fn assert_refused<T>(result: Result<T, Error>, expected: Code, words: impl AsRef<str> + Debug) {
    match result.map(drop) {
        Err(Error::Refused { code, reason }) if code == expected && reason.contains(words.as_ref()) => {}
        other => panic!("expected {expected:?} with {words:?}, found {other:?}"),
    }
}
