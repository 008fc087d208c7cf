//! Which keys a running router can take a new value for.

use std::collections::BTreeSet;

use serde_json::Value;

use super::keys::Keys;

const RELOADABLE: [&str; 9] = [
    "auto-create",
    "global",
    "queues",
    "topics",
    "jndi",
    "bridges",
    "trace",
    "routing.connectors",
    "routing.static-routes",
];

/// The keys outside `RELOADABLE` that differ, so a new key needs a restart until it is listed.
pub fn fixed_differences(old: &Keys, new: &Keys) -> Vec<String> {
    let tree = |keys| serde_json::to_value(keys).expect("settings are maps, lists and text");
    let mut differences = Vec::new();
    compare("", &tree(old), &tree(new), &mut differences);
    differences
}

fn compare(path: &str, old: &Value, new: &Value, differences: &mut Vec<String>) {
    match (old, new) {
        _ if old == new || RELOADABLE.contains(&path) => {}
        (Value::Object(old_keys), Value::Object(new_keys)) => {
            for key in old_keys.keys().chain(new_keys.keys()).collect::<BTreeSet<_>>() {
                compare(format!("{path}.{key}").trim_start_matches('.'), &old[key], &new[key], differences);
            }
        }
        _ => differences.push(path.into()),
    }
}
