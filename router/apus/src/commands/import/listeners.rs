//! The new router's ports, which reach no further than the old ones did.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};

use super::draft::{Draft, Section};
use super::input::Place;
use super::yaml::Value;

pub const AMQP_PORT: u16 = 5672;
pub const GRPC_PORT: u16 = 4001;
pub const LOOPBACK: IpAddr = IpAddr::V4(Ipv4Addr::LOCALHOST);
pub const NEEDS_CERTIFICATE: &str =
    "it used TLS; add the `tls` section and `tls: true`, and then open the port";

const SECTIONS: [Section; 3] = [Section::Routing, Section::Amqp, Section::Grpc];

/// An old listener: the address that can take its place, or why none can.
pub struct Listener {
    pub place: Place,
    pub address: Result<IpAddr, String>,
}

/// Without a host, both old brokers listen on every interface.
pub fn bind_address(host: Option<&str>) -> Result<IpAddr, String> {
    match host {
        None => Ok(Ipv4Addr::UNSPECIFIED.into()),
        Some(host) if host.eq_ignore_ascii_case("localhost") => Ok(LOOPBACK),
        Some(host) => host.trim_matches(['[', ']']).parse().map_err(|_| {
            "it names a host, and Apus listens on an IP address; put that address under `listen`".into()
        }),
    }
}

/// A host as it stands in a URL. `None` if it is no host, and might hold a login.
pub fn url_host(host: &str) -> Option<String> {
    let is_name = |byte: u8| byte.is_ascii_alphanumeric() || b"-_.".contains(&byte);
    match host.trim_matches(['[', ']']).parse::<Ipv6Addr>() {
        Ok(address) => Some(format!("[{address}]")),
        Err(_) => (!host.is_empty() && host.bytes().all(is_name)).then(|| host.into()),
    }
}

/// Apus has one port for each protocol. Gives the index and address of the listener that it stands for;
/// if none can be carried over, that is the first, on loopback.
pub fn choose(listeners: &[Listener], draft: &mut Draft) -> (usize, IpAddr) {
    let open =
        listeners.iter().enumerate().filter_map(|(index, old)| Some((index, *old.address.as_ref().ok()?)));
    let widest = open.min_by_key(|(_, address)| (!address.is_unspecified(), address.is_loopback()));
    let (index, chosen) = widest.unwrap_or((0, LOOPBACK));
    for Listener { place, address } in listeners {
        match address {
            Err(reason) if widest.is_none() => {
                draft.note(place, format!("this listener stays on loopback: {reason}"))
            }
            Err(reason) => draft.leave_out(place, "this listener", reason),
            Ok(address) if *address != chosen && !chosen.is_unspecified() => {
                draft.leave_out(
                    place,
                    "this listener",
                    format!("Apus listens on one address, here {chosen}"),
                );
            }
            Ok(_) => {}
        }
    }
    (index, chosen)
}

/// Opens a port, or the next one if another section has it. Returns the port.
pub fn listen(section: Section, address: IpAddr, wanted: u16, place: &Place, draft: &mut Draft) -> u16 {
    let taken: Vec<u16> = opened(draft).map(|(address, _)| address.port()).collect();
    let port = (wanted..=u16::MAX).find(|port| *port == 0 || !taken.contains(port)).unwrap_or(0);
    if port != wanted {
        draft.note(place, format!("port {wanted} can serve only one protocol, so another gets {port}"));
    }
    draft.put(section, "listen", SocketAddr::new(address, port).to_string(), place);
    port
}

fn opened(draft: &Draft) -> impl Iterator<Item = (SocketAddr, &Place)> {
    SECTIONS.into_iter().filter_map(|section| match draft.get(section, "listen")? {
        (Value::Text(address), place) => Some((address.parse().ok()?, place)),
        _ => None,
    })
}

/// The old brokers let everybody in by default, and Apus does that only when it is told to.
pub fn admit_anonymous_clients(draft: &mut Draft) {
    let exposed =
        opened(draft).find(|(address, _)| !address.ip().is_loopback()).map(|(_, place)| place.clone());
    let needs_login = draft.has_any(Section::Groups) && draft.get(Section::Auth, "anonymous-user").is_none();
    if let Some(place) = exposed.filter(|_| !needs_login) {
        draft.put(Section::Auth, "allow-anonymous", true, &place);
        let text =
            "as before, clients on other machines need no login; without `auth.users` they can manage too";
        draft.note(&place, text);
    }
}
