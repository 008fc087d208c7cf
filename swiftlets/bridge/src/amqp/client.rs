//! Carries out a bridge's requests on one connection.

use std::future::poll_fn;

use apus_message::Kind;
use async_trait::async_trait;
use tokio::time::{Interval, MissedTickBehavior, interval};

use super::dialect::Dialect;
use super::links::Links;
use super::receiver::{Receiver, TICK};
use super::wire::Wire;
use crate::Profile;
use crate::driver::{Connection, Event, Failure, Request};

pub struct Client {
    wire: Wire,
    links: Links,
    /// It is reported after the events that came before it.
    failure: Option<Failure>,
    ticks: Interval,
}

impl Client {
    pub fn new(wire: Wire, dialect: Dialect) -> Self {
        let mut ticks = interval(TICK);
        ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
        Self { wire, links: Links::new(dialect), failure: None, ticks }
    }

    async fn exchange(&mut self) {
        let Self { wire, links, failure, ticks } = self;
        let is_draining = links.draining().next().is_some();
        let mut on_event = |engine: &mut _, event: apus_amqp::Event<'_>| links.on_event(engine, event);
        tokio::select! {
            biased;
            _ = ticks.tick(), if is_draining => links.draining().for_each(Receiver::tick),
            exchanged = poll_fn(|cx| wire.poll_exchange(cx, &mut on_event)) => *failure = exchanged.err(),
        }
    }
}

#[async_trait]
impl Connection for Client {
    fn kind(&self) -> Kind {
        self.links.dialect.kind
    }

    fn has_selectors(&self) -> bool {
        self.links.dialect.profile != Profile::Rabbitmq
    }

    fn request(&mut self, request: Request) {
        self.links.on_request(&mut self.wire.engine, request);
    }

    async fn event(&mut self) -> Result<Event, Failure> {
        loop {
            if self.links.events.is_empty() {
                self.failure.clone().map_or(Ok(()), Err)?;
                self.links.advance(&mut self.wire.engine);
            }
            match self.links.events.pop_front() {
                Some(event) => return Ok(event),
                None => self.exchange().await,
            }
        }
    }

    async fn close(mut self: Box<Self>) {
        // A broker answers a detach only once it has dealt with what came before.
        self.links.detach_all(&mut self.wire.engine);
        while self.failure.is_none() {
            if self.links.is_empty() {
                self.wire.engine.close(None);
            }
            self.exchange().await;
        }
    }
}
