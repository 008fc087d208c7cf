//! Why messages stay in a queue or a subscription of this router.

use std::collections::BTreeSet;
use std::time::Duration;

use apus_kernel::services::{ConsumerStatus, Holdups, QueueDepth};
use apus_message::QueueName;

use super::account::{Account, Draft, PATIENCE, obstacle};
use super::words::{self, agree, capital, count, listed, quoted, span};

/// A backlog that moves, and is older than this, is worth a word.
const FAR_BEHIND: Duration = Duration::from_secs(60);

pub(super) struct Backlog {
    /// Such as "queue `orders`".
    pub label: String,
    /// How `apus resume` and its kin name it, on whichever router they are typed.
    pub argument: String,
    pub depth: QueueDepth,
    pub holdups: Holdups,
    /// Empty for a subscription, whose label names its client.
    pub consumers: Vec<ConsumerStatus>,
}

impl Backlog {
    pub fn holds(&self) -> String {
        match (self.depth.messages, self.depth.oldest_age) {
            (0, _) => "is empty".into(),
            (1, Some(age)) => format!("has held 1 message for {}", span(age)),
            (many, Some(age)) => format!("holds {}, the oldest for {}", count(many, "message"), span(age)),
            (many, None) => format!("holds {}", count(many, "message")),
        }
    }

    pub fn whole(&self, finding: Draft) -> Draft {
        finding.holding(self.depth.messages, self.depth.oldest_age)
    }
}

fn describe(ConsumerStatus { options, in_flight, .. }: &ConsumerStatus) -> String {
    let who = match (&options.client_id, options.owner.identity()) {
        (Some(client), Some(owner)) => format!("client {} of {owner}", quoted(client)),
        (Some(client), None) => format!("client {}", quoted(client)),
        (None, Some(owner)) => owner.to_string(),
        (None, None) => "a client without an id".into(),
    };
    format!("{who} has {}", words::grouped(*in_flight))
}

impl Account<'_> {
    /// All that is wrong with it but for its limits, and for a want of consumers.
    pub fn obstacles(&self, backlog: &Backlog) -> Vec<Draft> {
        let mut obstacles = Vec::from_iter(self.unburied(backlog));
        if backlog.depth.paused {
            let text = format!(
                "{} is paused: it takes messages and delivers none. It {}.",
                capital(&backlog.label),
                backlog.holds()
            );
            let advice = format!("Resume it: `apus resume {}`.", backlog.argument);
            obstacles.push(backlog.whole(obstacle("paused", text).advice(advice)));
        } else if backlog.depth.consumers > 0 {
            obstacles.extend([self.passed_over(backlog), self.standstill(backlog)].into_iter().flatten());
            obstacles.extend(self.delays(backlog));
        }
        obstacles
    }

    /// `The last acknowledgement was 3s ago.`
    pub fn progress(&self, depth: &QueueDepth) -> String {
        match depth.last_acknowledged {
            Some(at) => format!("The last message was consumed {} ago.", span(self.since(at))),
            None => format!("Nothing has been consumed from it since `{}` started.", self.here),
        }
    }

    fn unburied(&self, Backlog { label, depth, holdups, .. }: &Backlog) -> Option<Draft> {
        let own = holdups.dead_letter_queue.as_ref().filter(|queue| queue.router.is_none());
        let name = own.map_or(QueueName::DEAD_LETTER, |queue| &queue.name);
        let full = self.queues.holdups(self.queues.find(name)?)?.limit;
        let doomed = Some(depth.doomed).filter(|doomed| *doomed > 0 && full.is_some())?;
        let text = format!(
            "{} in {label} {} failed or expired, and cannot leave: the dead-letter queue is full.",
            count(doomed, "message"),
            agree(doomed, "has", "have"),
        );
        let advice = "Make room there with `apus replay` or `apus purge`, or raise its limits.";
        Some(obstacle("dead-letter-queue-full", text).advice(advice).holding(doomed, None))
    }

    fn passed_over(&self, Backlog { label, argument, depth, holdups, consumers }: &Backlog) -> Option<Draft> {
        let messages = Some(holdups.passed_over).filter(|messages| *messages > 0)?;
        let oldest = depth.oldest_age.filter(|_| messages == depth.messages);
        let waiting = words::waiting(messages, "message", &format!("in {label}"), oldest);
        let selectors = consumers.iter().filter_map(|consumer| consumer.options.selector.as_ref());
        let selectors: BTreeSet<_> = selectors.map(|selector| selector.as_str()).collect();
        let them = agree(messages, "it", "them");
        let finding = if selectors.is_empty() {
            self.quiet(depth).filter(|quiet| *quiet >= PATIENCE)?;
            obstacle(
                "unreadable",
                format!("{waiting}. Consumers ask for {them}, and the journal gives nothing."),
            )
            .advice("The log names each damaged message with its file and offset; see `apus store verify`.")
        } else {
            let text = format!(
                "{waiting}, and no consumer's selector matches {them}. {} {}.",
                agree(selectors.len() as u64, "The only selector is", "The selectors are"),
                listed(selectors.iter().map(quoted))
            );
            obstacle("no-selector-match", text).advice(format!(
                "Compare the properties that `apus peek {argument}` shows: names are case-sensitive, and a \
                 string never equals a number. Correct a selector, or start a consumer without one."
            ))
        };
        Some(finding.holding(messages, oldest))
    }

    /// For how long it has had something to deliver, and no acknowledgement.
    fn quiet(&self, depth: &QueueDepth) -> Option<Duration> {
        let oldest = depth.oldest_age?;
        Some(depth.last_acknowledged.map_or(oldest, |at| oldest.min(self.since(at))))
    }

    fn standstill(&self, backlog: &Backlog) -> Option<Draft> {
        let Backlog { label, depth, holdups, consumers, .. } = backlog;
        let aside = holdups.passed_over + holdups.scheduled + holdups.backing_off + depth.doomed;
        let quiet = self.quiet(depth).filter(|_| depth.messages > aside)?;
        let (holds, its) = (format!("{} {}", capital(label), backlog.holds()), depth.consumers);
        let its_consumers = format!("Its {}", agree(its, "consumer", &count(its, "consumer")));
        let finding = if quiet < PATIENCE {
            depth.oldest_age.filter(|age| *age >= FAR_BEHIND && aside == 0)?;
            let text = format!("{holds}. {its_consumers} {} at work, but behind.", agree(its, "is", "are"));
            obstacle("slow-consumer", text).advice(
                "Add consumers, or make them faster. `apus show consumers` shows whether one keeps old messages.",
            )
        } else if depth.in_flight > 0 {
            let mut holders: Vec<_> = consumers.iter().filter(|consumer| consumer.in_flight > 0).collect();
            holders.sort_by_key(|consumer| std::cmp::Reverse(consumer.in_flight));
            let who = match holders.is_empty() {
                true => String::new(),
                false => format!(" ({})", listed(holders.into_iter().map(describe))),
            };
            let text = format!(
                "{holds}. {} {} been delivered and not settled{who}, and nothing has been acknowledged for {}.",
                count(depth.in_flight, "message"),
                agree(depth.in_flight, "has", "have"),
                span(quiet)
            );
            obstacle("unsettled", text).advice(
                "The application is stuck or slow, or does not acknowledge or commit. When its connection \
                 closes, the messages go to the next consumer; `apus show consumers` names the connection.",
            )
        } else if consumers.iter().all(|consumer| consumer.credit == 0) || quiet >= FAR_BEHIND {
            let text = format!("{holds}. {its_consumers} {} for none.", agree(its, "asks", "ask"));
            obstacle("no-credit", text).advice(
                "The application is not receiving. In JMS, check that it has called `Connection.start()`.",
            )
        } else {
            return None;
        };
        Some(backlog.whole(finding))
    }

    fn delays(&self, Backlog { label, holdups, .. }: &Backlog) -> Vec<Draft> {
        let Some(due) = holdups.next_due else { return Vec::new() };
        let next =
            format!("The next is due at {}, in {}.", words::time(due), span(words::between(self.now, due)));
        let mut delays = Vec::new();
        if let messages @ 1.. = holdups.scheduled {
            let text = format!(
                "{} in {label} {} sent with a delivery delay, and {} not due yet. {next}",
                count(messages, "message"),
                agree(messages, "was", "were"),
                agree(messages, "is", "are"),
            );
            let advice = "Nothing needs doing, unless the time is wrong: it goes by the producer's clock.";
            delays.push(obstacle("delayed", text).advice(advice).holding(messages, None));
        }
        if let messages @ 1.. = holdups.backing_off {
            let text = format!(
                "{} in {label} {} failed three times or more, and {} for another attempt. {next}",
                count(messages, "message"),
                agree(messages, "has", "have"),
                agree(messages, "waits", "wait"),
            );
            let advice = "The consumer rolls back or fails; see its log. At `max-deliveries` a message becomes \
                          a dead letter.";
            delays.push(obstacle("redelivering", text).advice(advice).holding(messages, None));
        }
        delays
    }
}
