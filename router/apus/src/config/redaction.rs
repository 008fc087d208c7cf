//! Keeps what came from the environment out of errors, and names the variable instead. Any value may be
//! a secret that was put under the wrong key, and any settings type may quote a value or a part of it, so
//! this works on the finished message.

use super::tree::{Node, Shape};
use super::{Config, environment};

const QUOTES: [char; 2] = ['`', '"'];

/// A value that had `${NAME}` in it.
struct Filled<'a> {
    /// The nearest key above it. `None` if the problem is with this very value or its list.
    key: Option<&'a str>,
    written: &'a str,
    text: &'a str,
}

/// The values at and below the key that a problem is about.
#[derive(Default)]
pub struct Redaction<'a>(Vec<Filled<'a>>);

impl<'a> Redaction<'a> {
    pub fn of(node: &'a Node) -> Self {
        let mut values = Vec::new();
        collect(node, None, &mut values);
        values.retain(|value| !environment::variables(value.written).is_empty());
        Self(values)
    }

    /// `message` with each value as the file writes it, and with its variables for each quoted part of one.
    pub fn apply(&self, message: &str) -> String {
        // Rust's `{:?}` is how messages escape a value.
        let escaped: Vec<String> = self.0.iter().map(|value| format!("{:?}", value.text)).collect();
        let spellings: Vec<(&Filled<'_>, &str)> = (self.0.iter().zip(&escaped))
            .flat_map(|(value, escaped)| [(value, value.text), (value, &escaped[1..escaped.len() - 1])])
            .collect();
        let (mut shown, mut rest) = (String::new(), message);
        while let Some(next) = rest.chars().next() {
            let head = &message[..message.len() - rest.len()];
            let before = head.chars().next_back().unwrap_or(' ');
            let wholes = spellings.iter().filter(|(_, text)| is_whole(before, rest, text));
            let whole = wholes.map(|(value, text)| (text.len(), value.written.to_owned()));
            let parts = spellings.iter().filter_map(|(value, text)| {
                Some((quoted_part(head, rest, text)?, format!("[part of {}]", variables(value))))
            });
            let found = parts.chain(whole).max_by_key(|(bytes, _)| *bytes);
            let found = found.filter(|(bytes, _)| before != '`' || !is_our_own_word(rest, *bytes));
            let (bytes, replacement) = found.unwrap_or((next.len_utf8(), next.into()));
            shown += &replacement;
            rest = &rest[bytes..];
        }
        shown
    }

    /// Names the variables that a redacted `message` is about and does not name.
    pub fn sources(&self, message: &str) -> String {
        let unnamed = self.0.iter().filter(|value| {
            !environment::variables(value.written)
                .iter()
                .any(|name| message.contains(&format!("${{{name}}}")))
        });
        let sources = unnamed.filter_map(|value| match value.key {
            None => Some(format!("; the value comes from {}", variables(value))),
            Some(key) => message.contains(key).then(|| format!("; `{key}` comes from {}", variables(value))),
        });
        sources.collect()
    }
}

fn collect<'a>(node: &'a Node, key: Option<&'a str>, values: &mut Vec<Filled<'a>>) {
    match &node.shape {
        Shape::Empty => {}
        Shape::Text(text) => {
            values.extend(node.written.as_deref().map(|written| Filled { key, written, text }))
        }
        Shape::List(elements) => elements.iter().for_each(|element| collect(element, key, values)),
        Shape::Map(entries) => entries.iter().for_each(|(key, value)| collect(value, Some(key), values)),
    }
}

fn variables(value: &Filled<'_>) -> String {
    let names = environment::variables(value.written).into_iter().map(|name| format!("${{{name}}}"));
    names.collect::<Vec<_>>().join(" and ")
}

/// Whether `rest` begins with the value, rather than with the message's own `a` or `1`.
fn is_whole(before: char, rest: &str, text: &str) -> bool {
    let Some(after) = rest.strip_prefix(text).filter(|_| !text.is_empty()) else { return false };
    let is_like_prose = text.len() < 3 || text.chars().all(|character| character.is_ascii_lowercase());
    let is_set_off = QUOTES.contains(&before) || "/:".contains(before);
    !before.is_alphanumeric() && !after.starts_with(char::is_alphanumeric) && (is_set_off || !is_like_prose)
}

/// The length of the longest quotation that opens at the end of `head` and is out of the value.
fn quoted_part(head: &str, rest: &str, text: &str) -> Option<usize> {
    let opens = |quote: &char| {
        head.strip_suffix(*quote).is_some_and(|head| head.is_empty() || head.ends_with([' ', '(']))
    };
    let quote = QUOTES.into_iter().find(opens)?;
    // Messages differ in what they escape, and end an excerpt with `...` and an attribute with `=`.
    let text = text.replace('\\', "");
    let parts = rest.match_indices(quote).map(|(end, _)| rest[..end].trim_end_matches(['.', '=']));
    let longest = parts.take_while(|part| text.contains(&part.replace('\\', ""))).last()?;
    longest.contains(char::is_alphanumeric).then_some(longest.len())
}

/// A key or a fixed value, such as `url` or `amqp`. Hiding it would tell that the secret holds it.
fn is_our_own_word(rest: &str, bytes: usize) -> bool {
    let quotation = &rest[..bytes + rest[bytes..].find('`').unwrap_or(0)];
    Config::json_schema().contains(&format!("\"{quotation}\""))
}
