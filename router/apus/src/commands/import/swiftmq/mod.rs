//! SwiftMQ's routerconfig.xml. Each part takes what it understands, and the rest is listed.

mod access;
mod clients;
mod destinations;
mod jndi;
mod routing;
mod xml;

use std::path::Path;

use self::xml::Element;
use super::Options;
use super::draft::Draft;
use super::input::Input;
use super::names;

const NO_COUNTERPART: &str = "Apus has no such setting";

struct Router<'a> {
    root: &'a Element,
    name: &'a str,
}

impl<'a> Router<'a> {
    fn swiftlet(&self, name: &str) -> Option<&'a Element> {
        let mut swiftlets = self.root.children.iter().filter(|child| child.tag == "swiftlet");
        swiftlets.find(|swiftlet| swiftlet.name() == name).map(Element::taken)
    }

    /// The items of one of a swiftlet's lists.
    fn items(&self, swiftlet: &str, list: &str) -> Vec<&'a Element> {
        self.swiftlet(swiftlet).map(|swiftlet| swiftlet.items(list)).unwrap_or_default()
    }

    /// `name@router` without the router, if that is this one.
    fn local<'n>(&self, name: &'n str) -> &'n str {
        name.split_once('@').filter(|(_, router)| *router == self.name).map_or(name, |(name, _)| name)
    }
}

pub fn import(file: &Path, options: &Options, draft: &mut Draft) -> Result<(), String> {
    let root = xml::parse(&Input::require(file)?)?;
    let place = &root.place;
    if root.tag != "router" {
        return Err(format!("{place}: this is no routerconfig.xml, which begins with `<router name=...>`"));
    }
    let router = Router { root: root.taken(), name: root.name() };
    if router.name.is_empty() && options.name.is_none() {
        return Err(format!(
            "{place}: `<router>` has no name; import routerconfig.xml itself, or give --name"
        ));
    }
    names::name_router(router.name, options, place, draft)?;
    // These say how SwiftMQ loads itself.
    root.ignore(&["kernelpath", "release", "startorder"]);

    let link_password = routing::import(&router, draft);
    clients::import(&router, options, draft);
    let composites = destinations::import(&router, draft);
    jndi::import(&router, draft);
    access::import(&router, &composites, link_password, draft);
    list_the_rest(&root, draft);
    Ok(())
}

fn list_the_rest(element: &Element, draft: &mut Draft) {
    if element.is_taken() {
        for key in element.untaken_attributes() {
            draft.leave_out(&element.place, format!("`{key}` of {element}"), reason(key));
        }
    } else if element.tag == "swiftlet" {
        if element.has_settings() {
            draft.leave_out(&element.place, element, reason(element.name()));
        }
        return;
    } else if element.has_attributes() {
        return draft.leave_out(&element.place, element, reason(&element.tag));
    }
    element.children.iter().for_each(|child| list_the_rest(child, draft));
}

/// Why a swiftlet, an element or an attribute is left out.
fn reason(name: &str) -> &'static str {
    match name {
        "sys$log" | "sys$trace" => "Apus logs to standard error, and has its own trace spaces",
        "sys$store" => {
            "Apus has its own journal in `data-dir`, and always syncs it; stored messages do not move"
        }
        "sys$threadpool" | "sys$net" | "sys$timer" => "Apus needs no such tuning",
        "sys$mgmt" => "Apus is managed by the apus command and its console",
        "sys$mqtt" => "Apus does not speak MQTT",
        "sys$xa" => "Apus has no XA",
        "sys$streams" | "sys$scheduler" | "sys$deploy" | "sys$jac" | "intravm-connection-factory" => {
            "Apus runs no scripts, jobs or applications"
        }
        "xt$bridge" => "write its bridges under `bridges.foreign`",
        "ha-router" | "hostname2" | "port2" => "Apus has no standby instance",
        "clustered-queue" => {
            "Apus does not spread a queue; its consumers on any router can share one queue instead"
        }
        "router-name-filter" => "use `global: false` on the topic, or `incoming-selectors` on the link",
        "persistence-mode" => "each message keeps its own delivery mode",
        "flowcontrol-start-queuesize" => "producers are slowed only by `max-messages` and `max-bytes`",
        "generate-new-message-id" | "change-destination" => "a bridge's copies are not changed",
        "use-compression" => "set `compression: true` under `routing.links`, for the neighbour's name",
        "retry-time" => "a link is dialled again within 5 s",
        _ if name.contains('$') => "Apus has no such swiftlet",
        _ => NO_COUNTERPART,
    }
}
