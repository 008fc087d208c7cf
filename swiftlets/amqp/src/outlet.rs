//! The links on which a client consumes, and what its outcomes mean.

use std::collections::BTreeMap;
use std::ops::Bound::{Excluded, Included, Unbounded};
use std::task::{Context, Poll};

use apus_amqp::{Attach, Connection, Error, LinkId, Outcome, Receipt, SenderSettleMode, condition};
use apus_kernel::services::{self, Consumer, Delivery, Held, Position, Taken};
use apus_message::Timestamp;

use crate::errors;
use crate::ledger::Ledger;

/// No deliveries are taken while this much output waits. It is more than the engine frames ahead for a
/// large message, so that such a message leaves room for the other links.
const MAX_BACKLOG_BYTES: usize = 512 << 10;
/// A link with this many unsettled messages gets no more until it settles some.
const MAX_UNSETTLED: usize = 100_000;

const DELETED: &str = "the queue or topic has been deleted";
const EVICTED: &str = "the subscriber has fallen too far behind, and its topic has `slow-subscriber: disconnect`; \
                       consume faster, or raise the topic's `max-messages` or `max-bytes`";

struct Outlet {
    consumer: Box<dyn Consumer>,
    /// What the consumer believes its credit to be.
    credit: u32,
    presettles: bool,
    default_outcome: services::Outcome,
    max_message_bytes: u64,
}

/// Outcomes that are alike and follow each other, to be settled in one call.
struct Run {
    link: LinkId,
    outcome: Option<Outcome>,
}

#[derive(Default)]
pub struct Outlets {
    links: BTreeMap<LinkId, Outlet>,
    /// The link that goes first when the output has room again.
    next: Option<LinkId>,
    run: Option<Run>,
    numbers: Vec<Position>,
    receipts: Vec<Receipt>,
    deliveries: Vec<Delivery>,
    header: Vec<u8>,
}

impl Outlets {
    pub fn add(&mut self, link: LinkId, consumer: Box<dyn Consumer>, request: &Attach) {
        let default_outcome = request.source.as_ref().and_then(|source| source.default_outcome.as_ref());
        let outlet = Outlet {
            consumer,
            credit: 0,
            presettles: request.sender_settle_mode == SenderSettleMode::Settled,
            default_outcome: default_outcome.map_or(services::Outcome::Failed, meaning),
            max_message_bytes: request.max_message_bytes.unwrap_or(u64::MAX),
        };
        self.links.insert(link, outlet);
    }

    /// Ends links. What the client cannot have seen goes back as it was, and with `only_prefetched` all does.
    /// Says whether anything was taken back that the client may have seen.
    pub fn remove(
        &mut self,
        ends: impl Fn(LinkId) -> bool,
        only_prefetched: bool,
        engine: &mut Connection,
        ledger: &mut Ledger,
    ) -> bool {
        self.settle_run(engine, ledger);
        if !self.links.keys().any(|link| ends(*link)) {
            return false;
        }
        let mut abandoned = engine.abandon(&ends);
        let took_back = abandoned.values().any(|unsettled| !unsettled.written.is_empty());
        for (link, mut outlet) in self.links.extract_if(.., |link, _| ends(*link)) {
            let unsettled = abandoned.remove(&link).unwrap_or_default();
            let of_written = match outlet.default_outcome {
                services::Outcome::Failed if only_prefetched => services::Outcome::Released,
                services::Outcome::Failed => services::Outcome::Abandoned,
                outcome => outcome,
            };
            // The earlier messages go back first, or another consumer could take the later ones before them.
            let fates = [(unsettled.written, of_written), (unsettled.unwritten, services::Outcome::Released)];
            for (tokens, outcome) in fates.into_iter().filter(|(tokens, _)| !tokens.is_empty()) {
                let numbers: Vec<_> = tokens.into_iter().map(Position).collect();
                ledger.note(outlet.consumer.settle(&numbers, outcome));
            }
        }
        took_back
    }

    /// Notes an outcome. It takes effect with the next that differs, or with `settle_run`.
    pub fn on_outcome(
        &mut self,
        link: LinkId,
        deliveries: &[(u64, Option<Receipt>)],
        outcome: Option<Outcome>,
        engine: &mut Connection,
        ledger: &mut Ledger,
    ) {
        if !self.run.as_ref().is_some_and(|run| run.link == link && run.outcome == outcome) {
            self.settle_run(engine, ledger);
            self.run = Some(Run { link, outcome });
        }
        self.numbers.extend(deliveries.iter().map(|&(token, _)| Position(token)));
        self.receipts.extend(deliveries.iter().filter_map(|&(_, receipt)| receipt));
    }

    /// Takes deliveries from their link for a transaction, and says what their outcome means.
    pub fn hold(
        &mut self,
        link: LinkId,
        numbers: &[Position],
        outcome: Option<&Outcome>,
    ) -> Option<(Box<dyn Held>, services::Outcome)> {
        let outlet = self.links.get_mut(&link)?;
        Some((outlet.consumer.hold(numbers), outcome.map_or_else(|| outlet.default_outcome.clone(), meaning)))
    }

    pub fn settle_run(&mut self, engine: &mut Connection, ledger: &mut Ledger) {
        let Some(Run { link, outcome }) = self.run.take() else { return };
        if let Some(outlet) = self.links.get_mut(&link) {
            let meaning = outcome.as_ref().map_or_else(|| outlet.default_outcome.clone(), meaning);
            let position = outlet.consumer.settle(&self.numbers, meaning);
            ledger.note(position);
            if let Some(outcome) = outcome {
                ledger.confirm(engine, position, self.receipts.drain(..), &outcome);
            }
        }
        self.numbers.clear();
        self.receipts.clear();
    }

    /// Fills the output, since fewer and larger writes wake the client less often. Says whether any link got
    /// something.
    pub fn poll(&mut self, cx: &mut Context<'_>, engine: &mut Connection, ledger: &mut Ledger) -> bool {
        let mut progress = false;
        while ledger.faults.is_empty() && self.serve_in_turn(cx, engine, ledger) {
            progress = true;
        }
        progress
    }

    /// Gives each link one batch, as long as the output has room.
    fn serve_in_turn(&mut self, cx: &mut Context<'_>, engine: &mut Connection, ledger: &mut Ledger) -> bool {
        let Some(first) = self.next.take().or(self.links.keys().next().copied()) else { return false };
        let mut progress = false;
        for range in [(Included(first), Unbounded), (Unbounded, Excluded(first))] {
            for (&link, outlet) in self.links.range_mut(range) {
                if engine.backlog() >= MAX_BACKLOG_BYTES {
                    self.next = Some(link);
                    return progress;
                }
                match outlet.take(cx, link, engine, &mut self.deliveries) {
                    Poll::Ready(Taken::Some) => {
                        progress = true;
                        outlet.deliver(link, &self.deliveries, &mut self.header, engine, ledger);
                        // Only now, since an atomic count waits for the copy before it to reach the cache.
                        self.deliveries.clear();
                    }
                    Poll::Ready(Taken::Nothing) => outlet.finish_drain(link, engine),
                    Poll::Ready(Taken::Closed) => {
                        ledger.fault(link, Error::new(condition::RESOURCE_DELETED, DELETED))
                    }
                    Poll::Ready(Taken::Evicted) => {
                        ledger.fault(link, Error::new(condition::RESOURCE_LIMIT_EXCEEDED, EVICTED))
                    }
                    Poll::Ready(Taken::Refused(refusal)) => ledger.fault(link, errors::refused(refusal)),
                    Poll::Pending => {}
                }
            }
        }
        progress
    }
}

impl Outlet {
    fn take(
        &mut self,
        cx: &mut Context<'_>,
        link: LinkId,
        engine: &Connection,
        deliveries: &mut Vec<Delivery>,
    ) -> Poll<Taken> {
        let status = engine.status(link);
        if status.busy {
            return Poll::Pending;
        }
        let credit = status.credit.min(MAX_UNSETTLED.saturating_sub(status.unsettled) as u32);
        if credit != self.credit {
            self.consumer.set_credit(credit);
        }
        let taken = self.consumer.poll_take(cx, deliveries);
        self.credit = credit - deliveries.len() as u32;
        taken
    }

    /// The consumer hears of it at once, since a bridge fetches for as long as it sees credit.
    fn finish_drain(&mut self, link: LinkId, engine: &mut Connection) {
        engine.finish_drain(link);
        if self.credit > 0 && engine.status(link).credit == 0 {
            self.credit = 0;
            self.consumer.set_credit(0);
        }
    }

    fn deliver(
        &mut self,
        link: LinkId,
        deliveries: &[Delivery],
        header: &mut Vec<u8>,
        engine: &mut Connection,
        ledger: &mut Ledger,
    ) {
        let (now, mut sending) = (Timestamp::now(), engine.sending(link));
        deliveries.iter().for_each(|delivery| delivery.message.prefetch());
        for (place, Delivery { number, message }) in deliveries.iter().enumerate() {
            if place == 0 || message.envelope != deliveries[place - 1].message.envelope {
                header.clear();
                message.write_header(now, header);
            }
            let (size, limit) = (header.len() as u64 + message.size(), self.max_message_bytes);
            if size > limit {
                let rest: Vec<_> = deliveries[place..].iter().map(|rest| rest.number).collect();
                self.consumer.settle(&rest, services::Outcome::Released);
                let problem =
                    format!("the next message has {size} bytes, but this link takes at most {limit}");
                return ledger.fault(link, Error::new(condition::MESSAGE_SIZE_EXCEEDED, problem));
            }
            sending.send(number.0, self.presettles, header, &message.sections);
        }
    }
}

fn meaning(outcome: &Outcome) -> services::Outcome {
    match outcome {
        Outcome::Accepted => services::Outcome::Accepted,
        // A JMS client says this of a message that has expired, or that it cannot decode.
        Outcome::Modified { undeliverable_here: true, .. } => {
            services::Outcome::Rejected("the consumer found it undeliverable".into())
        }
        Outcome::Modified { failed: true, .. } => services::Outcome::Failed,
        Outcome::Modified { .. } | Outcome::Released | Outcome::Declared(_) => services::Outcome::Released,
        Outcome::Rejected(None) => services::Outcome::Rejected("rejected by the consumer".into()),
        Outcome::Rejected(Some(error)) => {
            services::Outcome::Rejected(format!("rejected by the consumer: {error}"))
        }
    }
}
