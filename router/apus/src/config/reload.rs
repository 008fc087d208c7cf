//! Which keys a running router can take a new value for.

use std::collections::BTreeSet;

use serde_json::Value;

use super::keys::Keys;

/// The configuration reference is made from this list too.
pub const RELOADABLE: &[&str] = &[
    "include",
    "tls",
    "auth",
    "auto-create",
    "global",
    "queues",
    "topics",
    "jndi",
    "bridges",
    "trace",
    "routing.connectors",
    "routing.links",
    "routing.outbox",
    "routing.parking",
    "routing.static-routes",
];

/// The keys outside `RELOADABLE` that differ, so a new key needs a restart until it is listed.
pub fn fixed_differences(old: &Keys, new: &Keys) -> Vec<String> {
    let tree = |keys| serde_json::to_value(keys).expect("settings are maps, lists and text");
    // Open connections and links would go on as they were let in.
    let mut differences =
        Vec::from_iter((old.auth.is_enforced() != new.auth.is_enforced()).then(|| "auth".into()));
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
