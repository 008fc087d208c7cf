//! A queue of this router, or a name that should be one.

use apus_kernel::facts::QueueDeclared;
use apus_kernel::services::{Destination, Refusal, Topics};
use apus_message::{Address, Kind, QueueName, RouterName, TopicPattern};

use super::account::{Account, note, obstacle};
use super::backlog::Backlog;
use super::words::{self, argument, count, sentence};

impl Account<'_> {
    /// Returns its own dead-letter queue, if it has one.
    pub fn queue(&mut self, destination: &Destination, name: &QueueName, is_start: bool) -> Option<Address> {
        let (address, here) = (destination.address(), self.here.clone());
        let declared = self.call.context.bus().get::<QueueDeclared>(name.as_str());
        let is_global = declared.as_ref().is_none_or(|queue| queue.global);
        self.origin_may_send(&address, is_global);
        if is_start && is_global {
            self.look_for_senders(&Address::queue(name, Some(&here)));
        }
        let bridge_consumes = self.bridges(destination);
        let backlog = self.backlog_of(destination, name);
        let own_dead_letters = backlog.as_ref().and_then(|backlog| backlog.holdups.dead_letter_queue.clone());
        match (declared.and_then(|queue| queue.moved_to), backlog) {
            (Some(home), backlog) => self.relocated(name, &home, backlog),
            (None, Some(backlog)) => self.judge(name, &backlog, bridge_consumes),
            (None, None) => self.unused(name),
        }
        own_dead_letters
    }

    fn backlog_of(&self, destination: &Destination, name: &QueueName) -> Option<Backlog> {
        let (id, mut consumers) = (self.queues.find(name.as_str())?, self.queues.consumers());
        consumers.retain(|consumer| consumer.destination == *destination && !consumer.options.browse);
        let (depth, holdups) = (self.queues.depth(id)?, self.queues.holdups(id)?);
        let argument = argument(format!("{name}@{}", self.here));
        Some(Backlog { label: format!("queue `{name}`"), argument, depth, holdups, consumers })
    }

    fn judge(&mut self, name: &QueueName, backlog: &Backlog, bridge_consumes: bool) {
        let Backlog { label, depth, holdups, .. } = backlog;
        let (queue, holds, mut findings) = (words::capital(label), backlog.holds(), Vec::new());
        if let Some(limit) = &holdups.limit {
            let text = format!(
                "{queue} is full: {limit}. Senders wait, other routers keep what they have for it, and \
                 transactions are refused."
            );
            let advice = "Consume from it, or raise the limit in its entry under `queues`. What waits then \
                          follows by itself.";
            findings.push(backlog.whole(obstacle("target-full", text).advice(advice)));
        }
        findings.extend(self.obstacles(backlog));
        if depth.consumers == 0 && name.as_str() == QueueName::DEAD_LETTER {
            let text = format!("{queue} keeps dead letters until they are replayed or purged. It {holds}.");
            let dlq = &backlog.argument;
            let advice =
                format!("`apus peek {dlq}` gives the reasons, and `apus replay {dlq}` sends them again.");
            findings.push(backlog.whole(match depth.messages {
                0 => note("ok", text),
                _ => obstacle("dead-letters", text).advice(advice),
            }));
        } else if depth.consumers == 0 && !bridge_consumes {
            let traffic = match (depth.messages, depth.enqueued) {
                (0, 0) => format!("Nothing has been sent to it since `{}` started.", self.here),
                _ => self.progress(depth),
            };
            let advice = format!(
                "Start its consumer, or check that it uses this very name on router `{}`.",
                self.here
            );
            let finding = obstacle("no-consumer", format!("{queue} has no consumer. It {holds}. {traffic}"));
            findings.push(backlog.whole(finding.advice(advice)));
        }
        if findings.is_empty() && depth.consumers > 0 {
            let unsettled = match depth.in_flight {
                0 => String::new(),
                many => format!(", with {} delivered and not settled yet", words::grouped(many)),
            };
            let (consumers, progress) = (count(depth.consumers, "consumer"), self.progress(depth));
            let text = format!("{queue} has {consumers} and {holds}{unsettled}. {progress}");
            findings.push(backlog.whole(note("ok", text)));
        }
        findings.into_iter().for_each(|finding| self.add(finding));
    }

    fn relocated(&mut self, name: &QueueName, home: &RouterName, backlog: Option<Backlog>) {
        let moved = format!("Queue `{name}` has been relocated to router `{home}`, and messages follow it.");
        self.add(match backlog.filter(|backlog| backlog.depth.messages > 0) {
            Some(left) => left.whole(note("relocated", format!("{moved} It still {} here.", left.holds()))),
            None => note("relocated", moved),
        });
        self.go_on(&Address::queue(name, Some(home)), self.is_copy);
    }

    /// For a queue that would be made on first use.
    fn unused(&mut self, name: &QueueName) {
        let text = format!(
            "Router `{}` has no queue `{name}` yet. It makes one on first use, so no message and no consumer \
             has come for it.",
            self.here
        );
        let topic = name.as_str().parse::<TopicPattern>().ok().filter(|topic| self.is_wanted(topic));
        let advice = match topic {
            Some(topic) => {
                format!("For the topic of that name, ask `apus why {}`.", argument(Address::topic(&topic)))
            }
            None => format!(
                "{}Check the name and the router that the producer uses.",
                self.similar(name.as_str())
            ),
        };
        self.add(obstacle("no-such-queue", text).advice(advice));
    }

    fn is_wanted(&self, topic: &TopicPattern) -> bool {
        let subscriptions = self.call.service::<dyn Topics>().subscriptions();
        let patterns = subscriptions.into_iter().map(|subscription| subscription.interest.pattern);
        let mut patterns =
            patterns.chain(self.routes.interest().into_iter().map(|interest| interest.pattern));
        self.sees_router && patterns.any(|pattern| pattern.overlaps(topic))
    }

    fn similar(&self, name: &str) -> String {
        let queues = self.queues.status().into_iter().map(|queue| Address::queue(&queue.name, None));
        let topics = self.call.service::<dyn Topics>().declared();
        let visible = queues.chain(topics.iter().map(Address::topic)).filter(|it| self.may_monitor(it));
        words::suggestion(name, visible.map(|address| address.name).filter(|other| other != name))
    }

    pub fn unresolved(&mut self, given: &Address, refusal: &Refusal) {
        let fate = match self.origin {
            Some(_) => "What other routers send to it goes to `dlq` here.",
            None => "Sends to it are refused.",
        };
        let Refusal::UnknownDestination { router, kind, name } = refusal else {
            return self.add(obstacle("refused", format!("{} {fate}", sentence(&refusal.to_string()))));
        };
        let missing = Address { name: name.clone(), router: None, ..given.clone() };
        if !self.may_monitor(&missing.or_kind(Some(Kind::Queue))) {
            return self.add(obstacle("no-such-queue", format!("`{}` leads nowhere. {fate}", given.name)));
        }
        if *name != given.name {
            self.add(note("alias", format!("`{}` is an alias for `{name}`.", given.name)));
        }
        let what = if *kind == "topic" { "topic" } else { "queue" };
        let advice = if QueueName::is_reserved(name) {
            "Only the router gives such names. A temporary destination ends with its connection.".to_string()
        } else {
            format!(
                "{}If the name is right, make it: `apus create {what} {} {}`.",
                self.similar(name),
                argument(name),
                self.router_option()
            )
        };
        let text = format!("Router `{router}` has no {kind} `{name}`. {fate}");
        self.add(obstacle(&format!("no-such-{what}"), text).advice(advice));
    }
}
