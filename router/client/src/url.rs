//! Where a router's gRPC listener is.

use std::fmt;
use std::str::FromStr;

use tonic::transport::Uri;

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum UrlError {
    #[error("expected http://HOST:PORT with the port of `grpc.listen`, such as http://127.0.0.1:4001")]
    Malformed,
    #[error("this client speaks gRPC, not AMQP; use http://HOST:PORT with the port of `grpc.listen`")]
    Amqp,
}

/// `http://HOST:PORT` or `https://HOST:PORT`, or a failover list of those, joined by commas.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct RouterUrl(pub(crate) Vec<Uri>);

impl FromStr for RouterUrl {
    type Err = UrlError;

    fn from_str(text: &str) -> Result<Self, UrlError> {
        text.split(',').map(parse_one).collect::<Result<_, _>>().map(Self)
    }
}

fn parse_one(text: &str) -> Result<Uri, UrlError> {
    let uri: Uri = text.trim().parse().map_err(|_| UrlError::Malformed)?;
    let plain = uri.port().is_some() && uri.path() == "/" && uri.query().is_none() && !text.contains('@');
    match uri.scheme_str() {
        Some("http" | "https") if plain => Ok(uri),
        Some("amqp" | "amqps") => Err(UrlError::Amqp),
        _ => Err(UrlError::Malformed),
    }
}

impl fmt::Display for RouterUrl {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let urls: Vec<_> =
            self.0.iter().map(|uri| uri.to_string().trim_end_matches('/').to_owned()).collect();
        formatter.write_str(&urls.join(","))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_http_with_a_host_and_a_port_is_taken() {
        assert_eq!("http://[::1]:4001/".parse::<RouterUrl>().unwrap().to_string(), "http://[::1]:4001");
        assert_eq!(
            "http://a:1, http://b:2".parse::<RouterUrl>().unwrap().to_string(),
            "http://a:1,http://b:2"
        );
        assert_eq!("amqp://localhost:5672".parse::<RouterUrl>(), Err(UrlError::Amqp));
        assert_eq!("https://hq:4001".parse::<RouterUrl>().unwrap().to_string(), "https://hq:4001");
        for text in [
            "",
            "http://a:1,",
            "localhost:4001",
            "http://localhost",
            "http://a:1/b",
            "http://a:99999",
            "http://u:p@a:1",
        ] {
            assert_eq!(text.parse::<RouterUrl>(), Err(UrlError::Malformed), "{text}");
        }
    }
}
