//! Ends links, sessions and connections.
//!
//! A client takes our answer as proof that all it has said before is done. So the answer waits until
//! those messages and acknowledgements are on disk, and later frames wait behind it.

use std::task::{Context, Poll, ready};

use apus_amqp::{Error, LinkId, SessionId};
use apus_kernel::services::StoreError;

use crate::client::Client;

pub enum Farewell {
    Link {
        link: LinkId,
        closed: bool,
    },
    /// The links are in ascending order.
    Session {
        session: SessionId,
        links: Vec<LinkId>,
    },
    /// The client has sent its close.
    Connection,
    /// We close first. Output that waits may still reach the client, so what becomes of its unsettled
    /// messages is decided only when the socket is gone.
    Hangup(Option<Error>),
}

impl Farewell {
    fn ends(&self, candidate: LinkId) -> bool {
        match self {
            Self::Link { link, .. } => *link == candidate,
            Self::Session { links, .. } => links.binary_search(&candidate).is_ok(),
            Self::Connection | Self::Hangup(_) => true,
        }
    }
}

impl Client {
    /// Ready once the first farewell has been said. There must be one.
    pub fn poll_farewell(&mut self, cx: &mut Context<'_>) -> Poll<Result<(), StoreError>> {
        let Self { engine, ledger, .. } = self;
        if self.inlets.is_stalled() {
            return Poll::Pending;
        }
        let farewell = &self.farewells[0];
        let ends = |link| farewell.ends(link);
        self.inlets.remove(ends, engine, ledger);
        if !matches!(farewell, Farewell::Hangup(_)) {
            self.outlets.remove(ends, engine, ledger);
            self.temporaries.retain(|link, _| !ends(*link));
        }
        ready!(ledger.poll_all_durable(cx, engine, &*self.shared.store))?;

        let faults: Vec<_> = ledger.faults.extract_if(.., |link, _| ends(*link)).collect();
        for (_, fault) in &faults {
            tracing::warn!("amqp: closed a link of {}: {:?}", self.peer, fault.description);
        }
        let fault = faults.into_iter().next().map(|(_, fault)| fault);
        match self.farewells.pop_front().expect("it was just read") {
            Farewell::Link { link, closed } => engine.detach(link, closed, fault),
            Farewell::Session { session, .. } => engine.end(session, fault),
            Farewell::Connection => {
                self.id = None;
                engine.close(fault);
            }
            Farewell::Hangup(error) => engine.close(error.or(fault)),
        }
        Poll::Ready(Ok(()))
    }
}
