//! Opens a connection to a directory, with TLS if asked.

use std::path::Path;
use std::sync::Arc;

use apus_kernel::{BoxError, Span};
use ldap3::{Ldap, LdapConnAsync, LdapConnSettings, LdapError, StdStream};
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use rustls::{ClientConfig, RootCertStore};
use tokio::net::TcpStream;

use super::blocking;
use super::settings::Directory;

pub async fn open(directory: &Directory) -> Result<(LdapConnAsync, Ldap), String> {
    let mut settings = LdapConnSettings::new().set_starttls(directory.start_tls);
    if directory.is_encrypted() {
        // Read for each connection, so that a renewed file needs no reload.
        let ca = directory.ca.clone();
        settings = settings.set_config(blocking(move || tls(ca.as_deref())).await?);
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

fn tls(ca: Option<&Path>) -> Result<Arc<ClientConfig>, String> {
    let mut roots = RootCertStore::empty();
    match ca {
        Some(path) => trust(path, &mut roots)
            .map_err(|error| format!("cannot use `ca` file {}: {error}", path.display()))?,
        None => drop(roots.add_parsable_certificates(rustls_native_certs::load_native_certs().certs)),
    }
    #[expect(deprecated, reason = "ring lacks post-quantum key exchange, but builds with a C compiler alone")]
    let builder = ClientConfig::builder_with_provider(Arc::new(rustls::crypto::ring::default_provider()));
    let builder = builder.with_safe_default_protocol_versions().map_err(|error| error.to_string())?;
    Ok(Arc::new(builder.with_root_certificates(roots).with_no_client_auth()))
}

fn trust(path: &Path, roots: &mut RootCertStore) -> Result<(), BoxError> {
    let text = std::fs::read(path)?;
    for certificate in CertificateDer::pem_slice_iter(text.strip_prefix(b"\xEF\xBB\xBF").unwrap_or(&text)) {
        roots.add(certificate?)?;
    }
    if roots.is_empty() { Err("it holds no certificate in PEM".into()) } else { Ok(()) }
}
