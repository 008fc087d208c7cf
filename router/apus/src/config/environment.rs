//! `${NAME}` in values. It is replaced after parsing, so a variable can never add a key.

use std::env::{self, VarError};

use super::error::Problem;
use super::tree::{Node, Shape};

pub fn expand(node: &mut Node) -> Result<(), Problem> {
    match &mut node.shape {
        Shape::Text(text) if text.contains("${") => {
            let expanded = expand_text(text).map_err(|message| Problem::at(&[], message))?;
            node.written = Some(std::mem::replace(text, expanded));
        }
        Shape::Empty | Shape::Text(_) => {}
        Shape::List(elements) => {
            for (index, element) in elements.iter_mut().enumerate() {
                expand(element).map_err(|problem| problem.under(index))?;
            }
        }
        Shape::Map(entries) => {
            for (key, value) in entries {
                if key.contains("${") {
                    return Err(Problem::at(&[key], "${...} works in values only, not in keys"));
                }
                // What looks like a variable in the middle of a password may be a part of it.
                let is_secret = ["password", "password-hash", "secret"].contains(&key.as_str())
                    && matches!(&value.shape, Shape::Text(text) if text.rfind("${") != Some(0) || !text.ends_with('}'));
                expand(value).map_err(|problem| match is_secret {
                    true => Problem::at(
                        &[key],
                        "its ${...} names no variable that is set; write $${ for a plain ${",
                    ),
                    false => problem.under(key),
                })?;
            }
        }
    }
    Ok(())
}

/// Text that `expand` turns back into `text`.
pub fn escape(text: &str) -> String {
    text.replace("${", "$${")
}

/// The names in a text that `expand` has taken.
pub fn variables(written: &str) -> Vec<&str> {
    let starts = written.match_indices("${").filter(|&(start, _)| !written[..start].ends_with('$'));
    starts.filter_map(|(start, _)| Some(written[start + 2..].split_once('}')?.0)).collect()
}

fn expand_text(mut text: &str) -> Result<String, String> {
    let mut expanded = String::new();
    while let Some((before, after)) = text.split_once("${") {
        expanded.push_str(before);
        if before.ends_with('$') {
            expanded.push('{');
            text = after;
            continue;
        }
        let is_name = |name: &str| {
            !name.is_empty() && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_')
        };
        let (name, rest) = after
            .split_once('}')
            .filter(|(name, _)| is_name(name))
            .ok_or("expected ${NAME}, with a name of letters, digits and `_`; write $${ for a plain ${")?;
        expanded += &env::var(name).map_err(|error| match error {
            VarError::NotPresent => format!("the environment variable `{name}` is not set"),
            VarError::NotUnicode(_) => format!("the environment variable `{name}` is not UTF-8 text"),
        })?;
        text = rest;
    }
    Ok(expanded + text)
}
