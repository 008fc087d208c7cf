//! Widens the schema of the settings types to the files that the router reads into them. It mirrors
//! `environment.rs` and `typed.rs`: any value may hold `${NAME}`, the key decides what its text means,
//! and a key without a value is an empty map or list.

use apus_message::schema::{NAME_FORMAT, any_case};
use schemars::Schema;
use schemars::transform::transform_subschemas;
use serde_json::{Value, json};

use super::{default, description, elements, has_type};

/// Anywhere in the text, unless it is escaped as `$${`.
const VARIABLE: &str = r"(?:^|[^$])\$\{[A-Za-z0-9_]+\}";

pub fn widen(schema: &mut Schema) {
    transform_subschemas(&mut widen, schema);
    let typed = schema.as_value().clone();
    if !typed.is_object() {
        return;
    }
    tidy(schema, &typed);

    let is = |name| has_type(&typed, name);
    let is_any_text = is("string") && ["pattern", "const", "enum"].iter().all(|key| typed.get(key).is_none());
    if is_any_text || typed["format"] == NAME_FORMAT {
        allow(schema, "number");
        allow(schema, "boolean");
    }
    let variable = json!({ "type": "string", "pattern": VARIABLE });
    if let Some(values) = schema.remove("enum") {
        schema.insert("anyOf".into(), json!([{ "enum": values }, variable]));
    } else if let Some(choices) = schema.remove("oneOf") {
        schema.insert("anyOf".into(), elements(&choices).cloned().chain([variable]).collect());
    } else if let Some(pattern) = typed["pattern"].as_str() {
        allow_text(schema, pattern);
    } else if is("boolean") {
        allow_text(schema, &format!(r"^\s*(?:{})\s*$", any_case("true|false")));
    } else if is("integer") {
        allow_text(
            schema,
            if typed["minimum"] == 1 { r"^\s*\+?0*[1-9][0-9]*\s*$" } else { r"^\s*\+?[0-9]+\s*$" },
        );
    } else if (is("object") || is("array")) && typed.get("required").or(typed.get("minItems")).is_none() {
        allow(schema, "null");
    }
}

fn tidy(schema: &mut Schema, typed: &Value) {
    // Strict validators refuse formats that they do not know.
    if schema.remove("format").is_some_and(|format| format == "uint32") {
        schema.insert("maximum".into(), u32::MAX.into());
    }
    // A set takes an element twice without complaint.
    schema.remove("uniqueItems");
    if default(typed).is_none() {
        schema.remove("default");
    }
    if let Some(text) = schema.get_mut("description") {
        *text = without_links(&description(typed)).into();
    }
}

fn allow(schema: &mut Schema, name: &str) {
    if !has_type(schema.as_value(), name)
        && let Some(types) = schema.get_mut("type")
    {
        match types {
            Value::Array(listed) => listed.push(name.into()),
            one => *one = json!([one, name]),
        }
    }
}

fn allow_text(schema: &mut Schema, pattern: &str) {
    allow(schema, "string");
    schema.insert("pattern".into(), format!("{pattern}|{VARIABLE}").into());
}

/// They are relative to docs/, and would lead nowhere from an editor.
fn without_links(text: &str) -> String {
    let link = text.split_once("](").and_then(|(head, tail)| head.rsplit_once('[').zip(tail.split_once(')')));
    match link {
        Some(((before, label), (_, after))) => format!("{before}{label}{}", without_links(after)),
        None => text.into(),
    }
}
