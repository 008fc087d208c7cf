//! Who among a topic's subscribers gets a publication that an operator sends again.
//!
//! Dead letters and lanes name an audience as a queue, `sys$subscribers.WHO@ROUTER`, to which no client
//! can send. Such a message carries its topic in the envelope.

use apus_kernel::services::{Expansion, Origin, Refusal};
use apus_message::{Address, Kind, RouterName, SelectorIndex};
use xxhash_rust::xxh3::xxh3_128;

use crate::manager::Manager;
use crate::queue::{Queue, Role};
use crate::route::Branch;

const PREFIX: &str = "sys$subscribers.";
const ALL: &str = "all";

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Audience {
    /// Those of one router.
    Router,
    /// One subscription, lane or outbox.
    Holder(u128),
}

impl Audience {
    /// A durable subscription has the same on every router, since its label says whose it is and for what.
    pub fn of(holder: &Queue) -> Self {
        Self::Holder(match holder.role {
            Role::Subscription { definition: None, .. } => {
                xxh3_128(format!("{}.{}", holder.context.epoch(), holder.id.0).as_bytes())
            }
            _ => xxh3_128(holder.label().as_bytes()),
        })
    }

    pub fn named(name: &str) -> Option<Self> {
        match name.strip_prefix(PREFIX)? {
            ALL => Some(Self::Router),
            hash => u128::from_str_radix(hash, 16).ok().map(Self::Holder),
        }
    }

    pub fn address(self, router: &RouterName) -> Address {
        let name = match self {
            Self::Router => format!("{PREFIX}{ALL}"),
            Self::Holder(hash) => format!("{PREFIX}{hash:032x}"),
        };
        Address { kind: Some(Kind::Queue), name, router: Some(router.clone()) }
    }

    /// Cuts a topic's branches down to this audience.
    pub fn narrow(
        self,
        manager: &Manager,
        expansion: Expansion<'_>,
        branches: &mut Vec<Branch>,
    ) -> Result<(), Refusal> {
        let mut targets = branches[0].targets.entries().to_vec();
        if self == Self::Router {
            targets.retain(|(queue, _)| !matches!(queue.role, Role::Lane(_)));
            branches[0].targets = SelectorIndex::new(targets);
            return Ok(());
        }
        branches.truncate(1);
        // The subscribers of a stand-in get only what comes from the other broker.
        if expansion.origin == Origin::Local && manager.outbox(expansion).is_some() {
            targets.extend(
                manager.expand(Expansion { origin: Origin::Foreign, ..expansion })?.unwrap_or_default(),
            );
        }
        targets.retain(|(queue, _)| Self::of(queue) == self);
        // Its selector has had its say once.
        targets.iter_mut().for_each(|(_, selector)| *selector = None);
        if !targets.is_empty() {
            branches[0].targets = SelectorIndex::new(targets);
            return Ok(());
        }
        Err(Refusal::Unreachable(format!(
            "router `{}` has no such subscriber to `{}`; subscribe there again, or move the message elsewhere",
            manager.context.router(),
            expansion.destination.address().name
        )))
    }
}
