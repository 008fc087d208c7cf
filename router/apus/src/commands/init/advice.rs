//! What `apus init` prints: what it has made, and what to do next. Commands are indented by two blanks.

use std::fmt::Display;
use std::path::Path;

use super::network::{Network, Site};
use super::{AUTHORITY, LOGINS};

/// One word for a shell.
pub fn quoted(text: impl Display) -> String {
    let text = text.to_string();
    match text.chars().all(|character| character.is_alphanumeric() || "/._-:".contains(character)) {
        true => text,
        false => format!("'{}'", text.replace('\'', r"'\''")),
    }
}

fn table(network: &Network, sites: &[Site]) -> String {
    let head = ["ROUTER", "HOST", "AMQP", "GRPC", "CONSOLE", "LINKS", "DIALS"].map(String::from);
    let row = |site: &Site| {
        let ports = site.ports();
        let dialled = Vec::from_iter(network.dialled_by(site).iter().map(|peer| peer.name.as_str()));
        [
            site.name.to_string(),
            site.host.to_string(),
            ports.amqp.to_string(),
            ports.grpc.to_string(),
            ports.management.to_string(),
            if network.is_spoke(site) { "-".into() } else { ports.routing.to_string() },
            if dialled.is_empty() { "-".into() } else { dialled.join(", ") },
        ]
    };
    let rows = Vec::from_iter([head].into_iter().chain(sites.iter().map(row)));
    let width = |column: usize| rows.iter().map(|row| row[column].chars().count()).max().unwrap_or(0) + 2;
    let widths: [usize; 7] = std::array::from_fn(width);
    let line = |row: &[String; 7]| {
        let cells: String = row.iter().zip(widths).map(|(cell, width)| format!("{cell:width$}")).collect();
        format!("{}\n", cells.trim_end())
    };
    rows.iter().map(line).collect()
}

fn starting(directory: &Path, network: &Network, sites: &[Site]) -> String {
    if network.layout.data_dir.is_some() {
        let name = &sites[0].name;
        return format!(
            "Copy each router's folder to its host. With the package, start it there like this:\n  \
             sudo cp -r {name} /etc/apus/\n  \
             sudo chown -R apus: /etc/apus/{name}\n  \
             sudo systemctl enable --now apus@{name}\n"
        );
    }
    let is_local = sites.iter().all(|site| site.host.is_loopback());
    let run = |site: &Site| {
        let folder = if is_local { directory.join(site.name.as_str()) } else { site.name.as_str().into() };
        format!("  apus run --config {} &\n", quoted(folder.join("apus.yaml").display()))
    };
    let commands: String = sites.iter().map(run).collect();
    match is_local {
        true => format!("Start each router:\n{commands}"),
        false => format!(
            "Copy each router's folder to its host, and start it there:\n{commands}\
             Each keeps its data in its folder. For systemd or a container, first set `data-dir` in its\n\
             apus.yaml to /var/lib/apus/NAME, as `--data-dir /var/lib/apus` would have.\n"
        ),
    }
}

pub fn after_creating(directory: &Path, network: &Network) -> String {
    let (first, logins) = (network.first(), directory.join(LOGINS));
    format!(
        "Wrote a folder for each router into {directory}.\n\n{table}\n{starting}\n\
         Then log in to {name}, and see the network:\n  \
         . {variables}\n  \
         apus show routers\n\n\
         The console is at {console}, for the user admin. Applications log in as app, and\n\
         Prometheus as monitor. Their passwords are in {logins}, beside the ca.pem that they must trust.\n\n\
         Keep {authority} safe, and off the routers' hosts: whoever has it can join the network.\n\
         To add a router later, while the others run: apus init --dir {directory} --add NAME=HOST",
        table = table(network, &network.sites),
        starting = starting(directory, network, &network.sites),
        name = first.name,
        variables = quoted(logins.join("admin.env").display()),
        console = first.host.url("https", first.ports().management),
        logins = logins.display(),
        authority = directory.join(AUTHORITY).display(),
        directory = quoted(directory.display()),
    )
}

pub fn after_adding(directory: &Path, network: &Network, sites: &[Site]) -> String {
    format!(
        "Wrote a folder for each new router into {}.\n\n{}\n{}\n\
         The other routers need no change, and learn of a new one when it first connects.",
        directory.display(),
        table(network, sites),
        starting(directory, network, sites),
    )
}
