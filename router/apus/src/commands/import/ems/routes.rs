//! Routes with their zones and selectors, and the durables.

use std::collections::BTreeMap;

use apus_message::RouterName;

use super::server::{Object, Property, Server};
use super::settings::Settings;
use super::url::Url;
use super::{NO_COUNTERPART, destinations};
use crate::commands::import::draft::{Draft, Section};
use crate::commands::import::names;
use crate::commands::import::yaml::Value;

/// Each route of a zone lists the others.
const MAX_ZONE_ROUTES: usize = 256;

pub fn import(server: &Server, settings: &Settings, draft: &mut Draft) {
    let mut one_hop_zones = BTreeMap::<&str, Vec<(RouterName, &Object)>>::new();
    for (name, route) in &server.routes {
        let peer = match names::router(name) {
            _ if !settings.routes => {
                Err("`routing` is not enabled in tibemsd.conf, so EMS did not use it".into())
            }
            _ if *name == settings.name => Err("it leads to this server".into()),
            peer => peer,
        };
        let Some(peer) = draft.accept(&route.place, format_args!("route `{name}`"), peer) else { continue };
        draft.put(Section::StaticRoutes, name, Value::EMPTY, &route.place);
        // A route without a URL is passive: the other server dials.
        if let Some(url) = route.get("url").filter(|url| !url.value.is_empty()) {
            import_connector(name, url, draft);
        }
        import_properties(name, route, draft);
        if route.get("zone_type").is_some_and(|kind| kind.value.eq_ignore_ascii_case("1hop")) {
            let zone = route.get("zone_name").map_or("", |zone| &zone.value);
            one_hop_zones.entry(zone).or_default().push((peer, route));
        }
    }
    for zone in one_hop_zones.values() {
        import_one_hop_zone(zone, zone.len() == server.routes.len(), draft);
    }
    for ((name, topic), durable) in &server.durables {
        let imported = import_durable(name, topic, durable, draft);
        draft.accept(&durable.place, format_args!("durable `{name}`"), imported);
    }
}

fn import_connector(name: &str, property: &Property, draft: &mut Draft) {
    let place = &property.place;
    let Some(urls) =
        draft.accept(place, format_args!("the connector of route `{name}`"), Url::list(&property.value))
    else {
        return;
    };
    let Url { tls, host, port } = &urls[0];
    if urls.iter().any(|url| *url != urls[0]) {
        draft.note(place, format!("route `{name}` dials only its first URL, as Apus has no standby server"));
    }
    if *tls {
        draft.note(place, format!("route `{name}` uses TLS; name its authority in `tls.ca`, in PEM"));
    }
    let url = format!(
        "{}://{}:{port}",
        if *tls { "https" } else { "http" },
        host.as_deref().unwrap_or("127.0.0.1")
    );
    draft.put(Section::Connectors, name, Value::field("url", url), place);
}

fn import_properties(name: &str, route: &Object, draft: &mut Draft) {
    // By direction and topic. A later selector replaces an earlier one.
    let mut selectors = BTreeMap::<&str, BTreeMap<&str, Value>>::new();
    for Property { key, value, selector, place } in &route.properties {
        let direction = match key.as_str() {
            "url" | "zone_name" => continue,
            "zone_type" if ["1hop", "mhop"].iter().any(|kind| value.eq_ignore_ascii_case(kind)) => continue,
            "incoming_topic" => "incoming-selectors",
            "outgoing_topic" => "outgoing-selectors",
            _ => {
                let reason =
                    if key.starts_with("ssl_") { "links use the `tls` section" } else { NO_COUNTERPART };
                draft.leave_out(place, format!("`{key}` of route `{name}`"), reason);
                continue;
            }
        };
        let selector = destinations::pattern(value)
            .and_then(|_| names::selector(selector.as_deref().unwrap_or_default()))
            .and_then(|selector| selector.ok_or_else(|| "it has no selector".into()));
        if let Some(selector) =
            draft.accept(place, format_args!("`{key}={value}` of route `{name}`"), selector)
            && selectors.entry(direction).or_default().insert(value, selector).is_some()
        {
            draft.note(place, format!("this replaces the earlier `{key}={value}` of route `{name}`"));
        }
    }
    for (direction, selectors) in selectors {
        draft.put(Section::Links, name, Value::field(direction, Value::map(selectors)), &route.place);
    }
}

/// In such a zone, what comes over one route does not go on over another. It does go on into other zones.
fn import_one_hop_zone(zone: &[(RouterName, &Object)], is_only_zone: bool, draft: &mut Draft) {
    for (peer, route) in zone {
        let (keys, note) = if is_only_zone || zone.len() > MAX_ZONE_ROUTES {
            let note = "a one-hop route now reaches only its neighbour; remove `max-hops` if other zones lie behind it";
            (Value::field("max-hops", 1), note)
        } else if zone.len() == 1 {
            continue;
        } else {
            let others = zone.iter().filter(|(other, _)| other != peer).map(|(other, _)| other.as_str());
            let note =
                "a one-hop zone is kept apart only on this router; its other members need their filters too";
            (Value::field("announce", Value::field("exclude-via", Value::list(others))), note)
        };
        draft.put(Section::Links, peer.as_str(), keys, &route.place);
        draft.remark(&route.place, note);
    }
}

/// A durable with `route` is another server's standing interest in a topic.
fn import_durable(name: &str, topic: &str, durable: &Object, draft: &mut Draft) -> Result<(), String> {
    if durable.get("route").is_none() {
        return Err(
            "a subscription begins when its client first subscribes, so start that before the publishers"
                .into(),
        );
    }
    destinations::pattern(topic)?;
    let route = Value::field("subscriptions", Value::field(topic, Value::EMPTY));
    draft.put(Section::StaticRoutes, names::router(name)?.as_str(), route, &durable.place);
    Ok(())
}
