//! The run itself, whatever the protocol.

use std::cell::{Cell, RefCell};
use std::time::{Duration, Instant};

use futures_util::future::{join_all, try_join_all};
use tokio::sync::watch;

use super::pace::Pace;
use super::stamp::{Sequence, Stamp};
use super::{Arguments, Half};
use crate::commands::Outcome;
use crate::commands::signals::StopSignals;

pub const CREDIT: u32 = 1000;
const PATIENCE: Duration = Duration::from_secs(30);

pub trait Protocol {
    async fn producer(&self, number: u16) -> Outcome<impl Producer>;
    async fn consumer(&self, number: u16) -> Outcome<impl Consumer>;
}

pub trait Producer {
    fn has_credit(&self) -> bool;
    fn confirmed(&self) -> u64;
    async fn send(&mut self, stamp: Stamp) -> Outcome;
    /// Waits until the broker says something. Cancel-safe.
    async fn listen(&mut self) -> Outcome;
}

pub trait Consumer {
    /// Waits likewise, and acknowledges the bodies that `take` takes.
    async fn listen(&mut self, take: &mut impl FnMut(&[u8]) -> Outcome) -> Outcome;
    /// Returns once the broker has all acknowledgements, and has ended the subscription.
    async fn close(self) -> Outcome;
}

pub struct Measured {
    pub sent: u64,
    /// By all consumers together.
    pub received: u64,
    /// Until every message is confirmed and received.
    pub elapsed: Duration,
    pub latencies_us: Vec<u32>,
}

struct Run<'a> {
    arguments: &'a Arguments,
    start: Instant,
    confirmed: Cell<u64>,
    received: Cell<u64>,
    latencies_us: RefCell<Vec<u32>>,
    /// How many each consumer is to get, once that is known.
    total: watch::Sender<Option<u64>>,
}

pub async fn run(protocol: &impl Protocol, arguments: &Arguments) -> Outcome<Measured> {
    let senders = if arguments.only == Some(Half::Receive) { 0 } else { arguments.producers.get() };
    let connecting = async {
        let consumers =
            try_join_all((0..arguments.consumers()).map(|number| protocol.consumer(number))).await?;
        Outcome::Ok((consumers, try_join_all((0..senders).map(|number| protocol.producer(number))).await?))
    };
    let (mut consumers, mut producers) = patiently(connecting).await?;
    let run = Run {
        arguments,
        start: Instant::now(),
        confirmed: Cell::new(0),
        received: Cell::new(0),
        latencies_us: RefCell::default(),
        total: watch::Sender::new(arguments.messages.map(u64::from)),
    };
    let consuming = try_join_all(consumers.iter_mut().map(|consumer| run.consume(consumer)));
    let mut stop = StopSignals::catch()?;
    let outcome = tokio::select! {
        outcome = async { tokio::try_join!(run.produce_all(&mut producers), consuming) } => outcome.map(drop),
        standstill = run.standstill() => Err(standstill.into()),
        () = stop.next() => Err("interrupted".into()),
    };
    let elapsed = run.start.elapsed();
    drop(producers);
    // Also after a failure, or its durable subscriptions would go on collecting.
    let closing = async { join_all(consumers.into_iter().map(Consumer::close)).await.into_iter().collect() };
    outcome.and(patiently::<()>(closing).await)?;
    let Run { confirmed, received, latencies_us, .. } = run;
    Ok(Measured {
        sent: confirmed.get(),
        received: received.get(),
        elapsed,
        latencies_us: latencies_us.take(),
    })
}

async fn patiently<T>(step: impl Future<Output = Outcome<T>>) -> Outcome<T> {
    let silence = |_| format!("the broker has not answered for {}s", PATIENCE.as_secs());
    tokio::time::timeout(PATIENCE, step).await.map_err(silence)?
}

impl Run<'_> {
    async fn produce_all(&self, producers: &mut [impl Producer]) -> Outcome {
        let pace = self.arguments.rate.map(|per_second| Pace { start: self.start, per_second });
        let schedule = pace.zip(pace.map(Pace::ticks).transpose()?);
        let each =
            (0..).zip(producers).map(|(number, producer)| self.produce(number, producer, schedule.clone()));
        try_join_all(each).await?;
        self.total.send_modify(|total| *total = total.or(Some(self.confirmed.get())));
        Ok(())
    }

    /// The producers take turns in the sequence of all messages.
    async fn produce(
        &self,
        me: u16,
        producer: &mut impl Producer,
        mut schedule: Option<(Pace, watch::Receiver<u64>)>,
    ) -> Outcome {
        let Arguments { messages, duration, window, producers, .. } = self.arguments;
        let place = |number: u64| number * u64::from(producers.get()) + u64::from(me);
        let pace = schedule.as_ref().map(|(pace, _)| *pace);
        let is_over = |number, now| match messages {
            Some(messages) => place(number) >= messages.get(),
            None => pace.map_or(now, |pace| pace.due(place(number))) >= *duration,
        };
        let (mut sent, mut confirmed) = (0, 0);
        loop {
            let now = self.start.elapsed();
            let due = schedule.as_mut().map_or(u64::MAX, |(_, ticks)| *ticks.borrow_and_update());
            while !is_over(sent, now)
                && place(sent) < due
                && sent - confirmed < u64::from(*window)
                && producer.has_credit()
            {
                let due = pace.map_or(Duration::ZERO, |pace| pace.due(place(sent)));
                producer.send(Stamp { producer: me, number: sent, due }).await?;
                sent += 1;
            }
            if sent == confirmed && is_over(sent, now) {
                return Ok(());
            }
            match &mut schedule {
                // Listening goes first, since it also writes.
                Some((_, ticks)) => tokio::select! {
                    biased;
                    heard = producer.listen() => heard?,
                    ticked = ticks.changed() => ticked?,
                },
                None => producer.listen().await?,
            }
            self.confirmed.update(|all| all + producer.confirmed() - confirmed);
            confirmed = producer.confirmed();
        }
    }

    async fn consume(&self, consumer: &mut impl Consumer) -> Outcome {
        let (mut sequence, mut total) =
            (Sequence::new(self.arguments.producers.get()), self.total.subscribe());
        let received = Cell::new(0);
        let mut take = |body: &[u8]| {
            let stamp = sequence.check(body)?;
            if self.arguments.rate.is_some() {
                let latency = self.start.elapsed().saturating_sub(stamp.due);
                self.latencies_us.borrow_mut().push(latency.as_micros().try_into().unwrap_or(u32::MAX));
            }
            received.update(|count| count + 1);
            self.received.update(|count| count + 1);
            Ok(())
        };
        loop {
            let expected = *total.borrow_and_update();
            match expected {
                Some(expected) if received.get() > expected => {
                    return Err(format!("more than the {expected} messages of this run have come").into());
                }
                Some(expected) if received.get() == expected => return Ok(()),
                _ => tokio::select! {
                    biased;
                    heard = consumer.listen(&mut take) => heard?,
                    changed = total.changed() => changed?,
                },
            }
        }
    }

    async fn standstill(&self) -> String {
        loop {
            let before @ (confirmed, received) = (self.confirmed.get(), self.received.get());
            tokio::time::sleep(PATIENCE).await;
            if before == (self.confirmed.get(), self.received.get()) {
                let silence = PATIENCE.as_secs();
                return format!(
                    "nothing has moved for {silence}s, with {confirmed} confirmed and {received} received"
                );
            }
        }
    }
}
