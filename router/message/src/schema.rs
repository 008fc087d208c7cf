//! How single values of the configuration describe themselves in its JSON Schema, by
//! `#[schemars(transform = ...)]`. The patterns mean the same to ECMA-262 and to Python. They count
//! characters where the router counts bytes, so they never refuse what it accepts.

use schemars::Schema;

use crate::MAX_NAME_BYTES;
use crate::name::MAX_ROUTER_NAME_BYTES;

const CONTROL: &str = r"\x00-\x1f\x7f";
/// Where an address is not a topic's.
pub const QUEUE_OR_NO_KIND: &str = "(?:queue:|(?!queue:|topic:))";
/// Marks a name. Its `type` has to stay `string`, or schemars would not use its pattern for a map's keys.
pub const NAME_FORMAT: &str = "name";
pub const SELECTOR: &str =
    "A [JMS message selector](selectors.md), such as `amount > 100`. A blank one means none.";

/// Text that matches `pattern` as a whole. The reference calls its type `title`.
pub fn text(title: &'static str, pattern: impl Into<String>) -> impl FnMut(&mut Schema) {
    let pattern = format!("^(?:{})$", pattern.into());
    move |schema| {
        schema.insert("title".into(), title.into());
        schema.insert("pattern".into(), pattern.as_str().into());
    }
}

/// Likewise, for text that YAML may take for something else, such as `007` or `true`.
pub fn name(title: &'static str, pattern: impl Into<String>) -> impl FnMut(&mut Schema) {
    let mut text = text(title, pattern);
    move |schema| {
        text(schema);
        schema.insert("format".into(), NAME_FORMAT.into());
    }
}

/// JSON Schema has no flag for this.
pub fn any_case(pattern: &str) -> String {
    let either = |letter: char| match letter.is_ascii_lowercase() {
        true => format!("[{}{letter}]", letter.to_ascii_uppercase()),
        false => letter.into(),
    };
    pattern.chars().map(either).collect()
}

pub fn router(or_characters: &str) -> String {
    format!(r"(?:[A-Za-z0-9_.{or_characters}-]|[^\x00-\x7f]){{1,{MAX_ROUTER_NAME_BYTES}}}")
}

pub fn destination(without_characters: &str) -> String {
    let never = format!("@{without_characters}{CONTROL}");
    format!(r"[^\s{never}](?:[^{never}]{{0,{}}}[^\s{never}])?", MAX_NAME_BYTES - 2)
}

/// It ends where the text does, or at an `@`.
pub fn wildcards() -> String {
    let element = format!(r"\*|[^.@*>{CONTROL}]*");
    format!(r"(?={}(?:@|$))(?:(?:{element})\.)*(?:{element}|>)", destination(""))
}

pub fn address(name: &str, router: &str) -> String {
    format!("topic:(?:{name})|{QUEUE_OR_NO_KIND}(?:{name})(?:@{router})?")
}
