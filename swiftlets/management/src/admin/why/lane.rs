//! What this router holds for another, and why that stays although there is a path.

use std::time::Duration;

use apus_message::{Address, Kind, RouterName, Timestamp};

use super::account::{Account, Draft, PATIENCE, note, obstacle};
use super::words::{self, agree, clause, grouped, span};

/// The lanes of both delivery modes together, or what is parked of other routers' lanes.
#[derive(Default)]
pub(super) struct Load {
    pub messages: u64,
    oldest: Option<Duration>,
    last_acknowledged: Option<Timestamp>,
    /// The hub that has parked some, and how many.
    pub parked: Option<(RouterName, u64)>,
    /// In the words of the target, or of a hub.
    pub held_back: Option<String>,
    limit: Option<String>,
    /// What waits, as the start of a sentence.
    pub waiting: String,
}

impl Load {
    pub fn of(&self, finding: Draft) -> Draft {
        finding.holding(self.messages, self.oldest)
    }

    /// With a blank before it, or empty.
    pub fn parking(&self) -> String {
        let Some((hub, parked)) = &self.parked else { return String::new() };
        let share = match *parked >= self.messages {
            true => agree(*parked, "it", "them all").into(),
            false => format!("{} of them", grouped(*parked)),
        };
        format!(" Router `{hub}` has parked {share}.")
    }
}

/// The lane's queue, and what it carries.
fn lane_of(address: &Address) -> (Option<&str>, &'static str) {
    match address.kind {
        Some(Kind::Topic) => (None, "publication"),
        _ => (Some(address.name.as_str()), "message"),
    }
}

fn describe(load: Load, address: &Address, place: &str) -> Load {
    let (queue, noun) = lane_of(address);
    let waiting = match (load.messages, queue) {
        (0, _) => format!("Nothing waits {place}"),
        (many, Some(_)) => words::waiting(many, noun, place, load.oldest),
        (many, None) => format!("Of all topics, {}", words::waiting(many, noun, place, load.oldest)),
    };
    Load { waiting, ..load }
}

impl Account<'_> {
    pub fn own_load(&self, address: &Address, target: &RouterName) -> Load {
        let mut load = Load::default();
        let is_for_it = |to: &RouterName, queue: Option<&str>| to == target && queue == lane_of(address).0;
        for lane in self.lanes().iter().filter(|lane| is_for_it(&lane.target, lane.queue.as_deref())) {
            load.messages += lane.messages;
            load.oldest = load.oldest.max(lane.oldest_age);
            load.last_acknowledged = load.last_acknowledged.max(lane.last_acknowledged);
            load.parked = load.parked.or(lane.parked_at.clone().zip(Some(lane.parked).filter(|it| *it > 0)));
            load.held_back = load.held_back.or(lane.held_back.clone().filter(|_| lane.messages > 0));
            load.limit = load.limit.or(lane.limit.clone());
        }
        describe(load, address, &format!("on `{}` to go to `{target}`", self.here))
    }

    /// Of one origin, or of all.
    pub fn parked_load(&self, address: &Address, origin: Option<&RouterName>, target: &RouterName) -> Load {
        let mut load = Load::default();
        for lane in
            self.routes.parked().into_iter().filter(|lane| lane.messages > 0 && lane.target == *target)
        {
            if lane.queue.as_deref() == lane_of(address).0
                && origin.is_none_or(|origin| lane.origin == *origin)
            {
                load.messages += lane.messages;
                load.held_back = Some(lane.waiting_for);
            }
        }
        describe(load, address, &format!("parked on `{}` to go to `{target}`", self.here))
    }

    pub fn outbox_limit(&mut self, load: &Load, target: &RouterName) {
        let Some(limit) = &load.limit else { return };
        let text = format!(
            "The outbox for `{target}` is full: {limit}. Senders wait, and transactions are refused."
        );
        let advice =
            format!("Clear the way, raise the limit, or make room with `apus outbox redirect {target}`.");
        self.add(load.of(obstacle("outbox-full", text).advice(advice)));
    }

    pub fn on_a_path(&self, load: &Load, target: &RouterName, path: &[RouterName]) -> Draft {
        let waiting = &load.waiting;
        let last = match load.last_acknowledged {
            Some(at) => format!(" The last acknowledgement came {} ago.", span(self.since(at))),
            None => String::new(),
        };
        let quiet = load.oldest.map(|age| load.last_acknowledged.map_or(age, |at| age.min(self.since(at))));
        let finding = if let Some(said) = &load.held_back {
            // The link protocol gives the cause in words only.
            let (cause, gist, advice) = match said {
                _ if said.contains("disk is full") => {
                    ("target-disk-full", "its disk is full", "Free some disk space")
                }
                _ if said.contains("is full") => {
                    ("target-full", "a queue is full", "Consume or raise the limit")
                }
                _ => ("held-back", "it cannot take them yet", "Look for the cause"),
            };
            // Its own advice follows a semicolon, and it may name a queue that is not the caller's to see.
            let said = if self.sees_router { said.split("; ").next().unwrap_or(gist) } else { gist };
            let text =
                format!("{waiting}. The path is up, but `{target}` takes no more: {}.{last}", clause(said));
            obstacle(cause, text)
                .advice(format!("{advice} on `{target}`. They then follow by themselves, in order."))
        } else if let Some(quiet) = quiet.filter(|quiet| *quiet >= 2 * PATIENCE) {
            let text = format!(
                "{waiting}. There is a path, but `{target}` has acknowledged nothing for {}.",
                span(quiet)
            );
            obstacle("no-receipt", text).advice(format!(
                "A link may be slow, or dead and not timed out yet, or a large message is under way. \
                 `apus ping {target}` shows each hop."
            ))
        } else {
            let through = path.split_last().map_or(&[][..], |(_, through)| through);
            let way = match through {
                [_, ..] if self.sees_router => {
                    format!("The path through {}", words::listed(through.iter().map(words::quoted)))
                }
                _ => "The path".into(),
            };
            note("ok", format!("{waiting}. {way} is up.{last}"))
        };
        load.of(finding)
    }
}
