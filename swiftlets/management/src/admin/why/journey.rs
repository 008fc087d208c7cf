//! Follows the legs of the way, side by side, within limits of time and size.

use std::collections::{BTreeMap, HashSet};
use std::time::Duration;

use apus_kernel::services::{AdminError, Code, Right};
use apus_message::RouterName;
use apus_proto::admin::leg::Role;
use apus_proto::admin::{Finding, Leg, WhyRequest, WhyResponse};
use futures_util::stream::{FuturesUnordered, StreamExt};
use tokio::time::{Instant, timeout_at};

use super::account::{self, note};
use super::words::{self, count, listed, quoted};
use crate::admin::{Answer, Call};

const LEG_TIMEOUT: Duration = Duration::from_secs(3);
const JOURNEY_TIMEOUT: Duration = Duration::from_secs(8);
const MAX_LEGS: usize = 256;
const MAX_FINDINGS: usize = 200;
const MAX_TEXT_CHARS: usize = 2000;

/// Sorts the legs in the order of the messages' way: the senders, this router, and each leg after the one
/// that has named it.
type Place = Vec<usize>;

#[derive(Default)]
struct Journey {
    findings: BTreeMap<Place, Vec<Finding>>,
    begun: HashSet<Leg>,
    due: Vec<(Place, Leg)>,
    /// The routers that were only asked on the off chance, and have not answered.
    silent: BTreeMap<String, AdminError>,
    left_out: u64,
}

pub(super) async fn why(call: Call, request: WhyRequest) -> Answer<WhyResponse> {
    let (here, deadline) = (call.context.router().to_string(), Instant::now() + JOURNEY_TIMEOUT);
    let is_start = request.leg.is_none();
    let first = Leg { router: here.clone(), address: request.address, ..request.leg.unwrap_or_default() };
    let start = account::give(&call, &first, is_start).await?;
    let (address, mut journey) = (start.address.clone(), Journey::default());
    journey.begun.insert(first);
    journey.add(vec![1], &here, start);

    let (mut asking, mut legs) = (FuturesUnordered::new(), Vec::new());
    loop {
        for (place, leg) in std::mem::take(&mut journey.due) {
            if request.local && leg.router != here {
                legs.push(leg);
                continue;
            }
            let call = &call;
            asking.push(async move { (place, follow(call, &leg, deadline).await, leg) });
        }
        match asking.next().await {
            Some((place, Ok(answer), leg)) => journey.add(place, &leg.router, answer),
            Some((place, Err(error), leg)) => journey.miss(place, &here, leg, error),
            None => return Ok(WhyResponse { address, findings: journey.end(&here), legs }),
        }
    }
}

async fn follow(call: &Call, leg: &Leg, deadline: Instant) -> Answer<WhyResponse> {
    let answer = async {
        let router: RouterName = leg.router.parse()?;
        if router == *call.context.router() {
            return account::give(call, leg, false).await;
        }
        // The user has not asked for this router by name, so a refusal is nothing for the log.
        call.principal.check_router(Right::Monitor, &router)?;
        call.ask(&router, WhyRequest { address: leg.address.clone(), local: true, leg: Some(leg.clone()) })
            .await
    };
    let late = |_| AdminError::new(Code::DeadlineExceeded, "it has not answered in time");
    timeout_at(deadline.min(Instant::now() + LEG_TIMEOUT), answer).await.map_err(late)?
}

fn advice_for_silence(here: &str, router: &str, error: &AdminError) -> String {
    match error.code {
        Code::PermissionDenied => format!(
            "Run `apus why` on `{router}` itself. To ask from here, you need `monitor` on `>@{router}`, and \
             `{router}` has to grant router `{here}` `monitor` on `>`."
        ),
        Code::Unimplemented => format!("Upgrade `{router}`, or use `apus show` there."),
        _ => format!("`apus ping {router}` shows how far the way is open."),
    }
}

impl Journey {
    fn add(&mut self, place: Place, router: &str, answer: WhyResponse) {
        for (index, leg) in answer.legs.into_iter().enumerate() {
            if self.begun.len() >= MAX_LEGS {
                self.left_out += 1;
            } else if self.begun.insert(leg.clone()) {
                let before = if leg.role() == Role::Sender { &[0][..] } else { &place[..] };
                self.due.push(([before, &[index]].concat(), leg));
            }
        }
        // A router speaks for itself only.
        let findings = answer.findings.into_iter().take(MAX_FINDINGS + 1).map(|finding| Finding {
            router: router.into(),
            cause: words::cut(&finding.cause, 64),
            text: words::cut(&finding.text, MAX_TEXT_CHARS),
            advice: words::cut(&finding.advice, MAX_TEXT_CHARS),
            ..finding
        });
        self.findings.entry(place).or_default().extend(findings);
    }

    fn miss(&mut self, place: Place, here: &str, leg: Leg, error: AdminError) {
        let (router, said) = (words::cut(&leg.router, 64), words::clause(&error.message));
        let finding = match leg.role() {
            Role::Sender | Role::Search => return drop(self.silent.insert(router, error)),
            _ if router == here => note("not-shown", format!("The rest of the way is not shown: {said}.")),
            _ => note("no-answer", format!("Router `{router}` has not told its part: {said}."))
                .advice(advice_for_silence(here, &router, &error)),
        };
        self.findings.insert(place, vec![finding.on(&router)]);
    }

    fn end(self, here: &str) -> Vec<Finding> {
        let mut findings: Vec<_> = self.findings.into_values().flatten().collect();
        let mut said = HashSet::new();
        findings.retain(|finding| said.insert((finding.router.clone(), finding.text.clone())));
        // Obstacles are the last to be left out.
        let obstacles = findings.iter().filter(|finding| finding.in_the_way).count();
        let (found, mut room) = (findings.len(), MAX_FINDINGS.saturating_sub(obstacles));
        findings
            .retain(|finding| finding.in_the_way || room.checked_sub(1).map(|left| room = left).is_some());
        findings.truncate(MAX_FINDINGS);
        let left_out = self.left_out + (found - findings.len()) as u64;

        if let Some((first, error)) = self.silent.first_key_value() {
            let text = format!(
                "No account came from {}, where more may wait. For `{first}`: {}.",
                listed(self.silent.keys().map(quoted)),
                words::clause(&error.message)
            );
            findings.push(note("no-answer", text).advice(advice_for_silence(here, first, error)).on(here));
        }
        if left_out > 0 {
            let text = format!("The answer is at its limit, and leaves out {}.", count(left_out, "part"));
            let advice = "Ask about a narrower address, or with `--local` on the router that you suspect.";
            findings.push(note("not-shown", text).advice(advice).on(here));
        }
        findings
    }
}
