//! The JSON Schema and the reference page, both made from the settings types and their doc comments.

mod as_written;
mod reference;

use apus_message::TopicPattern;
use apus_swiftlet_queues::QueuePattern;
use schemars::generate::SchemaSettings;
use serde_json::Value;

use super::Config;
use super::keys::Keys;

impl Config {
    /// A JSON Schema of one configuration file. It is of draft 7, which editors know best.
    pub fn json_schema() -> String {
        let mut schema = SchemaSettings::draft07().into_generator().into_root_schema_for::<Keys>();
        // Any file may be included, or leave `router` to one that it includes.
        schema.remove("required");
        as_written::widen(&mut schema);
        format!("{:#}\n", schema.as_value())
    }

    /// The Markdown page that lists every key.
    pub fn reference() -> String {
        let mut generator = SchemaSettings::draft2020_12().into_generator();
        // A type that only names the entries of a map gets no definition unless it is asked for.
        generator.subschema_for::<(QueuePattern, TopicPattern)>();
        reference::page(generator.into_root_schema_for::<Keys>().as_value())
    }
}

/// The doc comment, without the line breaks of the source.
fn description(schema: &Value) -> String {
    schema["description"].as_str().unwrap_or_default().replace('\n', " ")
}

/// Serde's default for a section or an unset key says nothing to a reader.
fn default(schema: &Value) -> Option<&Value> {
    let default = &schema["default"];
    let is_blank = default.is_null() || default.is_object() || default.as_array().is_some_and(Vec::is_empty);
    (!is_blank).then_some(default)
}

/// `type` may be one name or a list of them.
fn has_type(schema: &Value, name: &str) -> bool {
    schema["type"] == name || elements(&schema["type"]).any(|listed| listed == name)
}

fn elements(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}
