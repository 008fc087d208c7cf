//! The URLs of EMS: `tcp://host:7222`, `ssl://7243`, and lists of them.

use crate::commands::import::listeners::url_host;

pub const DEFAULT_PORT: u16 = 7222;

#[derive(Clone, PartialEq)]
pub struct Url {
    pub tls: bool,
    /// Without one it is this machine.
    pub host: Option<String>,
    pub port: u16,
}

impl Url {
    /// A comma joins a fault-tolerant pair, and a bar servers that share the load. The list is never empty.
    pub fn list(text: &str) -> Result<Vec<Self>, &'static str> {
        let urls: Option<_> = text.split([',', '|']).map(|url| Self::parse(url.trim())).collect();
        urls.ok_or("its URL is not of the form tcp://HOST:PORT or ssl://HOST:PORT")
    }

    fn parse(text: &str) -> Option<Self> {
        let (scheme, address) = text.split_once("://").unwrap_or(("tcp", text));
        let tls = match scheme.to_ascii_lowercase().as_str() {
            "tcp" => false,
            "ssl" | "tls" => true,
            _ => return None,
        };
        let address = address.trim_end_matches('/');
        let (host, port) = match address.rsplit_once(':').filter(|_| !address.ends_with(']')) {
            Some((host, port)) => (host, port.parse().ok()?),
            None if address.bytes().all(|byte| byte.is_ascii_digit()) => ("", address.parse().ok()?),
            None => (address, DEFAULT_PORT),
        };
        Some(Self { tls, host: if host.is_empty() { None } else { Some(url_host(host)?) }, port })
    }

    pub fn is_on_this_machine(&self) -> bool {
        self.host.as_deref().is_none_or(|host| ["localhost", "127.0.0.1", "[::1]"].contains(&host))
    }
}
