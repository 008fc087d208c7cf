//! Connection factories, and the further JNDI names that scripts make.

use super::NO_COUNTERPART;
use super::server::{Object, Property, Server};
use super::settings::Settings;
use super::url::Url;
use crate::commands::import::draft::{Draft, Section};
use crate::commands::import::names;
use crate::commands::import::yaml::Value;

pub fn import(server: &Server, settings: &Settings, draft: &mut Draft) {
    for (name, factory) in &server.factories {
        let keys = names::single(name).and_then(|_| factory_keys(name, factory, settings, draft));
        if let Some(keys) = draft.accept(&factory.place, format_args!("factory `{name}`"), keys) {
            names::factory(name, keys, &factory.place, draft);
        }
    }
    // A destination is found by its own name anyway.
    for (name, (kind, target, place)) in
        server.jndi_names.iter().filter(|(name, (_, target, _))| *name != target)
    {
        let checked = names::alias(name, draft).and(names::single(target));
        if draft.accept(place, format_args!("JNDI name `{name}`"), checked).is_some() {
            let target = kind.map_or(target.clone(), |kind| format!("{kind}:{target}"));
            draft.put(Section::Aliases, name, target, place);
        }
    }
}

fn factory_keys(
    name: &str,
    factory: &Object,
    settings: &Settings,
    draft: &mut Draft,
) -> Result<Vec<(&'static str, Value)>, String> {
    let (mut keys, mut options) = (Vec::new(), Vec::new());
    let mut reconnects = false;
    if let Some(property) = factory.get("url") {
        let urls = Url::list(&property.value)?;
        keys.extend(client_url(&urls[0], settings)?.map(|url| ("url", url.into())));
        // An EMS client reconnects only if it has two URLs, even two equal ones.
        reconnects = urls.len() > 1;
        if urls.iter().any(|url| *url != urls[0]) {
            let text =
                format!("factory `{name}` reconnects to its first URL only, as Apus has no standby server");
            draft.note(&property.place, text);
        }
    }
    for Property { key, value, place, .. } in &factory.properties {
        let option = match key.as_str() {
            "url" => continue,
            _ if value.is_empty() && key.starts_with("ssl_") => continue,
            "clientid" => {
                keys.retain(|(key, _)| *key != "client-id");
                keys.extend((!value.is_empty()).then(|| ("client-id", value.as_str().into())));
                continue;
            }
            "type" if value.to_ascii_lowercase().starts_with("xa") => {
                Err("Apus has no XA, so the factory is a plain one")
            }
            "type" => continue,
            "connect_attempt_timeout" => Ok("transport.connectTimeout"),
            "connect_attempt_count" if reconnects => Ok("failover.startupMaxReconnectAttempts"),
            "reconnect_attempt_count" if reconnects => Ok("failover.maxReconnectAttempts"),
            "reconnect_attempt_delay" if reconnects => Ok("failover.reconnectDelay"),
            _ if key.contains("connect_attempt") => {
                Err("Qpid JMS has one pause and one time-out, and retries only with `failover`")
            }
            _ => Err(NO_COUNTERPART),
        };
        let option =
            option.and_then(|option| Ok((option, value.parse::<u64>().map_err(|_| "it is no number")?)));
        if let Some((option, number)) =
            draft.accept(place, format_args!("`{key}` of factory `{name}`"), option)
        {
            options.retain(|(known, _)| *known != option);
            options.push((option, number.into()));
        }
    }
    if reconnects {
        keys.push(("failover", Value::List(Vec::new())));
    }
    if factory.get("reconnect_attempt_delay").is_some() && reconnects {
        options.push(("failover.useReconnectBackOff", false.into()));
    }
    keys.extend((!options.is_empty()).then(|| ("options", Value::map(options))));
    Ok(keys)
}

/// `None` for the router's own. Other routers are taken to have the same AMQP port.
fn client_url(url: &Url, settings: &Settings) -> Result<Option<String>, &'static str> {
    match &url.host {
        _ if url.tls => Err("it used TLS; add it with an amqps:// `url` once the router has a certificate"),
        Some(host) if !url.is_on_this_machine() => Ok(Some(format!("amqp://{host}:{}", settings.amqp_port))),
        _ if settings.old_ports.contains(&url.port) => Ok(None),
        _ => Err("it leads to another server on this machine; add it with that router's `url`"),
    }
}
