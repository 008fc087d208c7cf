//! tibemsd.conf: the server's name, its ports, and what it has switched on.

use super::server::{Object, Property, Server};
use super::url::{DEFAULT_PORT, Url};
use super::{NO_COUNTERPART, files, properties};
use crate::commands::import::draft::{Draft, Section};
use crate::commands::import::input::Place;
use crate::commands::import::listeners::{self, AMQP_PORT, GRPC_PORT, LOOPBACK, Listener, NEEDS_CERTIFICATE};
use crate::commands::import::{Options, names};

const DEFAULT_NAME: &str = "EMS-SERVER";

pub struct Settings {
    /// The server's old name, as its own files have it.
    pub name: String,
    pub routes: bool,
    /// Where authorization is switched on.
    pub authorization: Option<Place>,
    /// The ports on which it listened.
    pub old_ports: Vec<u16>,
    pub amqp_port: u16,
}

fn switch(setting: &Property) -> Option<bool> {
    match setting.value.to_ascii_lowercase().as_str() {
        "enabled" | "enable" | "true" | "yes" | "on" => Some(true),
        "disabled" | "disable" | "false" | "no" | "off" => Some(false),
        _ => None,
    }
}

impl Settings {
    pub fn import(
        server: &Server,
        options: &Options,
        whole: &Place,
        draft: &mut Draft,
    ) -> Result<Self, String> {
        let whole = server.main.as_ref().unwrap_or(whole);
        let (name, place) = match (server.setting("server"), &options.name) {
            (Some(setting), _) => (setting.value.clone(), &setting.place),
            (None, Some(name)) => (name.to_string(), whole),
            (None, None) => {
                draft.note(whole, format!("nothing names the server, so it is `{DEFAULT_NAME}`; use --name"));
                (DEFAULT_NAME.into(), whole)
            }
        };
        names::name_router(&name, options, place, draft)?;

        let mut is_on = |key, safe: bool| {
            let setting = server.setting(key)?;
            Some(switch(setting).unwrap_or_else(|| {
                let taken = if safe { "enabled" } else { "disabled" };
                draft.note(
                    &setting.place,
                    format!("`{key}` is neither enabled nor disabled, and is taken for {taken}"),
                );
                safe
            }))
        };
        // Without the main file, routes and routed destinations have to speak for themselves.
        let is_routed = |queue: &Object| queue.home.is_some() || queue.get("global").is_some();
        let seems_to_route =
            !server.routes.is_empty() || server.queues.values().chain(server.topics.values()).any(is_routed);
        let routes = is_on("routing", false).unwrap_or(server.main.is_none() && seems_to_route);
        let authorizes = is_on("authorization", true).unwrap_or(false);
        let authorization =
            server.setting("authorization").filter(|_| authorizes).map(|setting| setting.place.clone());

        let mut settings = Self { name, routes, authorization, old_ports: Vec::new(), amqp_port: AMQP_PORT };
        settings.open_ports(server, options, whole, draft);
        server.settings.iter().for_each(|setting| import_other(setting, draft));
        Ok(settings)
    }

    /// EMS serves clients and routes on one port. Routes keep it, so that their URLs stay valid.
    fn open_ports(&mut self, server: &Server, options: &Options, whole: &Place, draft: &mut Draft) {
        let mut old = Vec::new();
        for setting in server.settings.iter().filter(|setting| setting.key == "listen") {
            for url in
                draft.accept(&setting.place, "this listener", Url::list(&setting.value)).unwrap_or_default()
            {
                let address = if url.tls {
                    Err(NEEDS_CERTIFICATE.into())
                } else {
                    listeners::bind_address(url.host.as_deref())
                };
                old.push(Listener { place: setting.place.clone(), address });
                self.old_ports.push(url.port);
            }
        }
        if old.is_empty() {
            draft.note(whole, "nothing says where the server listened, so the router listens on loopback");
            self.old_ports.push(DEFAULT_PORT);
        }
        let (chosen, address) = listeners::choose(&old, draft);
        let place = old.get(chosen).map_or(whole, |listener| &listener.place);
        if self.routes {
            let port = listeners::listen(Section::Routing, address, self.old_ports[chosen], place, draft);
            for (listener, old_port) in
                old.iter().zip(&self.old_ports).filter(|&(_, &old_port)| old_port != port)
            {
                draft.note(&listener.place, format!("routes that dial port {old_port} move to port {port}"));
            }
        }
        self.amqp_port =
            listeners::listen(Section::Amqp, address, options.amqp_port.unwrap_or(AMQP_PORT), place, draft);
        listeners::listen(Section::Grpc, LOOPBACK, options.grpc_port.unwrap_or(GRPC_PORT), place, draft);
        if !old.is_empty() {
            draft.note(place, format!("clients move to Qpid JMS and the AMQP port, {}", self.amqp_port));
        }
    }
}

fn import_other(setting: &Property, draft: &mut Draft) {
    let Property { key, value, place, .. } = setting;
    let reason = match key.as_str() {
        "server" | "listen" | "routing" | "authorization" => return,
        _ if files::FILES.iter().any(|(file, ..)| file == key) => return,
        "password" => "it is a secret; routers prove their names under `auth.routers`",
        _ if switch(setting) == Some(false) || value == "0" => return,
        "max_client_msg_size" => match properties::size(value) {
            Some(bytes) => {
                return draft.put(Section::Top, "max-message-size", properties::show_size(bytes), place);
            }
            None => "it is no size",
        },
        "store" | "stores" => "Apus has its own journal in `data-dir`; stored messages do not move",
        "max_msg_memory" | "msg_swapping" => "Apus always pages to disk, within `limits.memory`",
        "flow_control" => "producers are slowed only by `max-messages` and `max-bytes`",
        "user_auth" => "Apus knows only the users under `auth.users`",
        _ if key.starts_with("ldap_") || key.starts_with("ja") => {
            "Apus knows only the users and grants under `auth`"
        }
        _ if key.starts_with("ft_") => "Apus has no standby server",
        _ if key.starts_with("ssl_") => "certificates go in the `tls` section, in PEM",
        _ => NO_COUNTERPART,
    };
    draft.leave_out(place, format!("`{key}`"), reason);
}
