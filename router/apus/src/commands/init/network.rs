//! The plan of a network: its routers, their ports, and who dials whom. No I/O.
//!
//! A router dials only routers that were there before it, so adding one changes no other's files.

use std::str::FromStr;

use apus_message::RouterName;
use serde::{Deserialize, Serialize};

use super::host::{Host, LOCALHOST};
use super::{AUTHORITY, LOGINS, RENEWED, users};

const AMQP_PORT: u16 = 5671;
const GRPC_PORT: u16 = 4001;
const ROUTING_PORT: u16 = 4100;
const MANAGEMENT_PORT: u16 = 8161;
/// Between the ports of two routers on one host.
const PORT_STEP: u16 = 10;
/// With more, the ports of one protocol would run into those of another.
const MAX_ROUTERS_ON_A_HOST: u16 = 100;
pub const MAX_PORT_OFFSET: u16 = 50_000;

#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize, Serialize, clap::ValueEnum)]
#[serde(rename_all = "kebab-case")]
pub enum Topology {
    /// Each router dials the first, and needs no open port for links
    #[default]
    Hub,
    /// Each router dials the one before it, and the last also the first
    Ring,
    /// Every two routers are linked
    Mesh,
}

/// What holds for all routers, also for those that are added later.
#[derive(Debug, Deserialize, Serialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub struct Layout {
    pub topology: Topology,
    pub port_offset: u16,
    /// Holds a directory for each router. Without it the data is in the router's own folder.
    pub data_dir: Option<String>,
}

/// `NAME` or `NAME=HOST`.
#[derive(Clone, Debug)]
pub struct Wish {
    pub name: RouterName,
    pub host: Option<Host>,
}

impl FromStr for Wish {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (name, host) = text.split_once('=').map_or((text, None), |(name, host)| (name, Some(host)));
        if name.starts_with(['.', '-']) {
            return Err("the name is also that of a folder, and may not begin with `.` or `-`".into());
        }
        if [AUTHORITY, LOGINS, RENEWED, LOCALHOST].iter().any(|own| own.eq_ignore_ascii_case(name)) {
            return Err(format!("`apus init` needs the name `{name}` itself; choose another"));
        }
        let name = name.parse().map_err(|error| format!("{error}; write NAME or NAME=HOST"))?;
        let wish = Self { name, host: host.map(str::parse).transpose()? };
        let names = [Some(wish.name.to_string()), wish.host.as_ref().map(Host::to_string)];
        match names.into_iter().flatten().find(|name| users::NAMES.contains(&name.as_str())) {
            Some(user) => {
                Err(format!("its certificate would log in as the user `{user}`; choose another name"))
            }
            None => Ok(wish),
        }
    }
}

#[derive(Clone, Debug, Deserialize, Serialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub struct Site {
    /// From 1, in the order of joining.
    pub number: u32,
    pub name: RouterName,
    pub host: Host,
    pub port_offset: u16,
}

pub struct Ports {
    pub amqp: u16,
    pub grpc: u16,
    pub routing: u16,
    pub management: u16,
}

impl Site {
    pub fn ports(&self) -> Ports {
        let [amqp, grpc, routing, management] = [AMQP_PORT, GRPC_PORT, ROUTING_PORT, MANAGEMENT_PORT]
            .map(|port| port.saturating_add(self.port_offset));
        Ports { amqp, grpc, routing, management }
    }

    /// A certificate proves each DNS name in it as a router's name.
    fn could_pose_as(&self, other: &Site) -> bool {
        matches!(&self.host, Host::Name(host) if host == other.name.as_str())
    }
}

pub struct Network {
    pub layout: Layout,
    /// By number.
    pub sites: Vec<Site>,
}

impl Network {
    pub fn first(&self) -> &Site {
        &self.sites[0]
    }

    pub fn is_spoke(&self, site: &Site) -> bool {
        self.layout.topology == Topology::Hub && site.number != self.first().number
    }

    pub fn dialled_by(&self, site: &Site) -> Vec<&Site> {
        let earlier = Vec::from_iter(self.sites.iter().filter(|other| other.number < site.number));
        let is_last = earlier.len() + 1 == self.sites.len();
        match (self.layout.topology, earlier.as_slice()) {
            (Topology::Hub, &[hub, ..]) => vec![hub],
            (Topology::Ring, &[first, .., previous]) if is_last => vec![previous, first],
            (Topology::Ring, &[.., previous]) => vec![previous],
            _ => earlier,
        }
    }

    /// Returns the new sites.
    pub fn add(&mut self, wishes: &[Wish]) -> Result<Vec<Site>, String> {
        let known = self.sites.len();
        for wish in wishes {
            let site = self.place(wish)?;
            self.sites.iter().try_for_each(|other| check_apart(&site, other))?;
            self.sites.push(site);
        }
        let added = self.sites[known..].to_vec();
        for site in added.iter().filter(|site| !site.host.is_loopback()) {
            if let Some(Site { name, .. }) = self.dialled_by(site).iter().find(|to| to.host.is_loopback()) {
                return Err(format!(
                    "`{}` at {} cannot dial `{name}`, which is on loopback; start the network with {name}=HOST",
                    site.name, site.host
                ));
            }
        }
        Ok(added)
    }

    fn place(&self, wish: &Wish) -> Result<Site, String> {
        let host = wish.host.clone().unwrap_or_else(Host::local);
        let neighbours = self.sites.iter().filter(|other| other.host.may_share_ports_with(&host));
        let taken = Vec::from_iter(neighbours.map(|other| other.port_offset));
        let port_offset = (0..MAX_ROUTERS_ON_A_HOST)
            .map(|place| self.layout.port_offset.saturating_add(place * PORT_STEP))
            .find(|offset| !taken.contains(offset))
            .ok_or_else(|| format!("{host} has no ports for more than {MAX_ROUTERS_ON_A_HOST} routers"))?;
        let number = self.sites.last().map_or(1, |last| last.number.saturating_add(1));
        Ok(Site { number, name: wish.name.clone(), host, port_offset })
    }
}

fn check_apart(site: &Site, other: &Site) -> Result<(), String> {
    // Some file systems take two spellings for one folder.
    if site.name.as_str().to_lowercase() == other.name.as_str().to_lowercase() {
        return Err(format!("there is a router `{}` already; each needs a name of its own", other.name));
    }
    match [(site, other), (other, site)].into_iter().find(|(one, two)| one.could_pose_as(two)) {
        Some((one, two)) => Err(format!(
            "the host of `{}` is called like the router `{}`, and its certificate would prove both names; \
             give the host's full name or its address",
            one.name, two.name
        )),
        None => Ok(()),
    }
}
