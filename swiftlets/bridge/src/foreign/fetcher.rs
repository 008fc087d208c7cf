//! The way in: keeps a feed for each group of consumers, or one for good if the bridge is always on.

use std::collections::BTreeMap;

use apus_kernel::services::{Position, Store};
use apus_message::Kind;
use tokio::time::Instant;

use super::browser::ForeignBrowsers;
use super::demand::{Narrowing, Seat};
use super::feed::{Appetite, Feed, Phase};
use super::health::Part;
use super::intake::{Intake, Ticket};
use super::turn::Turn;
use super::{Bridge, Plan};
use crate::driver::{Connection, Event, Request};
use crate::{LocalKind, Mode};

fn both(one: Option<&str>, other: Option<&str>) -> Option<String> {
    match (one, other) {
        (Some(one), Some(other)) => Some(format!("({one}) AND ({other})")),
        _ => one.or(other).map(Into::into),
    }
}

pub struct Fetcher<'a> {
    bridge: &'a Bridge,
    plan: &'a Plan,
    foreign_kind: Kind,
    narrowing: Narrowing,
    /// By the consumers' selector that they pass on.
    feeds: BTreeMap<Option<String>, Feed>,
    last_consumer: u64,
    /// Where the journal says that there may be a subscription to delete.
    noted_at: Option<Position>,
    intake: Intake<'a>,
    browsers: ForeignBrowsers,
}

impl<'a> Fetcher<'a> {
    pub fn new(bridge: &'a Bridge, plan: &'a Plan, connection: &dyn Connection) -> Self {
        let narrowing = match plan.settings.kind {
            _ if connection.kind() == Kind::Topic || !connection.has_selectors() => Narrowing::None,
            LocalKind::Queue => Narrowing::Each,
            LocalKind::Topic => Narrowing::Union,
        };
        Self {
            bridge,
            plan,
            foreign_kind: connection.kind(),
            narrowing,
            feeds: BTreeMap::new(),
            last_consumer: 0,
            noted_at: None,
            intake: Intake::new(bridge, plan),
            browsers: ForeignBrowsers::default(),
        }
    }

    pub fn is_idle(&self) -> bool {
        self.intake.is_idle()
    }

    /// Whether it is the other broker's move.
    pub fn awaits_answer(&self) -> bool {
        let is_asking =
            self.feeds.values().any(|feed| matches!(feed.phase, Phase::Opening | Phase::Draining));
        is_asking && self.intake.is_empty()
    }

    pub fn work(&mut self, turn: &mut Turn<'_, '_>) {
        let plan = self.plan;
        let state = &mut *plan.demand.lock();
        if plan.settings.mode == Mode::StandIn {
            state.bridge = Some(turn.cx.waker().clone());
        }
        if !turn.is_last {
            if plan.settings.mode == Mode::StandIn {
                self.browsers.work(turn, state, plan.settings.selector.text());
                self.steer(turn, state.groups(self.narrowing, plan.settings.local_end.has_standby));
            } else {
                self.steer(turn, [(None, Vec::new())].into());
            }
        }
        if self.intake.work(turn, state) {
            turn.cx.waker().wake_by_ref();
        }
    }

    fn steer(&mut self, turn: &mut Turn<'_, '_>, groups: BTreeMap<Option<String>, Vec<&mut Seat>>) {
        self.feeds.retain(|selector, feed| {
            groups.contains_key(selector) || !feed.wind_down(turn, self.intake.backlog(feed.consumer))
        });
        let settings = &self.plan.settings;
        for (selector, mut seats) in groups {
            let mut feed = self.feeds.remove(&selector).unwrap_or_else(|| Feed::new(turn.now));
            if let Phase::Closed { until } = feed.phase
                && turn.is_due(until)
                && self.may_open(turn)
            {
                self.last_consumer += 1;
                (feed.consumer, feed.phase) = (self.last_consumer, Phase::Opening);
                let selector = both(settings.selector.text(), selector.as_deref());
                turn.requests.push(Request::OpenConsumer { consumer: feed.consumer, selector });
            }
            let wanted = match settings.mode {
                Mode::StandIn => Appetite::of(&seats, settings.kind == LocalKind::Queue),
                Mode::In | Mode::Out => Appetite::ENDLESS,
            };
            let backlog = self.intake.backlog(feed.consumer);
            feed.serve(turn, &mut seats, wanted, backlog);
            self.feeds.insert(selector, feed);
        }
        self.bridge.health.set(Part::Fetching, self.feeds.values().find_map(|feed| feed.cause.clone()));
    }

    /// A subscription is made only once no crash can make the router forget it.
    fn may_open(&mut self, turn: &mut Turn<'_, '_>) -> bool {
        self.foreign_kind == Kind::Queue || {
            let note = || self.bridge.memory.note_subscription(Some(&self.plan.settings));
            let noted_at = *self.noted_at.get_or_insert_with(note);
            self.bridge.context.service::<dyn Store>().poll_durable(turn.cx, noted_at).is_ready()
        }
    }

    fn with_feed(&mut self, consumer: u64, change: impl FnOnce(&mut Feed)) {
        if let Some(feed) = self.feeds.values_mut().find(|feed| feed.consumer == consumer) {
            change(feed);
        }
    }

    pub fn on_event(&mut self, event: Event, now: Instant) {
        let plan = self.plan;
        match event {
            Event::ConsumerOpen { consumer } => self.with_feed(consumer, |feed| {
                (feed.phase, feed.cause) = (Phase::Open, None);
            }),
            Event::ConsumerFailed { consumer, failure } => {
                self.intake.forget(consumer);
                self.with_feed(consumer, |feed| {
                    feed.failures =
                        if feed.phase == Phase::Opening { feed.failures.saturating_add(1) } else { 1 };
                    feed.phase = Phase::Closed { until: now + plan.settings.reconnect.pause(feed.failures) };
                    (feed.credit, feed.cause) = (0, Some(format!("cannot fetch: {failure}")));
                });
            }
            Event::Delivered { consumer, delivery, message } => {
                self.with_feed(consumer, |feed| feed.credit = feed.credit.saturating_sub(1));
                self.intake.admit(Ticket { consumer, delivery }, &message);
            }
            Event::Unconvertible { consumer, delivery, cause } => {
                self.with_feed(consumer, |feed| feed.credit = feed.credit.saturating_sub(1));
                self.intake.set_aside(Ticket { consumer, delivery }, &cause, now);
            }
            Event::Drained { consumer } => self.with_feed(consumer, Feed::on_drained),
            Event::Browsed { browser, message } => {
                plan.demand.lock().browsers.entry(browser).and_modify(|it| it.on_message(message));
            }
            Event::BrowseDone { browser, result } => {
                plan.demand.lock().browsers.entry(browser).and_modify(|it| it.on_done(result));
            }
            _ => {}
        }
    }
}
