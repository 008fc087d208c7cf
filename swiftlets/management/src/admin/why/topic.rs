//! A topic: the subscriptions here, and the other routers that want it.

use std::collections::BTreeMap;

use apus_kernel::services::{
    Access, Destination, Identity, InterestStatus, LOOKUP_TOPIC, Right, SlowSubscriber, SubscriptionStatus,
    Topics,
};
use apus_message::{Address, RouterName, TopicPattern};

use super::account::{Account, Draft, note, obstacle};
use super::backlog::Backlog;
use super::words::{agree, argument, capital, count, listed, quoted, span};

/// Of one router's findings about subscriptions, and of the registered ones that are followed.
const MAX_SUBSCRIPTIONS: usize = 20;

fn label(SubscriptionStatus { name, client_id, interest, .. }: &SubscriptionStatus) -> String {
    let what = match name {
        Some(name) if name.durable => format!("durable subscription {}", quoted(&name.name)),
        Some(name) => format!("subscription {}", quoted(&name.name)),
        None => "the subscription".into(),
    };
    let client = client_id.as_ref().map(|id| format!(" of client {}", quoted(id))).unwrap_or_default();
    format!("{what}{client} to `{}`", interest.pattern)
}

impl Account<'_> {
    pub fn topic(&mut self, destination: &Destination, topic: &TopicPattern, global: bool, is_start: bool) {
        let address = destination.address();
        self.origin_may_send(&address, global);
        if is_start && global {
            self.look_for_senders(&address);
        }
        let is_taken = [
            // Every router answers lookups there, without a subscription.
            topic.as_str() == LOOKUP_TOPIC,
            self.bridges(destination) || self.is_bridged(destination),
            self.subscriptions(topic),
            self.registered(topic),
            // What has come from another router is never published onward.
            global && self.origin.is_none() && self.interested_routers(topic),
        ];
        if !is_taken.contains(&true) {
            self.no_subscriber(topic, global);
        }
    }

    fn no_subscriber(&mut self, topic: &TopicPattern, global: bool) {
        let here = &self.here;
        let scope = match (&self.origin, global) {
            (Some(_), _) => format!("on `{here}`"),
            (None, true) => format!("on `{here}`, nor on any router that it can hear from"),
            (None, false) => {
                format!("on `{here}`, and the topic is not `global`, so it reaches no other router")
            }
        };
        let text = format!(
            "Nobody subscribes to `{topic}` {scope}. What is published is discarded, and counted as `no-subscriber`."
        );
        let advice = "Start the subscriber before the publisher, and check its topic and wildcards. A durable \
                      subscription also gets what is published while it is away.";
        self.add(obstacle("no-subscriber", text).advice(advice));
    }

    /// Each of these three says whether there are any.
    fn subscriptions(&mut self, topic: &TopicPattern) -> bool {
        let mut all = self.call.service::<dyn Topics>().subscriptions();
        all.retain(|subscription| subscription.interest.pattern.overlaps(topic));
        all.sort_by_key(|subscription| {
            std::cmp::Reverse((subscription.depth.slow, subscription.depth.messages))
        });
        let (shown, hidden): (Vec<_>, Vec<_>) =
            all.iter().partition(|it| self.may_monitor(&Address::topic(&it.interest.pattern)));
        let (mut obstacles, mut sound) = (Vec::new(), Vec::new());
        for subscription in shown {
            match self.subscription(subscription) {
                none if none.is_empty() => sound.push(subscription),
                found => obstacles.extend(found),
            }
        }
        let more = obstacles.len().saturating_sub(MAX_SUBSCRIPTIONS) as u64;
        obstacles.into_iter().take(MAX_SUBSCRIPTIONS).for_each(|obstacle| self.add(obstacle));
        if more > 0 {
            let text =
                format!("Subscriptions with smaller backlogs account for {}.", count(more, "more finding"));
            self.add(note("not-shown", text).advice("`apus show subscriptions` lists them all."));
        }
        self.keeping_up(&sound);
        if !hidden.is_empty() {
            self.add(note("not-shown", "Subscriptions to wider patterns than you may monitor are left out."));
        }
        !all.is_empty()
    }

    fn keeping_up(&mut self, sound: &[&SubscriptionStatus]) {
        let describe = |subscription: &&SubscriptionStatus| match &subscription.interest.selector {
            Some(selector) => {
                format!("{} (only what matches {})", label(subscription), quoted(selector.as_str()))
            }
            None => label(subscription),
        };
        let text = match sound {
            [] => return,
            [only] => format!("{} keeps up. {}", capital(&describe(only)), self.progress(&only.depth)),
            many => format!(
                "{} keep up: {}.",
                count(many.len() as u64, "subscription"),
                listed(many.iter().map(describe))
            ),
        };
        let (messages, oldest) =
            (sound.iter().map(|it| it.depth.messages), sound.iter().map(|it| it.depth.oldest_age));
        self.add(note("ok", text).holding(messages.sum(), oldest.max().flatten()));
    }

    fn subscription(&self, subscription: &SubscriptionStatus) -> Vec<Draft> {
        let name = argument(subscription.name.as_ref().map_or("", |name| &name.name));
        let client = argument(subscription.client_id.as_deref().unwrap_or_default());
        let backlog = Backlog {
            label: label(subscription),
            argument: format!("--subscription {name} --client-id {client} {}", self.router_option()),
            depth: subscription.depth,
            holdups: self.queues.holdups(subscription.id).unwrap_or_default(),
            consumers: Vec::new(),
        };
        let (it, holds, mut findings) = (capital(&backlog.label), backlog.holds(), Vec::new());
        if backlog.depth.slow {
            let is_durable = subscription.name.as_ref().is_some_and(|name| name.durable);
            let consequence = match backlog.holdups.slow_subscriber {
                Some(SlowSubscriber::Block) => "At its limits, publishers on this router wait for it",
                _ if is_durable => {
                    "At its limits, each new message pushes its oldest out, to `dlq` if it is persistent"
                }
                _ => "At its limits, each new message pushes its oldest out, which is lost",
            };
            let text = format!("{it} does not keep up, and {holds}. {consequence}.");
            let advice = "Make the subscriber faster, or raise the limits in the topic's entry under `topics`, \
                          where `slow-subscriber` says what happens at them.";
            findings.push(backlog.whole(obstacle("slow-subscriber", text).advice(advice)));
        }
        findings.extend(self.obstacles(&backlog));
        if let Some(unattended) = subscription.unattended {
            let text = format!("{it} has had no consumer for {}, and {holds}.", span(unattended));
            let advice = format!(
                "Reconnect its client to `{}`. If the client now subscribes on another router, hand the messages \
                 over: `apus move {} --to-router OTHER`. If it is gone for good, delete the \
                 subscription there: `apus subscription unsubscribe --name {name} --client-id {client}`.",
                self.here, backlog.argument
            );
            findings.push(backlog.whole(obstacle("unattended-subscription", text).advice(advice)));
        }
        findings
    }

    fn registered(&mut self, topic: &TopicPattern) -> bool {
        let queues = self.call.service::<dyn Topics>().registered_queues(topic);
        for queue in queues.iter().take(MAX_SUBSCRIPTIONS) {
            if self.may_monitor(queue) {
                self.add(note(
                    "registered",
                    format!("A registered subscription puts a copy into `{queue}`."),
                ));
                self.go_on(queue, true);
            }
        }
        if queues.len() > MAX_SUBSCRIPTIONS || !queues.iter().all(|queue| self.may_monitor(queue)) {
            self.add(note("not-shown", "Some registered subscriptions are left out."));
        }
        !queues.is_empty()
    }

    fn interested_routers(&mut self, topic: &TopicPattern) -> bool {
        let mut routers: BTreeMap<RouterName, Vec<InterestStatus>> = BTreeMap::new();
        for interest in self.routes.interest().into_iter().filter(|it| it.pattern.overlaps(topic)) {
            routers.entry(interest.router.clone()).or_default().push(interest);
        }
        if !self.sees_router {
            if !routers.is_empty() {
                self.add(note(
                    "not-shown",
                    "Other routers want it too. To see those takes `monitor` on `>`.",
                ));
            }
            return !routers.is_empty();
        }
        let (address, access) = (Address::topic(topic), self.call.service::<dyn Access>());
        let (granted, denied): (Vec<_>, Vec<_>) = routers.keys().partition(|router| {
            access.principal(Identity::Router((*router).clone())).overlaps(Right::Receive, topic)
        });
        if !denied.is_empty() {
            let (many, names) = (denied.len() as u64, listed(denied.iter().map(quoted)));
            let text = format!(
                "{} {names} {} subscribers, but no `receive` grant for `{address}` here, so nothing is sent there.",
                agree(many, "Router", "Routers"),
                agree(many, "has", "have"),
            );
            let advice = "If that is not meant, add the topic to `receive` in a group of the router's entry under \
                          `auth.routers`.";
            self.add(obstacle("not-permitted", text).advice(advice));
        }
        if !granted.is_empty() {
            let describe = |router: &&RouterName| {
                let demands = routers[*router].iter().flat_map(|interest| &interest.link_selectors);
                match demands.map(|(_, selector)| quoted(selector)).next() {
                    Some(selector) => format!("`{router}` (a link passes only what matches {selector})"),
                    None => quoted(router),
                }
            };
            let to = agree(granted.len() as u64, "router", "routers");
            self.add(note(
                "routed",
                format!("Publications go on to {to} {}.", listed(granted.iter().map(describe))),
            ));
        }
        granted.into_iter().for_each(|router| self.send_on(&address, router));
        !routers.is_empty()
    }
}
