//! Decides what a client's attach asks for, and sets it up or refuses it.

use std::fmt;

use apus_amqp::{Attach, Error, LinkId, Role, Terminus, condition};
use apus_kernel::Space;
use apus_kernel::services::{Consumer, ConsumerOptions, Refusal, Resource};
use apus_message::{Address, Kind};

use crate::client::{Client, Errand};
use crate::errors::refused;
use crate::filters;
use crate::subscriptions::{DurableLink, SHARED};

const KINDS: [(&str, Kind); 4] = [
    ("queue", Kind::Queue),
    ("temporary-queue", Kind::Queue),
    ("topic", Kind::Topic),
    ("temporary-topic", Kind::Topic),
];

impl Client {
    /// Without an address, the event goes under the client's id, or its socket address until it has one.
    pub fn trace(&self, address: Option<&str>, event: fmt::Arguments<'_>) {
        let tracer = self.shared.context.tracer();
        if tracer.is_on(Space::Protocol) {
            let peer = self.peer.to_string();
            let client = if self.container_id.is_empty() { &peer } else { &self.container_id };
            tracer.event(Space::Protocol, address.unwrap_or(client), format_args!("amqp {peer} {event}"));
        }
    }

    pub fn on_attach(&mut self, link: LinkId, request: Attach) {
        let mut answer = request.clone().mirrored();
        let set_up = self.user.reserve(Resource::Link).map_err(refused).and_then(|place| {
            match request.role {
                Role::Sender => self.add_producer(link, answer.target.as_mut())?,
                Role::Receiver => answer.source = Some(self.add_consumer(link, &request)?),
            }
            self.user.links.insert(link, place);
            Ok(())
        });
        let (role, terminus) = match request.role {
            Role::Sender => ("producer", &answer.target),
            Role::Receiver => ("consumer", &answer.source),
        };
        let address = terminus.as_ref().and_then(|terminus| terminus.address.as_deref());
        match &set_up {
            Ok(()) => self.trace(address, format_args!("attached a {role} as {link:?}")),
            Err(error) => self.trace(address, format_args!("was refused a {role}: {}", error.description)),
        }
        match set_up {
            // The client takes the answer as proof that the subscription outlives a crash.
            Ok(()) if self.durable_links.contains_key(&link) => {
                self.errand =
                    Some(Errand::Attach { link, answer: answer.into(), at: self.shared.store.written() });
            }
            Ok(()) => {
                self.engine.accept(link, answer);
                self.grant_control_credit(link);
            }
            Err(error) => {
                tracing::info!("amqp: refused a link of {}: {:?}", self.peer, error.description);
                self.temporaries.remove(&link);
                self.engine.refuse(link, request, error);
            }
        }
    }

    fn add_producer(&mut self, link: LinkId, target: Option<&mut Terminus>) -> Result<(), Error> {
        let target = target.ok_or_else(|| Error::new(condition::INVALID_FIELD, "a sender needs a target"))?;
        if target.coordinator {
            return self.add_coordinator(link, target);
        }
        let address = self.address(link, target)?;
        self.inlets.add(link, address).map_err(refused)
    }

    /// Returns the source as it is in force.
    fn add_consumer(&mut self, link: LinkId, request: &Attach) -> Result<Terminus, Error> {
        let Some(mut source) = request.source.clone() else {
            return self.recover_subscription(link, request);
        };
        let selector = filters::selector(&source.filters)?;
        let Some(mut address) = self.address(link, &mut source)? else {
            // Some clients cannot leave the source out, only its address.
            return self.recover_subscription(link, request).map_err(|_| {
                Error::new(condition::INVALID_FIELD, "a receiver needs a source address, or a dynamic source")
            });
        };
        let mut options = ConsumerOptions {
            selector,
            // A subscriber gets copies anyway.
            browse: source.distribution_mode.as_deref() == Some("copy"),
            client_id: Some(self.container_id.clone()),
            no_local: filters::has_no_local(&source.filters),
            subscription: self
                .subscription_of(request, &source)
                .filter(|_| address.kind != Some(Kind::Queue)),
            shared: source.has(SHARED),
            connection: Some(self.listed.id()),
            ..ConsumerOptions::default()
        };
        let consumer = match self.consumer(&address, &options) {
            // The name is a queue's, which is durable and shared without a subscription.
            Err(Refusal::NotPermitted(_)) if address.kind.is_none() && options.subscription.is_some() => {
                (address.kind, options.subscription) = (Some(Kind::Queue), None);
                self.consumer(&address, &options)
            }
            consumer => consumer,
        };
        self.outlets.add(link, consumer.map_err(refused)?, request);
        filters::keep_applied(&mut source.filters, options.no_local && !self.is_queue(&address));
        if let Some(name) = options.subscription.filter(|name| name.durable) {
            self.durable_links.insert(link, DurableLink { name, dormant: None });
        }
        Ok(source)
    }

    /// Makes the temporary destination for a dynamic terminus, and writes its address into the terminus.
    fn address(&mut self, link: LinkId, terminus: &mut Terminus) -> Result<Option<Address>, Error> {
        let kind = KINDS.into_iter().find(|(capability, _)| terminus.has(capability)).map(|(_, kind)| kind);
        if terminus.dynamic {
            let temporary =
                self.destinations.create_temporary(kind.unwrap_or(Kind::Queue)).map_err(refused)?;
            terminus.address = Some(temporary.address().without_kind());
            return Ok(Some(self.temporaries.entry(link).or_insert(temporary).address().clone()));
        }
        let address = terminus.address.as_deref().filter(|address| !address.is_empty());
        Ok(address
            .map(str::parse::<Address>)
            .transpose()
            .map_err(refused)?
            .map(|address| address.or_kind(kind)))
    }

    fn consumer(&self, address: &Address, options: &ConsumerOptions) -> Result<Box<dyn Consumer>, Refusal> {
        let is_here = address.router.as_ref().is_none_or(|router| router == self.shared.context.router());
        match self.temporaries.values().find(|own| is_here && own.address().name == address.name) {
            Some(own) => own.consumer(options),
            None => self.destinations.consumer(address, options),
        }
    }

    fn is_queue(&self, address: &Address) -> bool {
        let is_listed =
            || self.shared.queues.status().iter().any(|queue| queue.name.as_str() == address.name);
        address.kind.map_or_else(is_listed, |kind| kind == Kind::Queue)
    }
}
