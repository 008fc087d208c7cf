//! The way from one router to another: who is asked about it, and where it is broken.

use apus_kernel::services::{Barrier, BarrierKey, Identity, Trail};
use apus_message::{Address, Kind, RouterName};
use apus_proto::admin::leg::Role;

use super::account::{Account, Draft, note, obstacle};
use super::lane::Load;
use super::outage::{first_contact, link_story};
use super::words::{self, agree, clause, listed, quoted};

/// Of the absent routers that might have messages for a destination, so many are told in full.
const MAX_ABSENT_SENDERS: usize = 3;

/// The messages in question, on their way from `origin` to `target`.
#[derive(Clone, Copy)]
struct Way<'a> {
    address: &'a Address,
    origin: &'a RouterName,
    target: &'a RouterName,
}

impl Account<'_> {
    fn ask_about(&mut self, router: &RouterName, role: Role, way: Way<'_>) {
        self.ask(router, role, way.address, [way.origin, way.target]);
    }

    fn reaches(&self, router: &RouterName) -> bool {
        !self.routes.trail(router).path.is_empty()
    }

    /// For messages that start here.
    pub fn send_on(&mut self, address: &Address, target: &RouterName) {
        let (load, trail, here) =
            (self.own_load(address, target), self.routes.trail(target), self.here.clone());
        let way = Way { address, origin: &here, target };
        self.outbox_limit(&load, target);
        if !trail.path.is_empty() {
            if load.messages > 0 || address.kind != Some(Kind::Topic) {
                self.add(self.on_a_path(&load, target, &trail.path));
            }
            if let Some((hub, _)) = load.parked.as_ref().filter(|_| self.sees_router) {
                self.ask_about(hub, Role::Hub, way);
            }
            return self.ask_about(target, Role::Destination, way);
        }
        if !self.sees_router {
            let text = format!("{}. There is no path to `{target}`.", load.waiting);
            return self.add(load.of(obstacle("no-path", text).advice("The details take `monitor` on `>`.")));
        }
        self.broken(way, &load, &trail);
        if trail.last_path.is_empty() && trail.barrier.is_none() {
            // Any of them may have lost it, or keep its route back.
            for router in self.routes.routers().into_iter().filter(|router| !router.path.is_empty()) {
                if trail.via.as_ref() != Some(&router.name) {
                    self.ask_about(&router.name, Role::Search, way);
                }
            }
        }
    }

    /// For messages that other routers send.
    pub fn on_the_way(&mut self, role: Role, address: &Address, target: &RouterName) {
        let (trail, origin) = (self.routes.trail(target), self.origin.clone().unwrap_or(self.here.clone()));
        let way = Way { address, origin: &origin, target };
        let parked = self.parked_load(address, Some(&origin).filter(|_| role != Role::Sender), target);
        if trail.path.is_empty() {
            let has_lost_it = !trail.last_path.is_empty() || trail.barrier.is_some();
            if role == Role::Hub || parked.messages > 0 || (role == Role::Search && has_lost_it) {
                self.broken(way, &parked, &trail);
            }
            return;
        }
        if let Some(cause) = &parked.held_back {
            let text =
                format!("{}. The path is up, and the lane waits for: {}.", parked.waiting, clause(cause));
            self.add(parked.of(note("parked", text)));
        }
        if role == Role::Sender {
            let own = self.own_load(address, target);
            if own.messages > 0 {
                self.outbox_limit(&own, target);
                self.add(self.on_a_path(&own, target, &trail.path));
            }
        } else if let Some(barrier) = self.routes.withholds(target, &origin) {
            self.add(self.filtered(target, &barrier, "", true));
        } else if role == Role::Hub {
            // The route gets this far, so it ends nearer to the origin.
            for router in self.routes.trail(&origin).path.iter().filter(|router| **router != origin) {
                self.ask_about(router, Role::Search, way);
            }
        }
    }

    fn broken(&mut self, way: Way<'_>, load: &Load, trail: &Trail) {
        let (here, target) = (self.here.clone(), way.target);
        let refusal = load.held_back.as_ref().filter(|_| *way.origin == here);
        let refusal =
            refusal.map(|cause| format!(" More can go only with {}.", clause(cause))).unwrap_or_default();
        let waiting = match load.messages {
            0 => String::new(),
            _ => format!("{}.{}{refusal} ", load.waiting, load.parking()),
        };
        let frontier = trail.last_path.iter().rposition(|router| self.reaches(router));
        let finding = match (&trail.barrier, frontier, trail.last_path.first()) {
            (Some(barrier), ..) => self.filtered(target, barrier, &waiting, false),
            (None, Some(last), _) => {
                let hub = &trail.last_path[last];
                if hub != way.origin {
                    self.ask_about(hub, Role::Hub, way);
                }
                // When a router dies, each neighbour's last path may briefly have led through another.
                if trail.outage.end.is_some() {
                    self.link_down(target, target, &waiting)
                } else {
                    let text = format!(
                        "{waiting}There is no path to `{target}`: the way is open as far as `{hub}`, and down beyond it."
                    );
                    obstacle("no-path", text)
                }
            }
            (None, None, Some(next)) => self.link_down(next, target, &waiting),
            (None, None, None) => self.never_seen(way, trail, &waiting),
        };
        self.add(load.of(finding));
        match &trail.via {
            Some(via) if self.reaches(via) => self.ask_about(via, Role::Hub, way),
            Some(via) if !trail.last_path.contains(via) => {
                let story = link_story(&self.call.context, via);
                let text =
                    format!("Its static route leads through `{via}`, which is away too. {}", story.text);
                self.add(obstacle("link-down", text).advice(story.advice));
            }
            _ => {}
        }
    }

    fn link_down(&self, next: &RouterName, target: &RouterName, waiting: &str) -> Draft {
        let story = link_story(&self.call.context, next);
        let way = if next == target {
            String::new()
        } else {
            format!("The way to `{target}` leads through `{next}`. ")
        };
        let advice =
            format!("{} Messages wait, and go on by themselves once the link is back.", story.advice);
        obstacle("link-down", format!("{waiting}{way}{}", story.text)).advice(advice)
    }

    fn never_seen(&self, Way { origin, target, .. }: Way<'_>, trail: &Trail, waiting: &str) -> Draft {
        let (here, clues) = (&self.here, first_contact(&self.call.context, target));
        let others = self.routes.routers().into_iter().map(|router| router.name.to_string());
        let advice = format!(
            "{}Check that `{target}` runs under this very name, and that a connector joins it to the network.",
            words::suggestion(target.as_str(), others.filter(|other| other != target.as_str()))
        );
        if trail.is_known || origin != here {
            let text = format!("{waiting}Router `{here}` has never had a route to `{target}`.{clues}");
            return obstacle("never-seen", text).advice(advice);
        }
        let text = format!(
            "Router `{here}` has never heard of a router `{target}`, and refuses sends to it.{clues}"
        );
        obstacle("unknown-router", text).advice(format!(
            "{advice} To store messages until it appears, list it under `routing.static-routes`."
        ))
    }

    fn filtered(&self, target: &RouterName, barrier: &Barrier, waiting: &str, is_withheld: bool) -> Draft {
        let (here, neighbour) = (&self.here, &barrier.neighbour);
        let (key, section) = match barrier.key {
            BarrierKey::Accept => ("accept", "routing.links"),
            BarrierKey::Announce => ("announce", "routing.links"),
            BarrierKey::MaxHops => ("max-hops", "routing.links"),
            BarrierKey::SpeaksFor => ("speaks-for", "auth.routers"),
        };
        let what = match is_withheld {
            true => format!("Router `{here}` has a route to `{target}`, and keeps it from `{neighbour}`"),
            false => format!("Router `{neighbour}` offers a route to `{target}`, and `{here}` turns it down"),
        };
        obstacle("route-filtered", format!("{waiting}{what}: it is filtered by `{key}` under `{section}`."))
            .advice(format!(
                "If that is not meant, change `{key}` in the entry for `{neighbour}` on `{here}`, and reload."
            ))
    }

    /// Messages for a destination of this router may not have got here yet.
    pub fn look_for_senders(&mut self, address: &Address) {
        let (here, local) = (self.here.clone(), Address { router: None, ..address.clone() });
        let mut absent = Vec::new();
        for router in self.routes.routers().into_iter().filter(|_| self.sees_router).collect::<Vec<_>>() {
            if !router.path.is_empty() {
                self.ask(&router.name, Role::Sender, address, [&router.name, &here]);
            } else if self.may_send(&Identity::Router(router.name.clone()), &local) {
                let Trail { last_path, outage, .. } = self.routes.trail(&router.name);
                if !last_path.is_empty() {
                    absent.push((outage.end.map(|end| end.at), last_path));
                }
            }
        }
        absent.sort_by(|one, other| other.cmp(one));
        for (_, path) in absent.drain(..absent.len().min(MAX_ABSENT_SENDERS)) {
            let router = path.last().expect("it has been seen");
            let away =
                format!("Router `{router}` is away, so whatever it has sent since waits there or at a hub.");
            self.add(match path.len() {
                1 => {
                    let story = link_story(&self.call.context, router);
                    note("sender-away", format!("{away} {}", story.text)).advice(story.advice)
                }
                _ => note("sender-away", away)
                    .advice(format!("`apus ping {router}` shows how far the way is open.")),
            });
        }
        if !absent.is_empty() {
            let names = listed(absent.iter().filter_map(|(_, path)| path.last()).map(quoted));
            self.add(note(
                "sender-away",
                format!("{names} {} away too.", agree(absent.len() as u64, "is", "are")),
            ));
        }
    }
}
