//! What one replication tells operators: its status, its log lines and its trace.

use std::fmt;

use apus_kernel::services::ReplicationStatus;
use apus_kernel::{Context, Space};
use parking_lot::Mutex;

use super::ReplicationSettings;

const MAX_LISTED_CLASHES: usize = 100;

pub struct Report {
    context: Context,
    name: String,
    status: Mutex<ReplicationStatus>,
}

impl Report {
    pub fn new(context: &Context, name: &str, settings: &ReplicationSettings) -> Self {
        let file = settings.file.as_ref().map(|file| file.display().to_string());
        let status = ReplicationStatus {
            name: name.into(),
            target: settings.url.clone().or(file).unwrap_or_default(),
            state: if settings.enabled { "connecting" } else { "disabled" },
            entries: 0,
            last_error: None,
            clashes: Vec::new(),
        };
        Self { context: context.clone(), name: name.into(), status: Mutex::new(status) }
    }

    pub fn router(&self) -> &str {
        self.context.router().as_str()
    }

    pub fn status(&self) -> ReplicationStatus {
        self.status.lock().clone()
    }

    pub fn is_up(&self) -> bool {
        self.status.lock().state == "up"
    }

    pub fn count(&self, entries: usize) {
        self.status.lock().entries = entries as u64;
    }

    /// The target holds everything but `clashes`, which are names with their reasons.
    pub fn up(&self, entries: usize, mut clashes: Vec<(String, String)>) {
        clashes.sort();
        let (before, mut listed) = (self.status(), Vec::new());
        for (name, reason) in clashes.iter().take(MAX_LISTED_CLASHES) {
            let clash = printable(&format!("{name}: {reason}"));
            if !before.clashes.contains(&clash) {
                tracing::warn!("replication {} leaves out {clash}", printable(&self.name));
                self.trace_object(name, format_args!("left out: {reason}"));
            }
            listed.push(clash);
        }
        if clashes.len() > listed.len() {
            listed.push(format!("and {} more", clashes.len() - listed.len()));
        }
        if before.state != "up" {
            tracing::info!("replication {} is up, with {entries} entries", printable(&self.name));
        }
        *self.status.lock() =
            ReplicationStatus { state: "up", entries: entries as u64, clashes: listed, ..before };
    }

    pub fn down(&self, cause: &str) {
        self.trace(format_args!("down: {cause}"));
        let (before, cause) = (self.status(), printable(cause));
        if before.state != "down" || before.last_error.as_ref() != Some(&cause) {
            tracing::warn!("replication {} is down: {cause}", printable(&self.name));
        }
        *self.status.lock() = ReplicationStatus { state: "down", last_error: Some(cause), ..before };
    }

    pub fn trace(&self, step: fmt::Arguments<'_>) {
        self.trace_object(&self.name, step);
    }

    pub fn trace_object(&self, name: &str, step: fmt::Arguments<'_>) {
        self.context.tracer().event(Space::Jndi, name, format_args!("replication {}: {step}", self.name));
    }
}

/// A directory chooses part of the text, and must not be able to forge a log line.
fn printable(text: &str) -> String {
    text.replace(char::is_control, " ")
}
