//! Producers and consumers on the gRPC API, through the client that programs use.

use std::num::NonZeroU32;
use std::time::Duration;

use apus_client::{Body, Client, ConsumerOptions, DeliveryMode, Message, RouterUrl, Sender, Subscription};

use super::Arguments;
use super::load::{CREDIT, Consumer, Producer, Protocol};
use super::stamp::{self, Stamp};
use crate::commands::Outcome;

pub struct Router<'a> {
    arguments: &'a Arguments,
    consumers_url: Option<RouterUrl>,
}

impl<'a> Router<'a> {
    pub fn new(arguments: &'a Arguments) -> Outcome<Self> {
        Ok(Self { arguments, consumers_url: arguments.at.as_deref().map(str::parse).transpose()? })
    }
}

impl Protocol for Router<'_> {
    async fn producer(&self, _: u16) -> Outcome<impl Producer> {
        let Arguments { address, connect, size, non_persistent, .. } = self.arguments;
        let mode = if *non_persistent { DeliveryMode::NonPersistent } else { DeliveryMode::Persistent };
        Ok(Sending { sender: connect.client()?.sender(address).await?, noise: stamp::noise(*size)?, mode })
    }

    async fn consumer(&self, number: u16) -> Outcome<impl Consumer> {
        let (connect, (address, subscription)) = (&self.arguments.connect, self.arguments.source(number));
        let client =
            self.consumers_url.as_ref().map_or_else(|| connect.client(), |url| connect.client_at(url))?;
        let client = subscription.iter().fold(client, Client::with_client_id);
        let options = ConsumerOptions {
            prefetch: const { NonZeroU32::new(CREDIT).unwrap() },
            reconnect_for: Duration::ZERO,
            subscription: subscription.clone().map(|name| Subscription {
                name,
                durable: true,
                shared: false,
            }),
            ..ConsumerOptions::default()
        };
        Ok(Receiving {
            consumer: client.consumer(&address, options).await?,
            client,
            subscription,
            size: self.arguments.size,
        })
    }
}

struct Sending {
    sender: Sender,
    noise: Vec<u8>,
    mode: DeliveryMode,
}

impl Producer for Sending {
    fn has_credit(&self) -> bool {
        true
    }

    fn confirmed(&self) -> u64 {
        self.sender.confirmed()
    }

    async fn send(&mut self, stamp: Stamp) -> Outcome {
        let mut body = self.noise.clone();
        stamp.write(&mut body);
        let body = Some(Body::Bytes(body.into()));
        Ok(self.sender.send(Message { body, delivery_mode: self.mode.into(), ..Message::default() }).await?)
    }

    async fn listen(&mut self) -> Outcome {
        Ok(self.sender.next_confirm().await?)
    }
}

struct Receiving {
    client: Client,
    consumer: apus_client::Consumer,
    subscription: Option<String>,
    size: usize,
}

impl Consumer for Receiving {
    async fn listen(&mut self, take: &mut impl FnMut(&[u8]) -> Outcome) -> Outcome {
        let first = self.consumer.receive().await?;
        let mut ids = Vec::new();
        for delivery in std::iter::once(first).chain(std::iter::from_fn(|| self.consumer.try_receive())) {
            match &delivery.message.body {
                Some(Body::Bytes(body)) if body.len() == self.size => take(body)?,
                _ => take(&[])?,
            }
            ids.push(delivery.id);
        }
        self.consumer.settle(ids, apus_client::Outcome::Accepted);
        Ok(())
    }

    async fn close(self) -> Outcome {
        self.consumer.close().await?;
        if let Some(name) = &self.subscription {
            self.client.unsubscribe(name).await?;
        }
        Ok(())
    }
}
