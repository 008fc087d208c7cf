//! The bridges that start or end at a destination of this router.

use apus_kernel::services::{BridgeReports, BridgeState, BridgeStatus, BridgeTarget, Destination};
use apus_message::{Address, TopicPattern};

use super::account::{Account, Draft, PATIENCE, note, obstacle};
use super::words::{self, clause, quoted, span};

const MAX_BRIDGES: usize = 20;

fn concerns(bridge: &BridgeStatus, address: &Address) -> bool {
    let Some(Ok(local)) = bridge.local.as_deref().map(str::parse::<Address>) else {
        // A removed bridge has left only its name.
        return bridge.name == address.name;
    };
    let patterns = local.name.parse::<TopicPattern>().ok().zip(address.name.parse().ok());
    local.kind == address.kind && patterns.is_some_and(|(local, name)| local.overlaps(&name))
}

impl Account<'_> {
    fn copies(&self, destination: &Destination) -> Vec<BridgeTarget> {
        if self.is_copy { Vec::new() } else { self.call.service::<dyn BridgeReports>().copies(destination) }
    }

    pub fn is_bridged(&self, destination: &Destination) -> bool {
        !self.copies(destination).is_empty()
    }

    /// Says whether a foreign bridge takes the messages, so that they need no consumer here.
    pub fn bridges(&mut self, destination: &Destination) -> bool {
        let (address, copies) = (destination.address(), self.copies(destination));
        let shown: Vec<_> =
            copies.iter().filter(|copy| self.may_monitor(&copy.to)).take(MAX_BRIDGES).collect();
        for BridgeTarget { to, selector, is_default } in &shown {
            let which = match selector {
                Some(selector) => format!("the messages that match {}", quoted(selector.as_str())),
                None if *is_default => "the messages that its other targets do not take".into(),
                None => "each message".into(),
            };
            self.add(note("bridged", format!("A bridge copies {which} to `{to}`.")));
            self.go_on(to, true);
        }
        if shown.len() < copies.len() {
            self.add(note("not-shown", "Some targets of its bridges are left out."));
        }
        let mut bridges = self.call.service::<dyn BridgeReports>().status();
        bridges.retain(|bridge| concerns(bridge, &address) && (bridge.mode != "local" || !copies.is_empty()));
        for bridge in bridges.iter().take(MAX_BRIDGES) {
            if let Some(finding) = self.bridge(bridge) {
                self.add(finding);
            }
        }
        let takes =
            |bridge: &BridgeStatus| bridge.local.is_some() && matches!(bridge.mode, "stand-in" | "out");
        bridges.iter().any(takes)
    }

    fn bridge(&self, bridge: &BridgeStatus) -> Option<Draft> {
        let is_running = bridge.state == BridgeState::Running;
        if bridge.mode == "local" && is_running {
            return None;
        }
        if !self.sees_router {
            let finding = match is_running {
                true => note("bridged", "A bridge joins it to another broker."),
                false => obstacle("bridge-degraded", "One of its bridges does not work."),
            };
            return Some(finding.advice("The details take `monitor` on `>`."));
        }
        let (name, other) = (&bridge.name, quoted(bridge.other.as_deref().unwrap_or("another broker")));
        let it = match bridge.mode {
            "in" => format!("Bridge `{name}` from {other}"),
            _ if bridge.state == BridgeState::Removed => format!("Bridge `{name}`"),
            _ => format!("Bridge `{name}` to {other}"),
        };
        let waiting = match bridge.waiting.filter(|waiting| *waiting > 0) {
            Some(many) => {
                format!(" {}.", words::waiting(many, "message", "in its outbox", bridge.oldest_age))
            }
            None => String::new(),
        };
        let passed = match bridge.last_acknowledged {
            Some(at) => format!("The last message passed it {} ago.", span(self.since(at))),
            None => format!("No message has passed it since `{}` started.", self.here),
        };
        let is_quiet = bridge.last_acknowledged.is_none_or(|at| self.since(at) >= PATIENCE);
        let cause = clause(bridge.cause.as_deref().unwrap_or("it is still connecting"));
        let finding = match bridge.state {
            _ if bridge.mode == "local" => obstacle("bridge-degraded", format!("{it} does not work: {cause}."))
                .advice("Sends that it would copy there are refused until the target exists."),
            BridgeState::Running if is_quiet && bridge.oldest_age.is_some_and(|age| age >= PATIENCE) => {
                obstacle("bridge-stalled", format!("{it} is connected, but nothing passes.{waiting} {passed}")).advice(
                    "Check whether the other broker holds senders back. Delayed messages also wait until they are due.",
                )
            }
            BridgeState::Running => note("ok", format!("{it} is running.{waiting} {passed}")),
            BridgeState::Removed | BridgeState::Unsubscribing => {
                obstacle("bridge-removed", format!("{it} has been deleted.{waiting}"))
                    .advice("A bridge of the same name sends what it has left behind.")
            }
            BridgeState::Connecting | BridgeState::Degraded => {
                obstacle("bridge-degraded", format!("{it} does not work: {cause}.{waiting} {passed}")).advice(
                    "Check the other broker, and the bridge's `url`, login and `destination`. It keeps trying, and \
                     sends what waits once it gets through.",
                )
            }
        };
        Some(finding.holding(bridge.waiting.unwrap_or(0), bridge.oldest_age))
    }
}
