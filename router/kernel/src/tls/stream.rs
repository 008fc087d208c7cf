//! A connection with or without TLS. One whose certificate a reload has revoked breaks at its next read.

use std::io::{self, IoSlice};
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};

use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::net::TcpStream;
use tokio::sync::watch;
use tokio_rustls::TlsStream;

use super::material::{TlsMaterial, names_in};

pub struct Stream(Kind);

enum Kind {
    Plain(TcpStream),
    Secure(Box<Secure>),
}

struct Secure {
    stream: TlsStream<TcpStream>,
    /// Set if this side has dialled.
    host: Option<ServerName<'static>>,
    /// Later checks are as of then, so that a reload does not end a connection for its mere age.
    since: UnixTime,
    reloads: watch::Receiver<Option<Arc<TlsMaterial>>>,
}

impl Secure {
    fn chain(&self) -> &[CertificateDer<'static>] {
        self.stream.get_ref().1.peer_certificates().unwrap_or_default()
    }

    fn check_trust(&mut self) -> io::Result<()> {
        if !self.reloads.has_changed().unwrap_or(false) {
            return Ok(());
        }
        let Some(material) = self.reloads.borrow_and_update().clone() else { return Ok(()) };
        material.verify(self.chain(), self.host.as_ref(), self.since).map_err(|problem| {
            self.reloads.mark_changed();
            let peer = self.stream.get_ref().0.peer_addr().map(|peer| peer.to_string()).unwrap_or_default();
            tracing::warn!("the connection with {peer} is closed, as it is no longer trusted: {problem}");
            io::Error::new(io::ErrorKind::PermissionDenied, format!("it is no longer trusted: {problem}"))
        })
    }
}

trait Io: AsyncRead + AsyncWrite + Unpin {}

impl<T: AsyncRead + AsyncWrite + Unpin> Io for T {}

impl From<TcpStream> for Stream {
    fn from(socket: TcpStream) -> Self {
        Self(Kind::Plain(socket))
    }
}

impl Stream {
    pub(super) fn secure(
        stream: TlsStream<TcpStream>,
        host: Option<ServerName<'static>>,
        reloads: watch::Receiver<Option<Arc<TlsMaterial>>>,
    ) -> Self {
        Self(Kind::Secure(Box::new(Secure { stream, host, since: UnixTime::now(), reloads })))
    }

    pub fn socket(&self) -> &TcpStream {
        match &self.0 {
            Kind::Plain(socket) => socket,
            Kind::Secure(secure) => secure.stream.get_ref().0,
        }
    }

    /// The names in the other side's verified certificate.
    pub fn certified_names(&self) -> Vec<String> {
        match &self.0 {
            Kind::Plain(_) => Vec::new(),
            Kind::Secure(secure) => secure.chain().first().map(names_in).unwrap_or_default(),
        }
    }

    /// A value that both ends of this TLS connection have, and no other connection. A proof that covers
    /// it cannot be relayed.
    pub fn binding(&self) -> Option<[u8; 32]> {
        const LABEL: &[u8] = b"EXPORTER-Channel-Binding";
        let Kind::Secure(secure) = &self.0 else { return None };
        match &secure.stream {
            TlsStream::Client(stream) => stream.get_ref().1.export_keying_material([0; 32], LABEL, Some(&[])),
            TlsStream::Server(stream) => stream.get_ref().1.export_keying_material([0; 32], LABEL, Some(&[])),
        }
        .ok()
    }

    fn io(&mut self) -> Pin<&mut dyn Io> {
        Pin::new(match &mut self.0 {
            Kind::Plain(socket) => socket,
            Kind::Secure(secure) => &mut secure.stream,
        })
    }
}

impl AsyncRead for Stream {
    fn poll_read(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        if let Kind::Secure(secure) = &mut self.0 {
            secure.check_trust()?;
        }
        self.io().poll_read(cx, buffer)
    }
}

impl AsyncWrite for Stream {
    fn poll_write(mut self: Pin<&mut Self>, cx: &mut Context<'_>, bytes: &[u8]) -> Poll<io::Result<usize>> {
        self.io().poll_write(cx, bytes)
    }

    fn poll_write_vectored(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        slices: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        self.io().poll_write_vectored(cx, slices)
    }

    fn is_write_vectored(&self) -> bool {
        true
    }

    fn poll_flush(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.io().poll_flush(cx)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.io().poll_shutdown(cx)
    }
}
