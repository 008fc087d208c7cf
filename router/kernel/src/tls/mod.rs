//! TLS for listeners and links: the `tls` section, and connections that follow its reloads.

mod material;
mod stream;

use std::io;
use std::sync::Arc;
use std::time::Duration;

use rustls::pki_types::ServerName;
use tokio::net::TcpStream;
use tokio::sync::watch;
use tokio::time::timeout;
use tokio_rustls::{TlsAcceptor, TlsConnector};

pub use material::{CertificateStatus, TlsMaterial, TlsSettings};
pub use stream::Stream;

const HANDSHAKE_TIMEOUT: Duration = Duration::from_secs(10);

/// The router's certificates as they are now.
#[derive(Clone, Default)]
pub struct Tls(watch::Sender<Option<Arc<TlsMaterial>>>);

impl Tls {
    pub(crate) fn set(&self, material: Option<Arc<TlsMaterial>>) {
        material.iter().for_each(|material| material.warn_of_expiry());
        self.0.send_replace(material);
    }

    pub fn certificates(&self) -> Vec<CertificateStatus> {
        self.0.borrow().iter().flat_map(|material| material.certificates.clone()).collect()
    }

    /// What a listener makes of a new connection; `None` if its handshake fails, which is logged.
    /// `protocols` are for ALPN, and without them the connection stays plain.
    pub async fn admit(
        &self,
        section: &str,
        socket: TcpStream,
        protocols: Option<&[&str]>,
    ) -> Option<Stream> {
        let Some(protocols) = protocols else { return Some(socket.into()) };
        let peer = socket.peer_addr().ok()?;
        let accepted = timeout(HANDSHAKE_TIMEOUT, self.accept(socket, protocols)).await;
        let accepted = accepted.unwrap_or_else(|_| Err(io::Error::other("the handshake took too long")));
        accepted.inspect_err(|error| tracing::warn!("{section}: TLS with {peer} has failed: {error}")).ok()
    }

    async fn accept(&self, socket: TcpStream, protocols: &[&str]) -> io::Result<Stream> {
        let mut reloads = self.0.subscribe();
        let config = reloads.borrow_and_update().as_ref().and_then(|material| material.server.clone());
        let mut config = config.ok_or_else(|| io::Error::other("`tls.cert` is not set"))?;
        config.alpn_protocols = protocols.iter().map(|&protocol| protocol.into()).collect();
        let stream = TlsAcceptor::from(Arc::new(config)).accept(socket).await?;
        Ok(Stream::secure(stream.into(), None, reloads))
    }

    /// Verifies that the other side is `host`, and shows this router's certificate if it has one.
    pub async fn connect(&self, socket: TcpStream, host: &str, protocols: &[&str]) -> io::Result<Stream> {
        let mut reloads = self.0.subscribe();
        let material = reloads.borrow_and_update().clone();
        let material = material.map_or_else(|| TlsMaterial::load(&TlsSettings::default()), Ok);
        let mut config = material
            .map_err(|(_, problem)| problem)
            .and_then(|material| material.client())
            .map_err(io::Error::other)?;
        config.alpn_protocols = protocols.iter().map(|&protocol| protocol.into()).collect();
        let host =
            ServerName::try_from(host.trim_matches(['[', ']']).to_owned()).map_err(io::Error::other)?;
        let stream = TlsConnector::from(Arc::new(config)).connect(host.clone(), socket).await?;
        Ok(Stream::secure(stream.into(), Some(host), reloads))
    }
}
