//! What `apus schema` prints. tests/e2e/test_schema.py holds the schema against an independent validator.

use std::fs;
use std::path::Path;

use apus::Config;
use serde_json::Value;

use crate::harness::{apus, run};

#[test]
fn the_committed_schema_and_reference_are_current() {
    for (file, arguments) in [
        ("deploy/apus.schema.json", &["schema"][..]),
        ("docs/configuration-reference.md", &["schema", "--markdown"]),
    ] {
        let committed = fs::read_to_string(Path::new(env!("CARGO_MANIFEST_DIR")).join("../..").join(file));
        let is_current = committed.unwrap() == run(&mut apus(arguments)).succeeds();
        assert!(is_current, "{file} is stale; run `make config-reference`");
    }
}

/// Every part of the schema that lists keys.
fn sections(schema: &Value) -> Vec<&Value> {
    match schema {
        Value::Array(parts) => parts.iter().flat_map(sections).collect(),
        Value::Object(parts) => {
            let own = parts.contains_key("properties").then_some(schema);
            parts.values().flat_map(sections).chain(own).collect()
        }
        _ => Vec::new(),
    }
}

#[test]
fn every_key_is_described_in_both_and_every_section_refuses_other_keys() {
    let (schema, reference) = (serde_json::from_str(&Config::json_schema()).unwrap(), Config::reference());
    let mut keys = 0;
    for section in sections(&schema) {
        assert_eq!(section["additionalProperties"], false, "this lacks `deny_unknown_fields`: {section}");
        for (key, value) in section["properties"].as_object().unwrap() {
            let is_described = value["description"].as_str().is_some_and(|text| text.ends_with('.'));
            assert!(is_described, "`{key}` needs a doc comment that ends with a full stop");
            keys += 1;
        }
    }
    assert!(keys > 100);
    assert_eq!(reference.lines().filter(|line| line.starts_with("| `")).count(), keys);
}

#[test]
fn the_reference_tells_the_default_and_what_a_reload_does() {
    let (reference, config) = (Config::reference(), |keys: &str| {
        Config::from_text(&format!("router: hq\n{keys}"), Path::new("/")).unwrap()
    });
    for (heading, key, default, reloads, change) in [
        ("Top level", "auto-create", "`false`", true, "auto-create: true"),
        ("Top level", "max-message-size", "`128MiB`", false, "max-message-size: 1MiB"),
        ("amqp", "idle-timeout", "`1m`", false, "amqp: { idle-timeout: 5s }"),
        ("queues.NAME", "max-deliveries", "`10`", true, "queues: { a: { max-deliveries: 1 } }"),
        ("routing", "idle-timeout", "`10s`", false, "routing: { idle-timeout: 5s }"),
        ("routing.parking", "max-bytes", "`1GiB`", true, "routing: { parking: { max-bytes: 1MiB } }"),
        (
            "routing.connectors.NAME",
            "url",
            "required",
            true,
            "routing: { connectors: { a: { url: 'http://a:1' } } }",
        ),
    ] {
        let (_, table) = reference.split_once(&format!("# {heading}\n")).expect(heading);
        let row = table.lines().find(|line| line.starts_with(&format!("| `{key}` |"))).expect(key);
        assert!(row.contains(&format!("| {default} | {} |", if reloads { "yes" } else { "no" })), "{row}");
        assert_eq!(config("").needs_restart_for(&config(change)).is_empty(), reloads, "{change}");
    }
}
