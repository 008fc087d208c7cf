//! What of a connection factory's URI may be published.

/// Drops the user information, and every option whose name holds `password`, also within a failover list.
pub fn without_passwords(uri: &str) -> String {
    if let Some((scheme, rest)) = uri.split_once(":(").filter(|(scheme, _)| !scheme.contains('/'))
        && let Some((members, options)) = rest.split_once(')')
    {
        let members: Vec<_> = members.split(',').map(without_passwords).collect();
        return format!("{scheme}:({}){}", members.join(","), without_passwords(options));
    }
    let (place, options) = uri.split_once('?').unwrap_or((uri, ""));
    let place = match (place.split_once("://"), place.rsplit_once('@')) {
        (Some((scheme, _)), Some((_, host))) => format!("{scheme}://{host}"),
        _ => place.into(),
    };
    let is_public = |option: &&str| {
        let name = option.split_once('=').map_or(*option, |(name, _)| name);
        !name.is_empty() && !name.to_ascii_lowercase().contains("password")
    };
    match options.split('&').filter(is_public).collect::<Vec<_>>().join("&") {
        options if options.is_empty() => place,
        options => format!("{place}?{options}"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn passwords_go_and_the_rest_stays() {
        for (uri, published) in [
            ("amqp://h:5672?jms.clientID=password@x", "amqp://h:5672?jms.clientID=password@x"),
            ("amqp://h?jms.password=x", "amqp://h"),
            ("amqp://me:x@h?jms.password=x&jms.username=me", "amqp://h?jms.username=me"),
            (
                "failover:(amqps://a?transport.keyStorePassword=x,amqp://me:x@b)?a=1&jms.password=x)&b=2",
                "failover:(amqps://a,amqp://b)?a=1&b=2",
            ),
        ] {
            assert_eq!(without_passwords(uri), published);
        }
    }
}
