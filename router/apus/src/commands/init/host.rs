//! Where a router is reached: a DNS name or an IP address.

use std::fmt;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};
use std::str::FromStr;

use serde::{Deserialize, Serialize};

pub const LOCALHOST: &str = "localhost";
const MAX_NAME_BYTES: usize = 253;
const MAX_LABEL_BYTES: usize = 63;

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
#[serde(try_from = "String", into = "String")]
pub enum Host {
    /// In lower case.
    Name(String),
    Address(IpAddr),
}

impl Host {
    pub fn local() -> Self {
        Self::Name(LOCALHOST.into())
    }

    /// The address to listen on. A site's public address is often none of the machine's own.
    pub fn listen_address(&self) -> IpAddr {
        match self {
            Self::Name(name) if name == LOCALHOST => Ipv4Addr::LOCALHOST.into(),
            Self::Address(address) if address.is_loopback() => *address,
            Self::Address(IpAddr::V6(_)) => Ipv6Addr::UNSPECIFIED.into(),
            _ => Ipv4Addr::UNSPECIFIED.into(),
        }
    }

    pub fn is_loopback(&self) -> bool {
        self.listen_address().is_loopback()
    }

    /// Whether two routers there may compete for ports. One on loopback may be on any machine.
    pub fn may_share_ports_with(&self, other: &Self) -> bool {
        match (self.is_loopback(), other.is_loopback()) {
            (true, true) => self.listen_address() == other.listen_address(),
            (false, false) => self == other,
            _ => true,
        }
    }

    pub fn url(&self, scheme: &str, port: u16) -> String {
        match self {
            Self::Address(IpAddr::V6(address)) => format!("{scheme}://[{address}]:{port}"),
            _ => format!("{scheme}://{self}:{port}"),
        }
    }
}

fn is_dns_name(text: &str) -> bool {
    let is_label = |label: &str| {
        (1..=MAX_LABEL_BYTES).contains(&label.len())
            && label.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_".contains(&byte))
            && !label.starts_with('-')
            && !label.ends_with('-')
    };
    // Digits at the end are a mistyped address.
    let ends_in_digits = text.rsplit('.').take(1).flat_map(str::bytes).all(|byte| byte.is_ascii_digit());
    text.len() <= MAX_NAME_BYTES && text.split('.').all(is_label) && !ends_in_digits
}

impl FromStr for Host {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let bare = text.strip_prefix('[').and_then(|text| text.strip_suffix(']')).unwrap_or(text);
        let name = text.strip_suffix('.').unwrap_or(text);
        match bare.parse::<IpAddr>() {
            Ok(address) if address.is_unspecified() => {
                Err(format!("nobody can dial {address}; give the name or address by which others reach it"))
            }
            Ok(address) => Ok(Self::Address(address)),
            Err(_) if is_dns_name(name) => Ok(Self::Name(name.to_ascii_lowercase())),
            Err(_) => Err(format!(
                "{text:?} is no host; give a DNS name or an IP address, without a scheme or a port"
            )),
        }
    }
}

impl fmt::Display for Host {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Name(name) => name.fmt(formatter),
            Self::Address(address) => address.fmt(formatter),
        }
    }
}

impl TryFrom<String> for Host {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}

impl From<Host> for String {
    fn from(host: Host) -> String {
        host.to_string()
    }
}
