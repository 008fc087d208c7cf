//! A queue's own router, consuming on behalf of a client of another.

use std::collections::{BTreeMap, VecDeque};
use std::future::poll_fn;
use std::task::{self, Poll};

use apus_kernel::Context;
use apus_kernel::services::{
    Consumer, ConsumerOptions, Delivery, Held, Origin, Outcome, Position, Principal, Queues, Refusal, Taken,
};
use apus_message::{Address, Selector};
use apus_proto::route::{self as wire, Consume, Demand, Supply, settlement};
use prost::Message;

use super::{tamed, to_wire};
use crate::channel::Channel;

/// No more is sent while this much is waiting for the client to take it.
const MAX_UNTAKEN_BYTES: u64 = 4 << 20;
const DELIVERY_COST: u64 = 128;

struct Proxy {
    address: Address,
    /// Absent once the client's consumer has closed.
    consumer: Option<Box<dyn Consumer>>,
    held: BTreeMap<u64, Box<dyn Held>>,
    /// Sent, and not known to be taken. Each with its cost.
    untaken: VecDeque<(Position, u64)>,
    untaken_cost: u64,
    demand: u64,
    /// The demand and the idleness that the client was last told of.
    told: (u64, bool),
}

fn attach(
    context: &Context,
    peer: &Principal,
    consume: Consume,
) -> Result<(Address, Box<dyn Consumer>), Refusal> {
    let address = Address::queue(&consume.queue.parse()?, Some(context.router()));
    let options = ConsumerOptions {
        selector: Selector::parse(&consume.selector)
            .map_err(|error| Refusal::Malformed(error.to_string()))?,
        browse: consume.browse,
        client_id: consume.client_id,
        origin: Origin::Routed,
        ..ConsumerOptions::default()
    };
    let consumer = context.service::<dyn Queues>().acting_for(peer).consumer(&address, &options)?;
    Ok((address, consumer))
}

/// When the channel breaks, all that was sent and not settled comes back marked as redelivered.
pub(super) async fn serve(
    context: &Context,
    peer: &Principal,
    consume: Consume,
    mut channel: Channel,
) -> Option<()> {
    let mut proxy = match attach(context, peer, consume) {
        Ok((address, consumer)) => {
            let (held, untaken, untaken_cost, demand, told) = Default::default();
            Proxy { address, consumer: Some(consumer), held, untaken, untaken_cost, demand, told }
        }
        Err(refusal) => {
            return channel.send(&Supply { refusal: Some(to_wire(&refusal)), ..Supply::default() }).await;
        }
    };
    let outgoing = channel.outgoing.clone();
    loop {
        let next_supply = async {
            let room = outgoing.reserve().await.ok()?;
            Some((room, poll_fn(|cx| proxy.poll_supply(cx)).await))
        };
        tokio::select! {
            biased;
            demand = channel.receive() => proxy.act_on(demand?),
            Some((room, supply)) = next_supply => {
                room.send(supply.encode_to_vec().into());
                if supply.refusal.is_some() {
                    return None;
                }
            }
        }
    }
}

impl Proxy {
    fn act_on(&mut self, demand: Demand) {
        self.demand = demand.id;
        let taken = self.untaken.drain(..self.untaken.len().min(demand.taken as usize));
        self.untaken_cost -= taken.map(|(_, cost)| cost).sum::<u64>();
        let mut recalled = Vec::new();
        if demand.recall {
            (recalled, self.untaken_cost) = (self.untaken.drain(..).map(|(number, _)| number).collect(), 0);
        }
        if let Some(consumer) = &mut self.consumer {
            consumer.set_credit(demand.credit.saturating_sub(self.untaken.len() as u32));
        }
        for settlement in demand.settlements {
            let outcome = match settlement.outcome() {
                settlement::Outcome::Accepted => Outcome::Accepted,
                settlement::Outcome::Released => Outcome::Released,
                settlement::Outcome::Failed => Outcome::Failed,
                settlement::Outcome::Rejected => Outcome::Rejected(tamed(&settlement.reason)),
            };
            let held = settlement.numbers.iter().filter_map(|number| self.held.remove(number));
            held.for_each(|held| held.settle_after(Position(0), outcome.clone()));
            if let Some(consumer) = &mut self.consumer {
                consumer.settle(&Vec::from_iter(settlement.numbers.into_iter().map(Position)), outcome);
            }
        }
        if let Some(consumer) = self.consumer.as_mut().filter(|_| !recalled.is_empty()) {
            consumer.settle(&recalled, Outcome::Released);
        }
        if let Some(mut consumer) = self.consumer.take_if(|_| demand.leaves) {
            self.held
                .extend(demand.held.into_iter().map(|number| (number, consumer.hold(&[Position(number)]))));
        }
    }

    /// Ready when the client has something to hear.
    fn poll_supply(&mut self, cx: &mut task::Context<'_>) -> Poll<Supply> {
        let mut deliveries = Vec::new();
        let taken = match &mut self.consumer {
            Some(consumer) if self.untaken_cost < MAX_UNTAKEN_BYTES => {
                consumer.poll_take(cx, &mut deliveries)
            }
            _ => Poll::Pending,
        };
        let idle = taken == Poll::Ready(Taken::Nothing);
        let refusal = match taken {
            Poll::Ready(Taken::Refused(refusal)) => Some(refusal),
            Poll::Ready(Taken::Closed | Taken::Evicted) => Some(Refusal::NotPermitted(format!(
                "queue `{}` has been deleted",
                self.address.without_kind()
            ))),
            _ => None,
        };
        let is_news = std::mem::replace(&mut self.told, (self.demand, idle)) != (self.demand, idle);
        if !is_news && deliveries.is_empty() && refusal.is_none() {
            return Poll::Pending;
        }
        let deliveries = deliveries.into_iter().map(|delivery| self.send(delivery)).collect();
        Poll::Ready(Supply { demand: self.demand, deliveries, idle, refusal: refusal.as_ref().map(to_wire) })
    }

    fn send(&mut self, Delivery { number, message }: Delivery) -> wire::Delivery {
        self.untaken.push_back((number, message.size() + DELIVERY_COST));
        self.untaken_cost += message.size() + DELIVERY_COST;
        wire::Delivery {
            number: number.0,
            sections: message.sections,
            persistent: message.envelope.persistent,
            priority: message.envelope.priority.into(),
            expires_at: message.envelope.expires_at.map(|expiry| expiry.0),
            delivery_count: message.envelope.delivery_count,
        }
    }
}
