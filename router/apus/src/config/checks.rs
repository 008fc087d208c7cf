//! What no single settings type can check by itself.

use std::net::SocketAddr;

use apus_kernel::{RouterSettings, check_exposure};

use super::error::Problem;
use super::keys::Keys;

pub fn check(keys: &Keys) -> Result<(), Problem> {
    let ceiling = RouterSettings::MESSAGE_SIZE_CEILING;
    if keys.max_message_size > ceiling {
        let problem = format!("{} is above the limit of {ceiling}", keys.max_message_size);
        return Err(Problem::at(&["max-message-size"], problem));
    }
    if keys.limits.memory.0 / 2 < keys.max_message_size.0 {
        let (memory, message) = (keys.limits.memory, keys.max_message_size);
        let problem = format!(
            "{memory} is less than twice `max-message-size` ({message}); raise the one or lower the other"
        );
        return Err(Problem::at(&["limits", "memory"], problem));
    }
    if keys.data_dir.as_os_str().is_empty() {
        return Err(Problem::at(&["data-dir"], "expected the path of a directory, found \"\""));
    }
    check_listeners(keys)?;
    check_peers(keys)?;
    for (name, replication) in &keys.jndi.replications {
        replication.check().map_err(|problem| Problem::at(&["jndi", "replications", name], problem))?;
    }
    keys.bridges.check().map_err(|(path, problem)| {
        path.iter().rfold(Problem::at(&[], problem), Problem::under).under("bridges")
    })?;
    keys.jndi.check().map_err(|(alias, problem)| Problem::at(&["jndi", "aliases", &alias], problem))
}

fn check_listeners(keys: &Keys) -> Result<(), Problem> {
    let mut taken: Vec<(&str, SocketAddr)> = Vec::new();
    for (section, address) in [
        ("amqp", keys.amqp.listen),
        ("grpc", keys.grpc.listen),
        ("management", keys.management.listen),
        ("routing", keys.routing.listen),
    ] {
        let Some(address) = address else { continue };
        let key = [section, "listen"];
        check_exposure(address, keys.auth.permits_exposure()).map_err(|error| Problem::at(&key, error))?;
        if let Some((other, _)) =
            taken.iter().find(|&&(_, other)| covers(address, other) || covers(other, address))
        {
            let problem =
                format!("port {} is also that of `{other}.listen`; give each its own", address.port());
            return Err(Problem::at(&key, problem));
        }
        taken.push((section, address));
    }
    Ok(())
}

/// Whether a listener on `bound` takes the connections to `address`. `[::]` takes those of IPv4 too.
fn covers(bound: SocketAddr, address: SocketAddr) -> bool {
    let wildcard = bound.ip().is_unspecified() && (bound.is_ipv6() || address.is_ipv4());
    bound.port() != 0 && bound.port() == address.port() && (wildcard || bound.ip() == address.ip())
}

fn check_peers(keys: &Keys) -> Result<(), Problem> {
    let own = keys.router.as_str();
    let itself = format!("`{own}` is this router; name another");
    if keys.routing.static_routes.keys().any(|router| router.as_str() == own) {
        return Err(Problem::at(&["routing", "static-routes", own], itself));
    }
    for (router, route) in &keys.routing.static_routes {
        if route.via.as_ref() == Some(&keys.router) {
            return Err(Problem::at(&["routing", "static-routes", router.as_str(), "via"], itself));
        }
    }
    for (name, connector) in &keys.routing.connectors {
        if name.as_str() == own {
            return Err(Problem::at(&["routing", "connectors", own], itself));
        }
        let url = String::from(connector.url.clone()).replace("localhost", "127.0.0.1");
        let dialled = url.split_once("://").and_then(|(_, address)| address.parse::<SocketAddr>().ok());
        let dials_itself = keys.routing.listen.zip(dialled).is_some_and(|(listen, dialled)| {
            covers(listen, dialled) && (dialled.ip().is_loopback() || dialled == listen)
        });
        if dials_itself {
            let problem = "this is the router's own `routing.listen`; give that of another router";
            return Err(Problem::at(&["routing", "connectors", name.as_str(), "url"], problem));
        }
    }
    Ok(())
}
