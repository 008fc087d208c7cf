//! The JMS and AMQP listeners, which become one, and the connection factories.

use super::Router;
use super::xml::Element;
use crate::commands::import::draft::{Draft, Section};
use crate::commands::import::listeners::{self, AMQP_PORT, GRPC_PORT, LOOPBACK, Listener, NEEDS_CERTIFICATE};
use crate::commands::import::yaml::Value;
use crate::commands::import::{Options, names};

/// Whether a listener, a connector or a template makes its sockets in another way than the plain one.
pub fn uses_tls(element: &Element) -> bool {
    element.text("socketfactory-class").is_some_and(|class| class != "com.swiftmq.net.PlainSocketFactory")
}

pub fn listener(element: &Element, tls: bool) -> Listener {
    let address = listeners::bind_address(element.text("bindaddress"));
    let address = match element.items("host-access-list").is_empty() {
        _ if tls => Err(NEEDS_CERTIFICATE.into()),
        false => {
            Err("Apus has no host access list; let a firewall admit those hosts, and then open the port"
                .into())
        }
        true => address,
    };
    Listener { place: element.place.clone(), address }
}

pub fn port(element: &Element, draft: &mut Draft) -> Option<u16> {
    let port = u16::try_from(element.number("port", draft)?).map_err(|_| "a port is between 0 and 65535");
    draft.accept(&element.place, format_args!("`port` of {element}"), port)
}

pub fn import(router: &Router<'_>, options: &Options, draft: &mut Draft) {
    let (jms, amqp) = (router.items("sys$jms", "listeners"), router.items("sys$amqp", "listeners"));
    let tls_templates = tls_templates(router);
    let amqp_uses_tls =
        |element: &Element| tls_templates.contains(&element.text("connection-template").unwrap_or("default"));
    let old: Vec<Listener> = (jms.iter().map(|element| listener(element, uses_tls(element))))
        .chain(amqp.iter().map(|element| listener(element, amqp_uses_tls(element))))
        .collect();
    let (chosen, address) = listeners::choose(&old, draft);
    let place = old.get(chosen).map_or(&router.root.place, |listener| &listener.place);

    let main = amqp.iter().position(|element| !amqp_uses_tls(element)).unwrap_or(0);
    let amqp_ports: Vec<u16> = amqp.iter().map(|element| port(element, draft).unwrap_or(AMQP_PORT)).collect();
    let wanted = options.amqp_port.or(amqp_ports.get(main).copied()).unwrap_or(AMQP_PORT);
    let amqp_port = listeners::listen(Section::Amqp, address, wanted, place, draft);
    for (_, element) in amqp.iter().enumerate().filter(|&(index, _)| index != main) {
        draft
            .note(&element.place, format!("the clients of {element} move to the one AMQP port, {amqp_port}"));
    }

    // That keeps routers on one machine apart, and the usual one is where the apus command looks.
    let jms_ports: Vec<u16> = jms.iter().filter_map(|element| port(element, draft)).collect();
    let grpc_port = options.grpc_port.or(jms_ports.first().copied()).unwrap_or(GRPC_PORT);
    listeners::listen(Section::Grpc, LOOPBACK, grpc_port, place, draft);

    for element in &jms {
        draft.note(
            &element.place,
            format!("the clients of {element} move to Qpid JMS and the AMQP port, {amqp_port}"),
        );
        for factory in element.items("connection-factories") {
            import_factory(router, factory, draft);
        }
    }
    if let Some(host) = jms.get(chosen).and_then(|element| element.text("connectaddress")) {
        let host = listeners::url_host(host).ok_or("it is no host");
        if let Some(host) = draft.accept(place, "`connectaddress`", host) {
            draft.put(Section::Amqp, "advertise", format!("amqp://{host}:{amqp_port}"), place);
        }
    }
}

/// The names of the AMQP connection templates that have TLS.
fn tls_templates<'a>(router: &Router<'a>) -> Vec<&'a str> {
    let children = router.swiftlet("sys$amqp").into_iter().flat_map(|swiftlet| &swiftlet.children);
    let mut names = Vec::new();
    for declarations in children.filter(|child| child.tag == "declarations") {
        let templates = declarations.taken().items("connection-templates").into_iter();
        names.extend(templates.filter(|template| uses_tls(template)).map(Element::name));
        // Apus has only the JMS mapping, which a transformer without a class stands for.
        for transformer in declarations.children.iter().filter(|child| child.tag == "transformer") {
            transformer.items("default-inbound-transformers");
            transformer.items("default-outbound-transformers");
        }
    }
    names
}

fn import_factory(router: &Router<'_>, factory: &Element, draft: &mut Draft) {
    let name = router.local(factory.name());
    if factory.accept(names::single(name), draft).is_none() {
        return;
    }
    let (mut keys, mut options) = (Vec::new(), Vec::new());
    keys.extend(factory.text("jms-client-id").map(|id| ("client-id", id.into())));
    let prefetch = factory.limit("smqp-consumer-cache-size", draft);
    options.extend(prefetch.map(|count| ("jms.prefetchPolicy.all", count.into())));

    let (retries, delay) =
        (factory.limit("reconnect-max-retries", draft), factory.limit("reconnect-delay", draft));
    if factory.flag("reconnect-enabled", retries.or(delay).is_some(), draft) {
        keys.push(("failover", Value::List(Vec::new())));
        options.push(("failover.maxReconnectAttempts", retries.unwrap_or(10).into()));
        options.push(("failover.reconnectDelay", delay.unwrap_or(10_000).into()));
        options.push(("failover.useReconnectBackOff", false.into()));
    }
    if !options.is_empty() {
        keys.push(("options", Value::map(options)));
    }
    names::factory(name, keys, &factory.place, draft);
}
