//! Keeps other sites' pages out. A browser lends them its user's login, and its place on loopback.

use std::net::IpAddr;

use http::header::{AsHeaderName, CONTENT_TYPE, HOST, ORIGIN};
use http::uri::Authority;
use http::{HeaderMap, StatusCode};
use serde::de::{Deserialize, Deserializer, Error};

use super::{Failure, JSON};

/// Browsers say whose page makes a request. Other clients say nothing, and speak for themselves.
pub(super) fn check_origin(headers: &HeaderMap) -> Result<(), Failure> {
    // The first holds also behind a proxy that changes `Host`, but is not sent over plain HTTP off loopback.
    let is_own = match (text(headers, "sec-fetch-site"), text(headers, ORIGIN)) {
        (Some(site), _) => site == "same-origin",
        (None, Some(origin)) => {
            origin.split_once("://").is_some_and(|(_, host)| Some(host) == text(headers, HOST))
        }
        (None, None) => true,
    };
    match is_own {
        true => Ok(()),
        false => Err(Failure::new(StatusCode::FORBIDDEN, "another site's page may not call this router")),
    }
}

/// No form can send this type, and another site's script needs a consent that the router never gives.
pub(super) fn check_json(headers: &HeaderMap) -> Result<(), Failure> {
    match text(headers, CONTENT_TYPE).and_then(|value| value.split(';').next()) {
        Some(media_type) if media_type.trim().eq_ignore_ascii_case(JSON) => Ok(()),
        _ => Err(Failure::new(StatusCode::UNSUPPORTED_MEDIA_TYPE, "send `Content-Type: application/json`")),
    }
}

/// A site can point its own name at this router, and its page is then of the same origin as the console.
pub(super) fn check_host(headers: &HeaderMap, hosts: &[String]) -> Result<(), Failure> {
    let authority = text(headers, HOST).and_then(|host| host.parse::<Authority>().ok());
    let host = authority.as_ref().map_or("", Authority::host);
    let mut names = hosts.iter().map(String::as_str).chain(["localhost"]);
    if host.trim_matches(['[', ']']).parse::<IpAddr>().is_ok()
        || names.any(|name| name.eq_ignore_ascii_case(host))
    {
        return Ok(());
    }
    let message = format!(
        "without a login or TLS, the console does not answer under the name `{host:.255}`; \
         use an IP address or `localhost`, or add the name to `management.hosts`"
    );
    Err(Failure::new(StatusCode::FORBIDDEN, message))
}

/// A header that is not text counts as present and empty.
fn text(headers: &HeaderMap, name: impl AsHeaderName) -> Option<&str> {
    headers.get(name).map(|value| value.to_str().unwrap_or_default())
}

/// Reads `management.hosts`, where a URL, a port or a wildcard would never match.
pub(crate) fn host_names<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<String>, D::Error> {
    let names = Vec::<String>::deserialize(deserializer)?;
    let is_permitted = |byte: u8| byte.is_ascii_alphanumeric() || b"-._".contains(&byte);
    match names.iter().find(|name| name.is_empty() || !name.bytes().all(is_permitted)) {
        Some(name) => Err(D::Error::custom(format!(
            "{name:?} is no host name; write it like `hq.example.org`, without scheme, port or wildcard"
        ))),
        None => Ok(names),
    }
}
