//! The reference page: a table for each settings type, under the first path of keys that leads to it.

use std::collections::BTreeMap;

use serde_json::Value;

use super::{default, description, elements, has_type};
use crate::config::reload::RELOADABLE;

const INTRODUCTION: &str = "\
# Configuration reference

<!-- `make config-reference` makes this page from the doc comments of the settings types. Edit those. -->

Every key of a router's file. [Configuration](configuration.md) describes the file itself, and [Values](#values) the
types. Where the default is blank, the key is unset or its list is empty. Reloads says whether a
[reload](configuration.md#reloading) can change the key; any other change takes a restart.
";

pub fn page(root: &Value) -> String {
    let mut page = Page { definitions: &root["$defs"], tables: Vec::new(), values: BTreeMap::new() };
    page.table("", root);
    let tables: String = page.tables.into_iter().map(|table| table.text).collect();
    let values: String = page.values.iter().map(|(name, form)| row(&[name, form])).collect();
    format!("{INTRODUCTION}{tables}\n## Values\n\n| Type | Written as |\n|---|---|\n{values}")
}

struct Page<'a> {
    definitions: &'a Value,
    tables: Vec<Table<'a>>,
    /// How each type of single value is written.
    values: BTreeMap<String, String>,
}

struct Table<'a> {
    settings: &'a Value,
    path: String,
    text: String,
}

impl<'a> Page<'a> {
    /// What a value can be, with references followed and without `null`.
    fn forms(&self, schema: &'a Value) -> Vec<&'a Value> {
        if let Some((_, name)) = schema["$ref"].as_str().and_then(|pointer| pointer.rsplit_once('/')) {
            self.forms(&self.definitions[name])
        } else if schema["anyOf"].is_array() {
            elements(&schema["anyOf"]).flat_map(|form| self.forms(form)).collect()
        } else {
            Vec::from_iter((schema["type"] != "null").then_some(schema))
        }
    }

    /// Adds the table unless it is there, and returns a link to it.
    fn table(&mut self, path: &str, settings: &'a Value) -> String {
        if let Some(table) = self.tables.iter().find(|table| std::ptr::eq(table.settings, settings)) {
            return link(&table.path);
        }
        let place = self.tables.len();
        self.tables.push(Table { settings, path: path.into(), text: String::new() });
        let mut text = match path {
            "" => "\n## Top level\n\n".into(),
            _ if path.contains('.') && !self.is_first_of_its_section(path) => format!("\n### {path}\n\n"),
            _ => format!("\n## {path}\n\n"),
        };
        if !path.is_empty() && settings["description"].is_string() {
            text += &format!("{}\n\n", description(settings));
        }
        text += "| Key | Type | Default | Reloads | Meaning |\n|---|---|---|---|---|\n";
        for (key, value) in settings["properties"].as_object().into_iter().flatten() {
            let path = if path.is_empty() { key.clone() } else { format!("{path}.{key}") };
            let default = match default(value) {
                _ if elements(&settings["required"]).any(|required| required == key) => "required".into(),
                Some(default) => format!("`{}`", in_yaml(default)),
                None => String::new(),
            };
            let (kind, meaning) = (self.kind(&path, value), self.meaning(value));
            text += &row(&[&format!("`{key}`"), &kind, &default, reloads(&path), &meaning]);
        }
        self.tables[place].text = text;
        link(path)
    }

    /// `queues` has no keys of its own, so the table of its entries heads the section.
    fn is_first_of_its_section(&self, path: &str) -> bool {
        let section = path.split('.').next();
        self.tables.iter().filter(|table| table.path.split('.').next() == section).count() == 1
    }

    fn kind(&mut self, path: &str, schema: &'a Value) -> String {
        let kinds: Vec<_> =
            self.forms(schema).into_iter().map(|form| self.kind_of_form(path, form)).collect();
        kinds.join(" or ")
    }

    fn kind_of_form(&mut self, path: &str, form: &'a Value) -> String {
        let choices: Vec<_> = choices(form).map(|(choice, _)| format!("`{}`", in_yaml(choice))).collect();
        if form["properties"].is_object() {
            self.table(path, form)
        } else if has_type(form, "object") {
            let (name, entry) = self.entries(form);
            let placeholder = match name.split(' ').next() {
                Some(word @ ("router" | "topic")) => word.to_uppercase(),
                _ => "NAME".into(),
            };
            format!("map from {name} to {}", self.kind(&format!("{path}.{placeholder}"), entry))
        } else if has_type(form, "array") {
            format!("list of {}", self.kind(&format!("{path}[]"), &form["items"]))
        } else if !choices.is_empty() {
            choices.join(", ")
        } else if let Some(title) = form["title"].as_str() {
            if self.is_defined(form) {
                self.values.insert(title.into(), description(form));
            }
            title.into()
        } else {
            let (name, written) = match () {
                () if has_type(form, "boolean") => ("switch", "`true` or `false`."),
                () if form["minimum"] == 1 => ("count", "A whole number above zero, in plain digits."),
                () if has_type(form, "integer") => ("number", "A whole number, in plain digits."),
                () => ("text", "Any single value, taken as it is written."),
            };
            self.values.insert(name.into(), written.into());
            name.into()
        }
    }

    fn defined(&self) -> impl Iterator<Item = &'a Value> + use<'a> {
        self.definitions.as_object().into_iter().flat_map(|definitions| definitions.values())
    }

    /// Whether it is a type of its own, whose description is not that of one key.
    fn is_defined(&self, form: &Value) -> bool {
        self.defined().any(|definition| std::ptr::eq(definition, form))
    }

    /// The type of a map's keys, of which the schema keeps only the pattern, and the schema of its values.
    fn entries(&mut self, map: &'a Value) -> (String, &'a Value) {
        let Some((pattern, entry)) = map["patternProperties"].as_object().and_then(|all| all.iter().next())
        else {
            return ("text".into(), &map["additionalProperties"]);
        };
        let key = self.defined().find(|definition| definition["pattern"] == *pattern);
        (key.map_or("text".into(), |key| self.kind_of_form("", key)), entry)
    }

    /// The key's description, and that of each value to choose from.
    fn meaning(&self, key: &'a Value) -> String {
        let choices =
            self.forms(key).into_iter().flat_map(choices).filter(|(_, meaning)| !meaning.is_empty());
        let choices: String =
            choices.map(|(choice, meaning)| format!("<br>`{}`: {meaning}", in_yaml(choice))).collect();
        description(key) + &choices
    }
}

/// The values of an enumeration, each with its description if it has one.
fn choices(form: &Value) -> impl Iterator<Item = (&Value, String)> {
    let groups = elements(&form["oneOf"]).chain([form]);
    groups.flat_map(|group| {
        let described = group.get("const").map(|choice| (choice, description(group)));
        elements(&group["enum"]).map(|choice| (choice, String::new())).chain(described)
    })
}

fn reloads(path: &str) -> &'static str {
    let is_within = |inner: &str, outer: &str| {
        inner.strip_prefix(outer).is_some_and(|rest| rest.is_empty() || rest.starts_with(['.', '[']))
    };
    if RELOADABLE.iter().any(|listed| is_within(path, listed)) {
        "yes"
    } else if RELOADABLE.iter().any(|listed| is_within(listed, path)) {
        "in part"
    } else {
        "no"
    }
}

fn link(path: &str) -> String {
    format!("[keys](#{})", path.replace(['.', '[', ']'], "").to_lowercase())
}

fn row(cells: &[&str]) -> String {
    let cells: String = cells.iter().map(|cell| format!(" {} |", cell.replace('|', r"\|"))).collect();
    format!("|{}\n", cells.replace("  |", " |"))
}

/// On one line. No default needs quotes.
fn in_yaml(value: &Value) -> String {
    match value {
        Value::String(text) => text.clone(),
        Value::Array(list) => format!("[{}]", list.iter().map(in_yaml).collect::<Vec<_>>().join(", ")),
        Value::Object(map) => {
            let entries: Vec<_> =
                map.iter().map(|(key, value)| format!("{key}: {}", in_yaml(value))).collect();
            format!("{{ {} }}", entries.join(", "))
        }
        other => other.to_string(),
    }
}
