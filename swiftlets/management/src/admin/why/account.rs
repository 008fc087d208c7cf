//! One router's account of one leg. It changes nothing, and makes no queue.

use std::sync::{Arc, OnceLock};
use std::time::Duration;

use apus_kernel::facts::Trouble;
use apus_kernel::services::{AdminError, Code, Destination, LaneStatus, Origin, Queues, Right, Routes};
use apus_message::{Address, Kind, RouterName, Timestamp};
use apus_proto::admin::leg::Role;
use apus_proto::admin::{Finding, Leg, WhyResponse};

use super::words;
use crate::admin::{Answer, Call};

/// So long without progress is a standstill, rather than the time that things take.
pub(super) const PATIENCE: Duration = Duration::from_secs(2);

/// A finding that has yet to be given its router.
pub(super) struct Draft(Finding);

/// Something that keeps messages from their consumers.
pub(super) fn obstacle(cause: &str, text: impl Into<String>) -> Draft {
    Draft(Finding { in_the_way: true, ..note(cause, text).0 })
}

pub(super) fn note(cause: &str, text: impl Into<String>) -> Draft {
    Draft(Finding { cause: cause.into(), text: text.into(), ..Finding::default() })
}

impl Draft {
    pub fn advice(self, advice: impl Into<String>) -> Self {
        Self(Finding { advice: advice.into(), ..self.0 })
    }

    pub fn holding(self, messages: u64, oldest: Option<Duration>) -> Self {
        Self(Finding { messages, oldest_age_ms: oldest.map(|age| age.as_millis() as u64), ..self.0 })
    }

    pub fn on(self, router: &str) -> Finding {
        Finding { router: router.into(), ..self.0 }
    }
}

pub(super) struct Account<'a> {
    pub call: &'a Call,
    pub here: RouterName,
    pub now: Timestamp,
    pub queues: Arc<dyn Queues>,
    pub routes: Arc<dyn Routes>,
    /// The router that sends the messages, unless it is this one.
    pub origin: Option<RouterName>,
    /// The messages are a bridge's copies, which no bridge copies again.
    pub is_copy: bool,
    /// The caller may monitor the whole router: its links, its bridges, and the names of other routers.
    pub sees_router: bool,
    lanes: OnceLock<Vec<LaneStatus>>,
    findings: Vec<Finding>,
    legs: Vec<Leg>,
}

/// `is_start` for the address that the operator has given, whose senders are looked for too.
pub(super) async fn give(call: &Call, leg: &Leg, is_start: bool) -> Answer<WhyResponse> {
    let mut account = Account {
        call,
        here: call.context.router().clone(),
        now: call.context.now(),
        queues: call.service(),
        routes: call.service(),
        origin: leg.origin.as_deref().map(str::parse).transpose()?,
        is_copy: leg.is_copy,
        sees_router: call.principal.check_everything(Right::Monitor).is_ok(),
        lanes: OnceLock::new(),
        findings: Vec::new(),
        legs: Vec::new(),
    };
    let mut address: Address = leg.address.parse()?;
    match leg.role() {
        Role::Destination => address = account.destination(&address, is_start).await?,
        role => {
            call.principal.check_everything(Right::Monitor)?;
            account.on_the_way(role, &address, &leg.target.parse()?);
        }
    }
    Ok(WhyResponse { address: address.to_string(), findings: account.findings, legs: account.legs })
}

impl Account<'_> {
    pub fn add(&mut self, finding: Draft) {
        self.findings.push(finding.on(self.here.as_str()));
    }

    pub fn may_monitor(&self, address: &Address) -> bool {
        self.sees_router || self.call.principal.permits(Right::Monitor, address)
    }

    pub fn lanes(&self) -> &[LaneStatus] {
        self.lanes.get_or_init(|| self.routes.lanes())
    }

    pub fn since(&self, then: Timestamp) -> Duration {
        words::between(then, self.now)
    }

    /// What a command needs to act on this router, wherever `apus why` was typed.
    pub fn router_option(&self) -> String {
        format!("--router {}", self.here)
    }

    /// Asks `router` about the messages that `origin` sends to `target`.
    pub fn ask(&mut self, router: &RouterName, role: Role, address: &Address, way: [&RouterName; 2]) {
        let [origin, target] = way.map(RouterName::to_string);
        self.legs.push(Leg {
            router: router.to_string(),
            address: address.to_string(),
            role: role.into(),
            origin: Some(origin),
            target,
            is_copy: self.is_copy,
        });
    }

    /// Goes on with an address to which this router sends the messages, or copies of them.
    pub fn go_on(&mut self, address: &Address, is_copy: bool) {
        let (router, address) = (self.here.to_string(), address.to_string());
        self.legs.push(Leg { router, address, is_copy, ..Leg::default() });
    }

    /// Returns what the address means.
    async fn destination(&mut self, given: &Address, is_start: bool) -> Answer<Address> {
        let origin = if self.origin.is_some() { Origin::Routed } else { Origin::Local };
        let destination = self.queues.meaning(given, origin);
        let meant = match &destination {
            Ok(destination) => destination.address(),
            Err(_) => given.clone().or_kind(Some(Kind::Queue)),
        };
        if !self.may_monitor(&meant) {
            let denial = format!("{} has no `monitor` grant for `{given}`", self.call.principal);
            return Err(AdminError::new(Code::PermissionDenied, denial));
        }
        if meant.name != given.name || (meant.router.is_some() && meant.router != given.router) {
            self.add(note("alias", format!("`{}` is an alias for `{meant}`.", given.name)));
        }
        self.troubles();
        self.denials(&meant);
        let mut own_dead_letters = None;
        match &destination {
            Ok(queue @ Destination::Queue(name)) => own_dead_letters = self.queue(queue, name, is_start),
            Ok(Destination::RemoteQueue(_, router)) => self.send_on(&meant, router),
            Ok(whole @ Destination::Topic { topic, global }) => self.topic(whole, topic, *global, is_start),
            Err(refusal) => self.unresolved(given, refusal),
        }
        self.dead_letters(&meant, own_dead_letters).await;
        Ok(if destination.is_ok() { meant } else { given.clone() })
    }

    /// `/healthz` tells these to everybody.
    fn troubles(&mut self) {
        for Trouble { subject, cause } in self.call.context.bus().all::<Trouble>() {
            let (here, sentence) = (&self.here, words::sentence(&cause));
            let finding = match subject.as_str() {
                "disk" => obstacle(
                    "disk-full",
                    format!(
                        "The disk of `{here}` is full. It refuses sends, and other routers keep what they have \
                         for it. Consumers carry on."
                    ),
                )
                .advice(
                    "Free some space on the file system of its `data-dir`, or consume or purge a backlog. \
                     Sends resume by themselves. Never delete files of the journal.",
                ),
                "memory" => obstacle("memory-short", sentence)
                    .advice("Raise `limits.memory`, or have clients commit smaller transactions."),
                _ => obstacle("trouble", sentence),
            };
            self.add(finding);
        }
    }
}
