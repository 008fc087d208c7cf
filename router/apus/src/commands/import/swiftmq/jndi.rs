//! `sys$jndi`: aliases, remote queues and replications.

use apus_message::Address;

use super::xml::Element;
use super::{NO_COUNTERPART, Router};
use crate::commands::import::draft::{Draft, Section};
use crate::commands::import::names;
use crate::commands::import::yaml::Value;

pub fn import(router: &Router<'_>, draft: &mut Draft) {
    for alias in router.items("sys$jndi", "aliases") {
        let target = alias_target(router, alias, draft);
        let Some(target) = alias.accept(target, draft) else { continue };
        draft.put(Section::Aliases, alias.name(), target, &alias.place);
    }
    for queue in router.items("sys$jndi", "remote-queues") {
        let parts = queue.name().split_once('@').ok_or("its name has no `@router`".to_owned());
        let checked = parts.and_then(|(name, home)| names::single(name).and(names::router(home)));
        if queue.accept(checked, draft).is_some() {
            draft.put(Section::RemoteQueues, queue.name(), queue.name(), &queue.place);
        }
    }
    for replication in router.items("sys$jndi", "jndi-replications") {
        let keys = replication_keys(replication, draft);
        if let Some(keys) = replication.accept(keys, draft) {
            draft.put(Section::Replications, replication.name(), keys, &replication.place);
        }
    }
}

fn alias_target<'a>(router: &Router<'_>, alias: &'a Element, draft: &Draft) -> Result<&'a str, String> {
    names::alias(alias.name(), draft)?;
    let target = alias.text("map-to").ok_or("it has no `map-to`")?;
    target.parse::<Address>().map_err(|error| error.to_string())?;
    // With its router, a factory's name would be taken for a queue's.
    let local = router.local(target);
    Ok(if local != alias.name() && draft.get(Section::Factories, local).is_some() { local } else { target })
}

fn replication_keys(replication: &Element, draft: &mut Draft) -> Result<Value, String> {
    names::key(replication.name())?;
    let properties = replication.items("environment-properties");
    let value = |name: &str| properties.iter().find(|property| property.name() == name)?.text("value");
    let url = value("java.naming.provider.url").filter(|url| url.starts_with("ldap"));
    let url = url.ok_or("Apus replicates into LDAP, or into a properties file with `file`")?;
    let mut enabled = replication.flag("enabled", false, draft);
    for property in &properties {
        match property.name().strip_prefix("java.naming.") {
            Some("provider.url" | "factory.initial" | "security.authentication") => property.take_all(),
            Some("security.principal" | "security.credentials" | "security.protocol") => {
                let reason = "give the replication its `bind-dn`, `password` and any TLS, and then enable it";
                property.leave_out(reason, draft);
                enabled = false;
            }
            _ => property.leave_out(NO_COUNTERPART, draft),
        }
    }
    // Without a context, SwiftMQ writes directly below the URL's base.
    let context = replication.text("destination-context").unwrap_or_default();
    let mut keys =
        vec![("enabled", enabled.into()), ("url", url.into()), ("destination-context", context.into())];
    for key in ["name-prefix", "keepalive-lookup-name"] {
        keys.extend(replication.text(key).map(|text| (key, text.into())));
    }
    let interval = replication.limit("keepalive-interval", draft);
    keys.extend(interval.map(|milliseconds| ("keepalive-interval", format!("{milliseconds}ms").into())));
    Ok(Value::map(keys))
}
