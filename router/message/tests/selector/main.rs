//! Selectors, through their public interface.

mod fields;
mod index;
mod like;
mod model;
mod refusals;
mod rules;

use apus_message::{Content, Envelope, Message, Selector, Value};

fn message(properties: &[(&str, Value)]) -> Message {
    let add = |content: Content, (name, value): &(&str, Value)| content.with_property(name, value.clone());
    properties.iter().fold(Content::default(), add).into_message(Envelope::persistent())
}

fn selector(text: &str) -> Selector {
    Selector::parse(text).unwrap_or_else(|error| panic!("{text}: {error}")).expect("it is not blank")
}

/// `None` is unknown: neither the condition nor its negation matches.
fn truth(text: &str, message: &Message) -> Option<bool> {
    match (selector(text).matches(message), selector(&format!("NOT ({text})")).matches(message)) {
        (true, true) => panic!("{text} is both true and false"),
        (false, false) => None,
        (truth, _) => Some(truth),
    }
}

#[track_caller]
fn assert_all(expected: Option<bool>, message: &Message, texts: &[&str]) {
    for text in texts {
        assert_eq!(truth(text, message), expected, "{text}");
    }
}
