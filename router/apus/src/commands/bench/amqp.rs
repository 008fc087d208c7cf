//! Producers and consumers on AMQP 1.0, each with a connection of its own.

use std::time::Instant;

use apus_amqp::Outcome::{Accepted, Rejected};
use apus_amqp::{
    Attach, Connection, Credentials, Event, Limits, LinkId, Open, Receipt, SenderSettleMode, Terminus, codec,
};
use bytes::Bytes;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

use super::Arguments;
use super::load::{CREDIT, Consumer, Producer, Protocol};
use super::stamp::{self, Stamp};
use crate::commands::Outcome;

const INPUT_BYTES: usize = 256 << 10;
/// The descriptors of two sections.
const HEADER: u64 = 0x70;
const DATA: u64 = 0x75;
const DURABLE_WITH_UNSETTLED_STATE: u32 = 2;

pub struct Broker<'a> {
    endpoint: &'a str,
    arguments: &'a Arguments,
    credentials: Credentials,
}

impl<'a> Broker<'a> {
    pub fn new(endpoint: &'a str, arguments: &'a Arguments) -> Outcome<Self> {
        let login = arguments.connect.password_login()?;
        let credentials =
            login.map_or(Credentials::Anonymous, |(user, password)| Credentials::Plain { user, password });
        Ok(Self { endpoint, arguments, credentials })
    }

    /// The link's name is the connection's too, which with it names a durable subscription.
    async fn attach(&self, endpoint: &str, attach: Attach) -> Outcome<(Wire, LinkId)> {
        let stream = TcpStream::connect(endpoint)
            .await
            .map_err(|error| format!("cannot reach {endpoint}: {error}"))?;
        stream.set_nodelay(true)?;
        let open = Open { container_id: attach.name.clone(), ..Open::default() };
        let engine =
            Connection::client(Limits::default(), Some(self.credentials.clone()), open, Instant::now());
        let mut wire = Wire { engine, stream, input: vec![0; INPUT_BYTES], filled: 0 };
        let attach = Attach { sender_settle_mode: SenderSettleMode::Unsettled, ..attach };
        let mut attached = None;
        loop {
            wire.exchange(|engine, event| match event {
                Event::Open(_) => {
                    Ok(engine.begin().and_then(|session| engine.attach(session, attach.clone())).map(drop)?)
                }
                Event::Attached { link, .. } => {
                    attached = Some(link);
                    Ok(())
                }
                other => only_flow(other),
            })
            .await?;
            if let Some(link) = attached {
                return Ok((wire, link));
            }
        }
    }
}

impl Protocol for Broker<'_> {
    async fn producer(&self, number: u16) -> Outcome<impl Producer> {
        let Arguments { address, size, non_persistent, .. } = self.arguments;
        let name = format!("apus-bench-{}-producer-{number}", std::process::id());
        let (wire, link) = self.attach(self.endpoint, Attach::sender(&name, Terminus::at(address))).await?;
        // The stamp ends the head, so that all messages share the rest of the body.
        let mut head = Vec::new();
        codec::list(codec::described(&mut head, HEADER)).field(!non_persistent).finish();
        codec::Encode::encode(&stamp::noise(*size)?[..], codec::described(&mut head, DATA));
        let rest = head.split_off(head.len() - size + stamp::BYTES).into();
        Ok(Sending { wire, link, head, rest, confirmed: 0 })
    }

    async fn consumer(&self, number: u16) -> Outcome<impl Consumer> {
        let attach = match self.arguments.source(number) {
            (address, Some(subscription)) => {
                let source = Terminus {
                    durable: DURABLE_WITH_UNSETTLED_STATE,
                    expiry_policy: Some("never".into()),
                    distribution_mode: Some("copy".into()),
                    capabilities: vec!["topic".into()],
                    ..Terminus::at(&address)
                };
                Attach::receiver(&subscription, source)
            }
            (address, None) => {
                let name = format!("apus-bench-{}-consumer-{number}", std::process::id());
                Attach::receiver(&name, Terminus::at(&address))
            }
        };
        let (wire, link) = self.attach(self.arguments.at.as_deref().unwrap_or(self.endpoint), attach).await?;
        Ok(Receiving { wire, link, size: self.arguments.size, receipts: Vec::new() })
    }
}

struct Wire {
    engine: Connection,
    stream: TcpStream,
    input: Vec<u8>,
    filled: usize,
}

impl Wire {
    /// Writes all output, waits for input, and hands out its events. Cancel-safe.
    async fn exchange(&mut self, mut on_event: impl FnMut(&mut Connection, Event<'_>) -> Outcome) -> Outcome {
        self.exchange_bytes(|engine, input| {
            while let Some(event) = engine.read(input) {
                on_event(engine, event)?;
            }
            Ok(())
        })
        .await
    }

    async fn exchange_bytes(&mut self, read: impl FnOnce(&mut Connection, &mut &[u8]) -> Outcome) -> Outcome {
        while !self.engine.output().is_empty() {
            let written = self.stream.write(self.engine.output()).await?;
            self.engine.advance(written);
        }
        match self.stream.read(&mut self.input[self.filled..]).await? {
            0 => {
                return Err(
                    "the broker has hung up; check that this is its port for AMQP 1.0 without TLS".into()
                );
            }
            read => self.filled += read,
        }
        let mut rest = &self.input[..self.filled];
        read(&mut self.engine, &mut rest)?;
        let used = self.filled - rest.len();
        self.input.copy_within(used..self.filled, 0);
        self.filled -= used;
        Ok(())
    }
}

fn only_flow(event: Event<'_>) -> Outcome {
    match event {
        Event::Flow { .. } => Ok(()),
        Event::Detach { error: Some(error), .. }
        | Event::End { error: Some(error), .. }
        | Event::Close { error: Some(error) }
        | Event::Message { payload: Err(error), .. }
        | Event::Failed(error) => Err(error.into()),
        Event::Outcome { outcome: Some(Rejected(Some(error))), .. } => Err(error.to_string().into()),
        other => Err(format!("the broker has answered with {other:?}").into()),
    }
}

struct Sending {
    wire: Wire,
    link: LinkId,
    head: Vec<u8>,
    rest: Bytes,
    confirmed: u64,
}

impl Producer for Sending {
    fn has_credit(&self) -> bool {
        self.wire.engine.status(self.link).credit > 0
    }

    fn confirmed(&self) -> u64 {
        self.confirmed
    }

    async fn send(&mut self, stamp: Stamp) -> Outcome {
        let at = self.head.len() - stamp::BYTES;
        stamp.write(&mut self.head[at..]);
        self.wire.engine.send(self.link, stamp.number, false, &self.head, &self.rest);
        Ok(())
    }

    async fn listen(&mut self) -> Outcome {
        let count = |_: &mut Connection, event: Event<'_>| match event {
            Event::Outcome { outcome: Some(Accepted), deliveries, .. } => {
                self.confirmed += deliveries.len() as u64;
                Ok(())
            }
            other => only_flow(other),
        };
        self.wire.exchange(count).await
    }
}

struct Receiving {
    wire: Wire,
    link: LinkId,
    size: usize,
    receipts: Vec<Receipt>,
}

impl Consumer for Receiving {
    async fn listen(&mut self, take: &mut impl FnMut(&[u8]) -> Outcome) -> Outcome {
        if self.wire.engine.status(self.link).credit <= CREDIT - CREDIT / 10 {
            self.wire.engine.set_credit(self.link, CREDIT, false);
        }
        let mut take = |receipt: Option<Receipt>, payload: &[u8]| {
            // The body is the last section.
            take(payload.len().checked_sub(self.size).map_or(&[], |start| &payload[start..]))?;
            Outcome::Ok(receipt.ok_or("the broker has settled a message itself, so it could lose it")?)
        };
        let accept = |engine: &mut Connection, input: &mut &[u8]| {
            while let Some(event) = engine.read(input) {
                let Event::Message { receipt, payload: Ok(payload), .. } = event else {
                    only_flow(event)?;
                    continue;
                };
                self.receipts.push(take(receipt, &payload)?);
                for (receipt, payload) in engine.following(self.link, input).into_iter().flatten() {
                    self.receipts.push(take(receipt, payload)?);
                }
                engine.settle_all(&self.receipts, &Accepted);
                self.receipts.clear();
            }
            Ok(())
        };
        self.wire.exchange_bytes(accept).await
    }

    async fn close(mut self) -> Outcome {
        self.wire.engine.detach(self.link, true, None);
        self.wire.engine.close(None);
        let (mut is_closed, mut is_surplus) = (false, false);
        while !is_closed {
            let ending = |_: &mut Connection, event: Event<'_>| match event {
                Event::Detach { error: None, .. } => Ok(()),
                Event::Message { .. } | Event::Missed { .. } => {
                    is_surplus = true;
                    Ok(())
                }
                Event::Close { error: None } => {
                    is_closed = true;
                    Ok(())
                }
                other => only_flow(other),
            };
            self.wire.exchange(ending).await?;
        }
        if is_surplus { Err("more messages have come than this run has sent".into()) } else { Ok(()) }
    }
}
