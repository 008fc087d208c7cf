//! What is wrong with a bridge, for the status and the log. A cause is logged once, however often it recurs.

use std::collections::BTreeMap;
use std::fmt;

use apus_kernel::services::{BridgeState, BridgeStatus};
use apus_kernel::{Context, Space};
use apus_message::{QueueName, Timestamp};
use parking_lot::Mutex;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Part {
    Settings,
    Connection,
    Sending,
    Fetching,
    Storing,
    Converting,
}

#[derive(Default)]
struct State {
    is_connected: bool,
    causes: BTreeMap<Part, String>,
    last_logged: BTreeMap<Part, String>,
    sent: u64,
    fetched: u64,
    last_acknowledged: Option<Timestamp>,
}

pub struct Health {
    context: Context,
    name: QueueName,
    state: Mutex<State>,
}

/// The other broker chooses much of the text.
fn on_one_line(text: &str) -> String {
    text.chars().map(|character| if character.is_control() { ' ' } else { character }).collect()
}

impl Health {
    pub fn new(context: &Context, name: &QueueName) -> Self {
        Self { context: context.clone(), name: name.clone(), state: Mutex::default() }
    }

    pub fn trace(&self, event: fmt::Arguments<'_>) {
        self.context.tracer().event(Space::Bridge, self.name.as_str(), event);
    }

    pub fn warn(&self, problem: fmt::Arguments<'_>) {
        tracing::warn!("bridge `{}`: {}", self.name, on_one_line(&problem.to_string()));
    }

    pub fn set(&self, part: Part, cause: Option<String>) {
        let mut state = self.state.lock();
        let Some(cause) = cause.as_deref().map(on_one_line) else {
            // A message that cannot be converted comes back every second, and is no news then.
            if state.causes.remove(&part).is_some() && part != Part::Converting {
                state.last_logged.remove(&part);
                if state.causes.is_empty() {
                    tracing::info!("bridge `{}`: running again", self.name);
                }
            }
            return;
        };
        if state.last_logged.insert(part, cause.clone()).as_ref() != Some(&cause) {
            self.warn(format_args!("{cause}"));
        }
        state.causes.insert(part, cause);
    }

    /// What was wrong on one connection says nothing of the next.
    pub fn set_connected(&self, is_connected: bool) {
        let mut state = self.state.lock();
        state.is_connected = is_connected;
        state.causes.retain(|part, _| *part == Part::Settings);
        state.last_logged.retain(|part, _| *part == Part::Settings);
    }

    pub fn count_sent(&self, messages: usize) {
        self.count(messages, |state| &mut state.sent);
    }

    pub fn count_fetched(&self, messages: usize) {
        self.count(messages, |state| &mut state.fetched);
    }

    fn count(&self, messages: usize, counter: fn(&mut State) -> &mut u64) {
        if messages > 0 {
            let state = &mut *self.state.lock();
            *counter(state) += messages as u64;
            state.last_acknowledged = Some(self.context.now());
        }
    }

    pub fn status(&self) -> BridgeStatus {
        let State { is_connected, causes, sent, fetched, last_acknowledged, .. } = &*self.state.lock();
        let causes: Vec<&str> = causes.values().map(String::as_str).collect();
        BridgeStatus {
            name: self.name.to_string(),
            state: match (causes.is_empty(), is_connected) {
                (false, _) => BridgeState::Degraded,
                (true, true) => BridgeState::Running,
                (true, false) => BridgeState::Connecting,
            },
            cause: (!causes.is_empty()).then(|| causes.join("; ")),
            sent: Some(*sent),
            fetched: Some(*fetched),
            last_acknowledged: *last_acknowledged,
            ..BridgeStatus::default()
        }
    }
}
