//! Numbers, times and lists, as a sentence has them.

use std::fmt::Display;
use std::time::{Duration, UNIX_EPOCH};

use apus_message::Timestamp;

const MAX_LISTED: usize = 5;
/// Of what a client, a broker or another router has chosen.
const MAX_QUOTED_CHARS: usize = 300;
/// The end of the year 9999. Producers choose delivery times.
const LATEST_MS: u64 = 253_402_300_799_000;

/// `1 message`, `1,200 messages`, `no messages`.
pub fn count(number: u64, noun: &str) -> String {
    match number {
        0 => format!("no {noun}s"),
        1 => format!("1 {noun}"),
        _ => format!("{} {noun}s", grouped(number)),
    }
}

pub fn grouped(number: u64) -> String {
    match number {
        ..1000 => number.to_string(),
        _ => format!("{},{:03}", grouped(number / 1000), number % 1000),
    }
}

/// The form that goes with this number.
pub fn agree<'a>(number: u64, singular: &'a str, plural: &'a str) -> &'a str {
    if number == 1 { singular } else { plural }
}

/// `3 messages wait PLACE, the oldest for 2m 5s`.
pub fn waiting(number: u64, noun: &str, place: &str, oldest: Option<Duration>) -> String {
    match (number, oldest) {
        (1, Some(age)) => format!("1 {noun} has waited {place} for {}", span(age)),
        (2.., Some(age)) => format!("{} wait {place}, the oldest for {}", count(number, noun), span(age)),
        _ => format!("{} {} {place}", count(number, noun), agree(number, "waits", "wait")),
    }
}

pub fn between(earlier: Timestamp, later: Timestamp) -> Duration {
    Duration::from_millis(later.0.saturating_sub(earlier.0))
}

/// In its two largest units.
pub fn span(span: Duration) -> String {
    let seconds = span.as_secs();
    match seconds {
        0 => "less than 1s".into(),
        1..60 => format!("{seconds}s"),
        60..3600 => format!("{}m {}s", seconds / 60, seconds % 60),
        3600..86_400 => format!("{}h {}m", seconds / 3600, seconds / 60 % 60),
        _ => format!("{}d {}h", seconds / 86_400, seconds / 3600 % 24),
    }
}

/// As the log has it, so that it can be looked up there.
pub fn time(at: Timestamp) -> String {
    humantime::format_rfc3339_seconds(UNIX_EPOCH + Duration::from_millis(at.0.min(LATEST_MS))).to_string()
}

/// `2031-05-01T09:30:00Z (5m 2s ago)`.
pub fn moment(at: Timestamp, now: Timestamp) -> String {
    format!("{} ({} ago)", time(at), span(between(at, now)))
}

pub fn cut(text: &str, max_chars: usize) -> String {
    match text.char_indices().nth(max_chars) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text.into(),
    }
}

/// Somebody else's words, to end a sentence with.
pub fn clause(text: &str) -> String {
    cut(text.trim().trim_end_matches('.'), MAX_QUOTED_CHARS)
}

pub fn quoted(name: impl Display) -> String {
    format!("`{}`", cut(&name.to_string(), MAX_QUOTED_CHARS))
}

/// A name as a shell needs it, for commands that are meant to be pasted.
pub fn argument(name: impl Display) -> String {
    let name = name.to_string();
    match !name.is_empty() && name.chars().all(|it| it.is_alphanumeric() || "-_.:@/".contains(it)) {
        true => name,
        false => format!("'{}'", name.replace('\'', r"'\''")),
    }
}

pub fn capital(text: &str) -> String {
    let mut characters = text.chars();
    characters.next().map(|first| first.to_uppercase().chain(characters).collect()).unwrap_or_default()
}

pub fn sentence(text: &str) -> String {
    format!("{}.", capital(text.trim_end_matches('.')))
}

/// `a`, `a and b`, `a, b, c, d, e and 7 more`.
pub fn listed(items: impl IntoIterator<Item = String>) -> String {
    let mut items: Vec<_> = items.into_iter().collect();
    if items.len() > MAX_LISTED {
        let more = items.split_off(MAX_LISTED).len();
        items.push(format!("{} more", grouped(more as u64)));
    }
    match items.split_last() {
        Some((last, others)) if !others.is_empty() => format!("{} and {last}", others.join(", ")),
        _ => items.concat(),
    }
}

/// `Did you mean …? `, if one of the names is a slip of the finger away.
pub fn suggestion(name: &str, names: impl Iterator<Item = String>) -> String {
    let name = name.to_lowercase();
    let near = names.filter(|other| other.len().abs_diff(name.len()) <= 2);
    let distances = near.map(|other| (strsim::osa_distance(&name, &other.to_lowercase()), other));
    let nearest = distances.filter(|(distance, _)| *distance <= 2.min(name.len().div_ceil(4))).min();
    nearest.map(|(_, other)| format!("Did you mean `{other}`? ")).unwrap_or_default()
}
