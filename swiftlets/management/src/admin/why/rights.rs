//! Who has been refused at a destination, or would be.

use apus_kernel::services::{Access, Denial, Identity, Right};
use apus_message::{Address, Kind, TopicPattern};

use super::account::{Account, obstacle};
use super::words::{capital, count, span};

const MAX_DENIALS: usize = 5;

fn overlap(one: &Address, other: &Address) -> bool {
    let patterns = one.name.parse::<TopicPattern>().ok().zip(other.name.parse().ok());
    (one.kind, &one.router) == (other.kind, &other.router)
        && patterns.is_some_and(|(one, other)| one.overlaps(&other))
}

fn advice(identity: &Identity, right: Right, subject: &Address) -> String {
    let right = right.as_str();
    match identity {
        Identity::User(_) => format!(
            "If it should be allowed, add `{subject}` to `{right}` in one of the user's `auth.groups`, and reload."
        ),
        Identity::Router(router) => format!(
            "If it should be allowed, add `{subject}` to `{right}` in a group that `auth.routers` gives `{router}`, \
             and reload."
        ),
    }
}

impl Account<'_> {
    pub fn denials(&mut self, address: &Address) {
        let mut denials = self.call.service::<dyn Access>().denials();
        denials.retain(|denial| {
            // `origin_may_send` has more to say of that.
            let is_origin =
                matches!(&denial.identity, Identity::Router(it) if Some(it) == self.origin.as_ref());
            overlap(&denial.subject, address)
                && self.may_monitor(&denial.subject)
                && !(is_origin && denial.right == Right::Send)
        });
        for Denial { identity, right, subject, times, age } in denials.into_iter().take(MAX_DENIALS) {
            let often = if times == 1 { String::new() } else { format!("{}, last ", count(times, "time")) };
            let fate = match (&identity, right) {
                (Identity::Router(_), Right::Send) => " What it sends goes to `dlq` here.",
                _ => "",
            };
            let text = format!(
                "{} was refused {often}{} ago: it has no `{}` grant for `{subject}`.{fate}",
                capital(&identity.to_string()),
                span(age),
                right.as_str()
            );
            self.add(obstacle("not-permitted", text).advice(advice(&identity, right, &subject)));
        }
    }

    pub fn may_send(&self, sender: &Identity, address: &Address) -> bool {
        let sender = self.call.service::<dyn Access>().principal(sender.clone());
        match address.name.parse().ok().filter(|_| address.kind == Some(Kind::Topic)) {
            // Replies need no grant.
            _ if apus_message::QueueName::is_reserved(&address.name) => true,
            Some(topics) => sender.overlaps(Right::Send, &topics),
            None => sender.permits(Right::Send, address),
        }
    }

    pub fn origin_may_send(&mut self, address: &Address, is_global: bool) {
        let Some(origin) = self.origin.clone() else { return };
        let (sender, here) = (Identity::Router(origin.clone()), self.here.clone());
        if !is_global {
            let fate = if address.kind == Some(Kind::Topic) { "is discarded" } else { "goes to `dlq` here" };
            let text =
                format!("`{address}` is not `global` on `{here}`, so what `{origin}` sends to it {fate}.");
            self.add(obstacle("not-global", text).advice("Set `global: true` in its entry, and reload."));
        }
        if !self.may_send(&sender, address) {
            let text = format!(
                "Router `{origin}` has no `send` grant for `{address}` on `{here}`, so what it sends goes to `dlq` here."
            );
            self.add(obstacle("not-permitted", text).advice(advice(&sender, Right::Send, address)));
        }
    }
}
