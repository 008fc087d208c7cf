//! The anonymous relay: links without a target, whose messages each name their own destination.
//!
//! All such links of a connection share one line, so messages enter their queues in the order sent.
//! A full queue refuses, as waiting for it would hold up the other destinations.

use std::collections::{HashMap, VecDeque};
use std::task::{Context, Poll, ready};

use apus_amqp::{Connection, Error, condition};
use apus_kernel::services::{Refusal, Sender, WhenFull};
use apus_message::{Address, Kind, Message};

use crate::batch::{Arrival, Batch};
use crate::errors::refused;
use crate::ledger::Ledger;
use crate::senders::Senders;

/// One more evicts the sender that has been idle longest.
const MAX_SENDERS: usize = 64;

#[derive(Clone, PartialEq, Eq, Hash)]
struct Addressee {
    to: String,
    kind: Option<Kind>,
}

#[derive(Default)]
pub struct Relay {
    /// Runs of messages for one destination each.
    line: VecDeque<(Addressee, Batch)>,
    /// Each with the value of `uses` when it was last used.
    cache: HashMap<Addressee, (Box<dyn Sender>, u64)>,
    uses: u64,
}

impl Relay {
    pub fn bytes(&self) -> u64 {
        self.line.iter().map(|(_, batch)| batch.bytes()).sum()
    }

    pub fn push(&mut self, arrival: Arrival) -> Result<(), Error> {
        let to = to_of(&arrival.message)?;
        let kind = arrival.message.to_kind();
        if !self.line.back().is_some_and(|(last, _)| last.to == to && last.kind == kind) {
            self.line.push_back((Addressee { to: to.into(), kind }, Batch::default()));
        }
        self.line.back_mut().expect("there is a run for it").1.push(arrival);
        Ok(())
    }

    pub fn poll_flush(
        &mut self,
        cx: &mut Context<'_>,
        senders: &Senders,
        engine: &mut Connection,
        ledger: &mut Ledger,
    ) -> Poll<()> {
        while let Some((addressee, batch)) = self.line.front_mut() {
            self.uses += 1;
            match cached_sender(&mut self.cache, addressee, senders) {
                Ok((sender, last_use)) => {
                    *last_use = self.uses;
                    ready!(batch.poll_flush(cx, sender.as_mut(), engine, ledger));
                }
                Err(refusal) => batch.refuse_all(engine, ledger, &refused(refusal)),
            }
            self.line.pop_front();
        }
        Poll::Ready(())
    }
}

fn to_of(message: &Message) -> Result<&str, Error> {
    message.to().ok_or_else(|| {
        let problem = "a message on a link without a target address needs the property `to`";
        Error::new(condition::INVALID_FIELD, problem)
    })
}

pub fn address_of(message: &Message) -> Result<Address, Error> {
    Ok(to_of(message)?.parse::<Address>().map_err(refused)?.or_kind(message.to_kind()))
}

fn cached_sender<'a>(
    cache: &'a mut HashMap<Addressee, (Box<dyn Sender>, u64)>,
    addressee: &Addressee,
    senders: &Senders,
) -> Result<&'a mut (Box<dyn Sender>, u64), Refusal> {
    if !cache.contains_key(addressee) {
        let address = addressee.to.parse::<Address>()?.or_kind(addressee.kind);
        let sender = senders.to(&address, WhenFull::Refuse)?;
        if cache.len() >= MAX_SENDERS {
            let oldest = cache.values().map(|(_, last_use)| *last_use).min();
            cache.retain(|_, (_, last_use)| Some(*last_use) != oldest);
        }
        cache.insert(addressee.clone(), (sender, 0));
    }
    Ok(cache.get_mut(addressee).expect("it is cached now"))
}
