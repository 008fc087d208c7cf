//! Ports. Every listener binds here, so none can be exposed without the operator's word.

use std::io;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use rustix::process::{Resource, getrlimit};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use crate::facts::ListenerBound;
use crate::{Context, RouterSettings};

/// Accepting fails for want of descriptors, and would spin if tried again at once.
const ACCEPT_PAUSE: Duration = Duration::from_millis(100);

#[derive(Debug, thiserror::Error)]
pub enum ListenError {
    #[error(
        "{address} is not a loopback address, so anyone who reaches it could send and receive; \
         use 127.0.0.1, require logins with `auth.users`, or permit that with `auth.allow-anonymous: true`"
    )]
    Exposed { address: SocketAddr },
    #[error("cannot listen on {address}: {cause}; free the port or change `{section}.listen`")]
    Bind { section: &'static str, address: SocketAddr, cause: io::Error },
}

pub fn check_exposure(address: SocketAddr, allow_anonymous: bool) -> Result<(), ListenError> {
    if allow_anonymous || address.ip().to_canonical().is_loopback() {
        Ok(())
    } else {
        Err(ListenError::Exposed { address })
    }
}

/// How many connections all listeners together accept. It stays below the limit on open files, so that
/// clients cannot take the descriptors that the journal needs.
#[derive(Clone)]
pub(crate) struct ConnectionLimit {
    limit: usize,
    places: Arc<Semaphore>,
}

impl ConnectionLimit {
    const HIGHEST: u64 = 65_536;
    /// For the journal, its readers and the links that this router dials.
    const SPARED_FILES: u64 = 512;

    pub fn of_this_process() -> Self {
        let files = getrlimit(Resource::Nofile).current.unwrap_or(u64::MAX);
        let limit = Self::HIGHEST.min(files - Self::SPARED_FILES.min(files / 2)) as usize;
        Self { limit, places: Arc::new(Semaphore::new(limit)) }
    }
}

pub struct Listener {
    section: &'static str,
    socket: TcpListener,
    address: SocketAddr,
    connections: ConnectionLimit,
}

impl Listener {
    /// Binds the `listen` address of a configuration section and tells the bus the port it got.
    pub async fn bind(
        context: &Context,
        router: &RouterSettings,
        section: &'static str,
        address: SocketAddr,
    ) -> Result<Self, ListenError> {
        check_exposure(address, router.allow_anonymous)?;
        let failed = |cause| ListenError::Bind { section, address, cause };
        let socket = TcpListener::bind(address).await.map_err(failed)?;
        let address = socket.local_addr().map_err(failed)?;
        context.bus().publish(ListenerBound { section: section.into(), address });
        Ok(Self { section, socket, address, connections: context.connections().clone() })
    }

    pub fn address(&self) -> SocketAddr {
        self.address
    }

    /// The next connection, which counts against the limit until its permit is dropped. Cancel-safe.
    pub async fn accept(&self) -> (TcpStream, SocketAddr, OwnedSemaphorePermit) {
        let section = self.section;
        loop {
            match self.socket.accept().await {
                Ok((stream, peer)) => match self.connections.places.clone().try_acquire_owned() {
                    // Setting the option fails only on a connection that is already gone.
                    Ok(place) if stream.set_nodelay(true).is_ok() => return (stream, peer, place),
                    Ok(_) => {}
                    Err(_) => tracing::warn!(
                        "{section}: refused {peer}: the limit of {} connections is reached; see `ulimit -n`",
                        self.connections.limit
                    ),
                },
                Err(error) => {
                    tracing::warn!("{section}: cannot accept a connection: {error}");
                    tokio::time::sleep(ACCEPT_PAUSE).await;
                }
            }
        }
    }
}
