//! Sends an order and receives it: `cargo run --example orders -- http://127.0.0.1:4001`.

use apus_client::{Body, Client, ConsumerOptions, Outcome, PropertyKind, PropertyValue};

#[tokio::main]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let client = Client::new(std::env::args().nth(1).ok_or("give the router's URL")?.parse()?);

    let mut order = apus_client::text("green tea");
    order.properties.insert("amount".into(), PropertyValue { kind: Some(PropertyKind::Int(3)) });
    let mut sender = client.resumable_sender("orders").await?;
    sender.send(order).await?;
    sender.finish().await?;

    let options = ConsumerOptions { selector: Some("amount > 1".into()), ..ConsumerOptions::default() };
    let mut consumer = client.consumer("orders", options).await?;
    let delivery = consumer.receive().await?;
    if let Some(Body::Text(text)) = &delivery.message.body {
        println!("{text}");
    }
    consumer.settle([delivery.id], Outcome::Accepted);
    Ok(consumer.close().await?)
}
