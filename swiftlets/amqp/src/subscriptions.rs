//! Named subscriptions: how links name them, find them again and delete them.

use apus_amqp::{Attach, Error, LinkId, Terminus};
use apus_kernel::services::{ConsumerOptions, Interest, Refusal, SubscriptionName};
use apus_message::Address;

use crate::client::Client;
use crate::errors::refused;
use crate::filters;

pub const SHARED: &str = "shared";
const GLOBAL: &str = "global";
const DURABLE_WITH_UNSETTLED_STATE: u32 = 2;

/// A link to a durable subscription. Closing it deletes the subscription.
pub struct DurableLink {
    pub name: SubscriptionName,
    /// A link that has named no source may only be there to unsubscribe, so it becomes a consumer with
    /// its first credit. Until then this holds its attach, and what it was told.
    pub dormant: Option<Box<(Attach, Interest)>>,
}

impl Client {
    /// The subscription that a source asks for, if its address turns out to be a topic.
    pub fn subscription_of(&self, request: &Attach, source: &Terminus) -> Option<SubscriptionName> {
        let durable = source.durable > 0;
        (durable || source.has(SHARED)).then(|| self.subscription_name(request, source.has(GLOBAL), durable))
    }

    fn subscription_name(&self, request: &Attach, global: bool, durable: bool) -> SubscriptionName {
        // Link names are unique, so the links of one subscription differ in what follows a bar.
        let name = request.name.split_once('|').map_or(&*request.name, |(name, _)| name);
        SubscriptionName {
            client_id: (!global).then(|| self.container_id.clone()),
            name: name.into(),
            durable,
        }
    }

    /// Finds the durable subscription that a link is named after, and returns its source.
    pub fn recover_subscription(&mut self, link: LinkId, request: &Attach) -> Result<Terminus, Error> {
        let global = request.desired_capabilities.iter().any(|capability| capability == GLOBAL)
            || request.source.as_ref().is_some_and(|source| source.has(GLOBAL));
        let name = self.subscription_name(request, global, true);
        let interest = self.destinations.find_subscription(&name).ok_or_else(|| unknown(&name))?;
        let capabilities = [("topic", true), (SHARED, interest.shared), (GLOBAL, global)];
        let source = Terminus {
            durable: DURABLE_WITH_UNSETTLED_STATE,
            expiry_policy: Some("never".into()),
            distribution_mode: Some("copy".into()),
            filters: filters::of(&interest),
            capabilities: capabilities.iter().filter(|(_, has)| *has).map(|&(name, _)| name.into()).collect(),
            ..Terminus::at(interest.pattern.as_str())
        };
        self.durable_links
            .insert(link, DurableLink { name, dormant: Some((request.clone(), interest).into()) });
        Ok(source)
    }

    /// Makes a consumer of a dormant link that has been given credit.
    pub fn wake_subscription(&mut self, link: LinkId) -> Result<(), Error> {
        let Some(DurableLink { name, dormant }) = self.durable_links.get_mut(&link) else { return Ok(()) };
        let Some(dormant) = dormant.take_if(|_| self.engine.status(link).credit > 0) else { return Ok(()) };
        let (request, interest) = *dormant;
        // Subscribing would bring back what someone has deleted or replaced meanwhile.
        if self.destinations.find_subscription(name).as_ref() != Some(&interest) {
            return Err(unknown(name));
        }
        let options = ConsumerOptions {
            selector: interest.selector,
            browse: false,
            no_local: interest.no_local.is_some(),
            client_id: interest.no_local.or_else(|| Some(self.container_id.clone())),
            subscription: Some(name.clone()),
            shared: interest.shared,
            connection: Some(self.listed.id()),
            ..ConsumerOptions::default()
        };
        let consumer =
            self.destinations.consumer(&Address::topic(&interest.pattern), &options).map_err(refused)?;
        self.outlets.add(link, consumer, &request);
        Ok(())
    }
}

fn unknown(subscription: &SubscriptionName) -> Error {
    refused(Refusal::UnknownSubscription(subscription.name.clone()))
}
