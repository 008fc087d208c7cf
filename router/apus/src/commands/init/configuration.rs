//! A router's `apus.yaml`, written as text because its comments are for the operator.

use std::net::SocketAddr;

use serde_json::Value;

use super::network::{Network, Site, Topology};

const ROUTER_GROUP: &str = r#"    # May use every queue and topic here, and read reports.
    routers:
      send: [">"]
      receive: [">"]
      announce: [">"]
      monitor: [">"]
"#;

const MANAGER_GROUP: &str = r#"    # Its administrators may change this router, by `--router` or the console.
    managing-routers:
      administer: [">@*"]
      send: [">@*"]
      receive: [">@*"]
      create: [">@*"]
      lookup: [">@*"]
"#;

/// JSON's strings are YAML's too, and keep a router called `null` a name.
fn text(value: impl ToString) -> String {
    Value::from(value.to_string().replace("${", "$${")).to_string()
}

pub fn write(network: &Network, site: &Site) -> String {
    let (name, ports) = (text(&site.name), site.ports());
    let data_dir = match &network.layout.data_dir {
        Some(parent) => text(format!("{}/{}", parent.trim_end_matches('/'), site.name)),
        None => "data".into(),
    };
    let [amqp, grpc, management] = [ports.amqp, ports.grpc, ports.management].map(|port| listen(site, port));
    let advertise = text(site.host.url("amqps", ports.amqp));
    let (routing, trust) = (routing(network, site), trust(network, site));
    format!(
        "\
# Paths start at this file. `apus check --config apus.yaml` validates it, and `apus reload` applies it.
router: {name}
data-dir: {data_dir}
include: [users.yaml]
tls: {{ cert: router.pem, key: router.key, ca: ca.pem }}

# JMS and other AMQP 1.0 clients.
amqp: {{ listen: {amqp}, tls: true, advertise: {advertise} }}
# The apus command, and native clients.
grpc: {{ listen: {grpc}, tls: true }}
# The console, /metrics, /healthz and /readyz.
management: {{ listen: {management}, tls: true }}

# List destinations here, or make them with `apus create`.
queues:
  # orders: {{ max-messages: 100000 }}
topics:
  # prices.>: {{}}

{routing}
{trust}"
    )
}

fn listen(site: &Site, port: u16) -> String {
    text(SocketAddr::new(site.host.listen_address(), port))
}

fn routing(network: &Network, site: &Site) -> String {
    let mut section = String::from("routing:\n");
    if !network.is_spoke(site) {
        section += &format!("  listen: {}\n  tls: true\n", listen(site, site.ports().routing));
    }
    let dialled = network.dialled_by(site);
    if !dialled.is_empty() {
        section += "  connectors:\n";
    }
    for peer in dialled {
        let url = peer.host.url("https", peer.ports().routing);
        section += &format!("    {}: {{ url: {} }}\n", text(&peer.name), text(url));
    }
    section += "  # Messages for these are stored even before they have been seen.\n  static-routes:\n";
    for other in network.sites.iter().filter(|other| other.number != site.number) {
        let route = match network.is_spoke(site) && network.is_spoke(other) {
            true => format!("{{ via: {} }}", text(&network.first().name)),
            false => "{}".into(),
        };
        section += &format!("    {}: {route}\n", text(&other.name));
    }
    section
}

/// A spoke passes nothing on, so it may neither speak for other routers nor change them. In a ring or a mesh
/// each router speaks for all, and could take any one's grants anyway.
fn trust(network: &Network, site: &Site) -> String {
    let relay = r#"{ groups: [routers, managing-routers], speaks-for: ["*"] }"#;
    let spokes = "    \"*\": { groups: [routers] }\n";
    let (routers, managers) = match network.layout.topology {
        Topology::Hub if network.is_spoke(site) => {
            (format!("    {}: {relay}\n{spokes}", text(&network.first().name)), MANAGER_GROUP)
        }
        Topology::Hub => (spokes.into(), ""),
        Topology::Ring | Topology::Mesh => (format!("    \"*\": {relay}\n"), MANAGER_GROUP),
    };
    format!(
        "\
auth:
  # \"*\" is every router with a certificate from ca.pem, so one that is added later needs no entry.
  routers:
{routers}  groups:
{ROUTER_GROUP}{managers}"
    )
}
