//! Turns what a caller asks for into what is stored: short forms are spelled out, and a user's password is hashed.

use apus_kernel::Secret;
use apus_kernel::services::{AdminError, Principal, Right};
use apus_message::{Address, Kind};
use serde_json::{Map, Value, json};

use super::Answer;
use crate::config::{Entry, ObjectId};

/// As in addresses, a queue's or a topic's name may spell out its kind.
pub fn id(kind: &str, name: &str) -> ObjectId {
    let prefix = match kind {
        "queue" | "remote-queue" => "queue:",
        "topic" => "topic:",
        _ => "",
    };
    ObjectId { kind: kind.into(), name: name.strip_prefix(prefix).unwrap_or(name).into() }
}

pub fn read(asker: &Principal, kind: &str, name: &str, settings: &str) -> Answer<(Entry, Value)> {
    let mut settings = match settings.trim() {
        "" | "null" => json!({}),
        text => serde_json::from_str(text)
            .map_err(|error| AdminError::invalid(format!("the settings are not JSON: {error}")))?,
    };
    if let Value::Object(keys) = &mut settings {
        spell_out(kind, keys).map_err(AdminError::invalid)?;
    }
    let entry = Entry::read(kind, &id(kind, name).name, &settings).map_err(AdminError::invalid)?;
    check_dead_letter_queue(asker, &entry)?;
    Ok((entry, settings))
}

fn spell_out(kind: &str, keys: &mut Map<String, Value>) -> Result<(), String> {
    for (key, value) in keys.iter_mut() {
        let is_list = matches!(
            (kind, key.as_str()),
            ("group", _) | ("user", "groups") | ("connection-factory", "failover")
        );
        if let Some(text) = value.as_str().filter(|_| is_list) {
            *value = text.split(',').map(str::trim).filter(|item| !item.is_empty()).collect();
        }
    }
    if kind == "bridge" && !keys.contains_key("targets") {
        let target = std::mem::take(keys);
        keys.insert("targets".into(), json!([target]));
    }
    if kind == "user"
        && let Some(password) = keys.remove("password")
    {
        let password = password
            .as_str()
            .filter(|text| !text.is_empty())
            .ok_or("a `password` is a text, and not empty")?;
        if keys
            .insert(
                "password-hash".into(),
                apus_swiftlet_auth::hash_password(&Secret(password.into())).into(),
            )
            .is_some()
        {
            return Err("it has both a password and a `password-hash`; choose one".into());
        }
    }
    Ok(())
}

/// Dead letters move with this router's own rights, which the caller must not borrow.
fn check_dead_letter_queue(asker: &Principal, entry: &Entry) -> Answer<()> {
    let Some(target) = entry.shown["dead-letter-queue"].as_str() else { return Ok(()) };
    let target = target.parse::<Address>()?.or_kind(Some(Kind::Queue));
    Ok(asker.check(Right::Administer, &target).or_else(|_| asker.check(Right::Send, &target))?)
}
