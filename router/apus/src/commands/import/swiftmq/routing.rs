//! `sys$routing`, and the topic manager's static subscriptions.

use super::xml::Element;
use super::{Router, clients};
use crate::commands::import::draft::{Draft, Section};
use crate::commands::import::input::Place;
use crate::commands::import::yaml::Value;
use crate::commands::import::{listeners, names};

const DEFAULT_HOP_LIMIT: i64 = 3;
const DEFAULT_PORT: u16 = 4100;

/// Returns the place of a password that guards a link.
pub fn import(router: &Router<'_>, draft: &mut Draft) -> Option<Place> {
    for remote in router.items("sys$topicmanager", "static-remote-router-subscriptions") {
        import_subscriptions(remote, draft);
    }
    let swiftlet = router.swiftlet("sys$routing")?;
    let accepting = swiftlet.items("listeners");
    import_listeners(&accepting, draft);
    let mut dialling = swiftlet.items("connectors");
    dialling.retain(|connector| {
        let url = connector_url(connector, draft);
        let Some(url) = connector.accept(url, draft) else { return false };
        // A connector's name is only a label, but Apus refuses the router's own.
        let name = connector.name();
        let label = if name == router.name { format!("from-{name}") } else { name.into() };
        draft.put(Section::Connectors, &label, Value::field("url", url), &connector.place);
        true
    });
    for route in swiftlet.items("static-routes") {
        if let Some(name) = route.accept(names::router(route.name()), draft) {
            draft.put(Section::StaticRoutes, name.as_str(), Value::EMPTY, &route.place);
        }
    }
    swiftlet.items("filters").into_iter().for_each(|filter| import_filter(filter, draft));

    let links = [accepting, dialling].concat();
    let hop_limit = swiftlet.number("route-announce-hop-limit", draft).unwrap_or(DEFAULT_HOP_LIMIT);
    if hop_limit > 0 && !links.is_empty() {
        draft.put(Section::Links, "*", Value::field("max-hops", hop_limit.unsigned_abs()), &swiftlet.place);
    }
    let guarded: Vec<_> = links.into_iter().filter(|link| link.verbatim("password").is_some()).collect();
    for link in &guarded {
        let reason = "it is a secret; give each neighbour a `secret` under `auth.routers`";
        draft.leave_out(&link.place, format!("the password of {link}"), reason);
    }
    guarded.first().map(|link| link.place.clone())
}

fn import_listeners(elements: &[&Element], draft: &mut Draft) {
    let old: Vec<_> =
        elements.iter().map(|element| clients::listener(element, clients::uses_tls(element))).collect();
    let (chosen, address) = listeners::choose(&old, draft);
    for (index, element) in elements.iter().enumerate() {
        let port = clients::port(element, draft).unwrap_or(DEFAULT_PORT);
        if index == chosen {
            listeners::listen(Section::Routing, address, port, &element.place, draft);
        } else {
            draft.note(
                &element.place,
                format!("routers that dial port {port} move to the one `routing.listen`"),
            );
        }
    }
}

fn connector_url(connector: &Element, draft: &mut Draft) -> Result<String, String> {
    names::key(connector.name())?;
    if !connector.flag("enabled", true, draft) {
        return Err("it is not enabled".into());
    }
    let host =
        connector.text("hostname").and_then(listeners::url_host).ok_or("it has no valid `hostname`")?;
    let port = clients::port(connector, draft).ok_or("it has no valid `port`")?;
    if !clients::uses_tls(connector) {
        return Ok(format!("http://{host}:{port}"));
    }
    draft.note(&connector.place, format!("{connector} uses TLS; name its authority in `tls.ca`, in PEM"));
    Ok(format!("https://{host}:{port}"))
}

/// A filter has the name of the neighbour to which routes are announced.
fn import_filter(filter: &Element, draft: &mut Draft) {
    let Some(neighbour) = filter.accept(names::router(filter.name()), draft) else { return };
    let key = match filter.text("type").unwrap_or_default() {
        "include_by_destination" => "include",
        "exclude_by_destination" => "exclude",
        "include_by_hop" => "include-via",
        "exclude_by_hop" => "exclude-via",
        _ => return filter.leave_out("its `type` is none of SwiftMQ's four", draft),
    };
    if key.ends_with("-via") {
        draft.remark(
            &filter.place,
            "a filter by hop now looks at the whole path, not only at its first router",
        );
    }
    let routers = filter.items("routers").into_iter();
    let routers = routers.filter_map(|router| router.accept(names::router(router.name()), draft));
    let announce = Value::field(key, Value::list(routers.map(String::from)));
    draft.put(Section::Links, neighbour.as_str(), Value::field("announce", announce), &filter.place);
}

fn import_subscriptions(remote: &Element, draft: &mut Draft) {
    let Some(router) = remote.accept(names::router(remote.name()), draft) else { return };
    let mut topics = Vec::new();
    for subscription in remote.items("static-topic-subscriptions") {
        let Some(topic) = subscription.accept(names::single(subscription.name()), draft) else { continue };
        if !subscription.flag("keep-on-unsubscribe", false, draft) {
            let text = "a static subscription now stays also after the other router has unsubscribed";
            draft.remark(&subscription.place, text);
        }
        topics.extend([(topic.to_string(), Value::EMPTY), (format!("{topic}.>"), Value::EMPTY)]);
    }
    let route = Value::field("subscriptions", Value::map(topics));
    draft.put(Section::StaticRoutes, router.as_str(), route, &remote.place);
}
