//! Opens a connection to a directory, with TLS if asked.

use std::path::PathBuf;
use std::sync::Arc;

use apus_kernel::{Span, TlsMaterial, TlsSettings};
use ldap3::{Ldap, LdapConnAsync, LdapConnSettings, LdapError, StdStream};
use rustls::ClientConfig;
use tokio::net::TcpStream;

use super::blocking;
use super::settings::Directory;

pub async fn open(directory: &Directory) -> Result<(LdapConnAsync, Ldap), String> {
    let mut settings = LdapConnSettings::new().set_starttls(directory.start_tls);
    if directory.is_encrypted() {
        // Read for each connection, so that a renewed file needs no reload.
        let ca = directory.ca.clone();
        settings = settings.set_config(blocking(move || tls(ca)).await?);
    }
    let url = &directory.url;
    let port = url.port().unwrap_or(if url.scheme() == "ldaps" { 636 } else { 389 });
    let address = format!("{}:{port}", url.host_str().unwrap_or_default());
    let connect = async {
        let socket = TcpStream::connect(&address).await?;
        socket.set_nodelay(true)?;
        let settings = settings.set_std_stream(StdStream::Tcp(socket.into_std()?));
        LdapConnAsync::from_url_with_settings(settings, url).await
    };
    let cause = match tokio::time::timeout(directory.timeout, connect).await {
        Ok(Ok(connection)) => return Ok(connection),
        Ok(Err(LdapError::LdapResult { result })) => {
            format!("it refuses StartTLS (LDAP result {}: {})", result.rc, result.text)
        }
        Ok(Err(LdapError::Io { source })) if source.get_ref().is_some_and(|e| e.is::<rustls::Error>()) => {
            format!("TLS failed: {source}; check `ca`, and that the certificate names the host in `url`")
        }
        Ok(Err(error)) => error.to_string(),
        Err(_) => format!("no answer within {}", Span(directory.timeout)),
    };
    Err(format!("cannot connect to {address}: {cause}"))
}

fn tls(ca: Option<PathBuf>) -> Result<Arc<ClientConfig>, String> {
    let material = TlsMaterial::load(&TlsSettings { ca, ..TlsSettings::default() });
    material.map_err(|(_, problem)| format!("cannot use `ca` file: {problem}"))?.client().map(Arc::new)
}
