//! A foreign bridge under one set of settings.

use std::sync::Arc;

use apus_kernel::services::{AttachConsumer, Consumer, ConsumerOptions, QueueId, Refusal, Target};
use apus_message::{Address, Kind, Message, QueueName, Selector};

use super::browser::Browser;
use super::demand::Demand;
use super::echo;
use super::seat::Seated;
use crate::{ForeignBridge, LocalKind, Mode};

pub struct Plan {
    pub settings: ForeignBridge,
    pub local: Address,
    pub outbox: Option<QueueId>,
    pub(super) demand: Arc<Demand>,
    /// What a bridge that goes out takes from a topic.
    outgoing: Option<Selector>,
    /// On a router with users, the name that is added to those of the other broker's.
    realm: Option<QueueName>,
}

impl Plan {
    /// A queue that is bridged out is its own outbox.
    pub(super) fn needs_outbox(settings: &ForeignBridge) -> bool {
        matches!((settings.mode, settings.kind), (Mode::StandIn, _) | (Mode::Out, LocalKind::Topic))
    }

    pub(super) fn new(
        name: &QueueName,
        settings: ForeignBridge,
        outbox: Option<QueueId>,
        demand: Arc<Demand>,
        has_users: bool,
    ) -> Self {
        let (outgoing, realm) = (echo::outgoing(&settings), has_users.then(|| name.clone()));
        Self { local: settings.local_address(name), settings, outbox, demand, outgoing, realm }
    }

    pub fn target(&self) -> Option<Target> {
        let queue = self.outbox.filter(|_| self.settings.mode == Mode::Out)?;
        Some(Target { queue, selector: self.outgoing.clone() })
    }

    pub fn consumer(
        self: &Arc<Self>,
        options: &ConsumerOptions,
        attach: AttachConsumer<'_>,
    ) -> Result<Box<dyn Consumer>, Refusal> {
        let (ordinary, selector) = (attach(options)?, options.selector.clone());
        Ok(if options.browse && self.local.kind == Some(Kind::Queue) {
            Box::new(Browser::new(self.clone(), ordinary, selector))
        } else {
            // The other broker would compare the user ids without the bridge's name.
            let passed_on = selector.filter(|it| self.realm.is_none() || !it.as_str().contains("JMSXUserID"));
            Box::new(Seated::new(self.demand.clone(), ordinary, passed_on)?)
        })
    }

    /// A foreign message as local clients see it.
    pub(super) fn localized(&self, message: &Message) -> Message {
        let message = message.readdressed(&self.local.name, self.settings.kind.into());
        match &self.realm {
            Some(realm) => message.vouched_for(|claimed| claimed.map(|user| format!("{user}@{realm}"))),
            None => message,
        }
    }
}
