//! Stand-ins that describe the standard library's types in the configuration's JSON Schema, by
//! `#[schemars(with = "...")]`.

use apus_message::schema::text;
use schemars::JsonSchema;

pub const PORT: &str =
    "0*(?:[0-9]{1,4}|[1-5][0-9]{4}|6[0-4][0-9]{3}|65[0-4][0-9]{2}|655[0-2][0-9]|6553[0-5])";
const OCTET: &str = "(?:[1-9]?[0-9]|1[0-9]{2}|2[0-4][0-9]|25[0-5])";

/// An IP address and a port: `127.0.0.1:5672`, `"[::1]:5672"`. With port 0 the system chooses, and the
/// [ready line](commands.md#run) tells which. Any address but loopback takes logins or
/// `auth.allow-anonymous`.
#[derive(JsonSchema)]
#[schemars(with = "String", transform = text("listen address", socket_address()))]
pub struct ListenAddress;

fn socket_address() -> String {
    format!(r"(?:{OCTET}(?:\.{OCTET}){{3}}|\[[0-9A-Fa-f:.]+(?:%[0-9]+)?\]):{PORT}")
}

/// Absolute, or relative to the configuration file that holds it.
#[derive(JsonSchema)]
#[schemars(with = "String", title = "path")]
pub struct ConfiguredPath;
