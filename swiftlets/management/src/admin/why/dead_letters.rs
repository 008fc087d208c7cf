//! The dead letters that have come from a destination, as far as a short look finds them.

use std::collections::HashMap;
use std::time::Duration;

use apus_kernel::services::dead_letter::{DESTINATION, REASON, SUBSCRIBERS};
use apus_kernel::services::{Backlogs, Delivery, Principal, Selection, Source};
use apus_message::{Address, Kind, QueueName, Selector, TopicPattern, Value};
use tokio::time::timeout;

use super::account::{Account, note, obstacle};
use super::words::{agree, argument, clause, count, grouped};

const SEARCH_TIME: Duration = Duration::from_millis(500);
const MAX_LETTERS: u64 = 10_000;
const MAX_REASONS: usize = 3;

fn literal(text: &str) -> String {
    format!("'{}'", text.replace('\'', "''"))
}

impl Account<'_> {
    /// `own` is the destination's own dead-letter queue, for which `dlq` stands in.
    pub async fn dead_letters(&mut self, address: &Address, own: Option<Address>) {
        let own = own.filter(|queue| queue.router.as_ref().is_none_or(|router| *router == self.here));
        let own = own.map(|queue| queue.name).filter(|name| name != QueueName::DEAD_LETTER);
        for name in own.into_iter().chain([QueueName::DEAD_LETTER.into()]) {
            let Ok(queue) = name.parse() else { continue };
            let depth = self.queues.find(&name).and_then(|id| self.queues.depth(id));
            if self.may_monitor(&Address::queue(&queue, None)) && depth.is_some_and(|it| it.messages > 0) {
                self.search(address, queue).await;
            }
        }
    }

    /// A selector for the address's dead letters. For a pattern it may take other topics' too.
    fn selector(&self, address: &Address) -> String {
        let name = match (address.name.split_once(['*', '>']), address.kind, &address.router) {
            (Some((head, _)), ..) => format!("{DESTINATION} LIKE {}", literal(&format!("{head}%"))),
            (None, Some(Kind::Queue), None) => {
                let routed = format!("{}@{}", address.name, self.here);
                format!("{DESTINATION} IN ({}, {})", literal(&address.name), literal(&routed))
            }
            _ => format!("{DESTINATION} = {}", literal(&address.without_kind())),
        };
        // A queue and a topic may share a name, and only a publication says who has missed it.
        let subscribers = if address.kind == Some(Kind::Topic) { "IS NOT NULL" } else { "IS NULL" };
        format!("{name} AND {SUBSCRIBERS} {subscribers}")
    }

    async fn search(&mut self, address: &Address, queue: QueueName) {
        let selector = self.selector(address);
        let Ok(parsed) = Selector::parse(&selector) else { return };
        let pattern = address.name.parse::<TopicPattern>().ok().filter(TopicPattern::has_wildcard);
        let (mut reasons, mut seen) = (HashMap::<String, u64>::new(), 0);
        let mut visit = |Delivery { message, .. }| {
            let content = message.content().unwrap_or_default();
            let text = |name| content.property(name).and_then(Value::as_str).unwrap_or_default();
            let came_from = text(DESTINATION);
            if pattern.as_ref().is_none_or(|pattern| !came_from.contains('@') && pattern.covers(came_from)) {
                *reasons.entry(clause(text(REASON))).or_default() += 1;
            }
            seen += 1;
            seen < MAX_LETTERS
        };
        let selection = Selection {
            source: Source::Queue(queue.clone()),
            selector: parsed,
            numbers: Default::default(),
            limit: None,
        };
        // With the router's own rights, since nothing but counts and reasons is shown.
        let (backlogs, router) = (self.call.service::<dyn Backlogs>(), Principal::default());
        let is_whole = timeout(SEARCH_TIME, backlogs.browse(&router, &selection, &mut visit)).await.is_ok();
        let is_whole = is_whole && seen < MAX_LETTERS;

        let which = format!(
            "{} --selector {}",
            argument(format!("{queue}@{}", self.here)),
            shell_selector(&selector)
        );
        let mut reasons: Vec<_> = reasons.into_iter().map(|(reason, letters)| (letters, reason)).collect();
        reasons.sort_by(|one, other| other.cmp(one));
        let letters: u64 = reasons.iter().map(|(letters, _)| letters).sum();
        let why = match &reasons[..] {
            [] if is_whole => return,
            [] => {
                let text = format!(
                    "`{queue}` is too deep to be searched to its end for dead letters of `{address}`."
                );
                return self.add(note("not-shown", text));
            }
            [(_, only)] => format!("The reason: {only}."),
            many => {
                let told = many.iter().take(MAX_REASONS);
                let told: Vec<_> =
                    told.map(|(letters, reason)| format!("For {}: {reason}.", grouped(*letters))).collect();
                told.join(" ")
            }
        };
        let text = format!(
            "{}{} for `{address}` {} in `{queue}`. {why}",
            if is_whole { "" } else { "At least " },
            count(letters, "message"),
            agree(letters, "is", "are"),
        );
        let advice = format!(
            "Remove the cause, then send {} again: `apus replay {which}`.",
            agree(letters, "it", "them")
        );
        self.add(obstacle("dead-letters", text).advice(advice).holding(letters, None));
    }
}

/// In double quotes where a shell reads nothing into them, since it is full of single ones.
fn shell_selector(selector: &str) -> String {
    if selector.contains(['"', '$', '`', '\\', '!']) { argument(selector) } else { format!("\"{selector}\"") }
}
