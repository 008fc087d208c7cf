//! Ends links, sessions and connections.
//!
//! A client takes our answer as proof that all it has said before is done. So the answer waits until
//! those messages and acknowledgements are on disk, and later frames wait behind it.

use std::task::{Context, Poll, ready};

use apus_amqp::{Error, LinkId, SessionId};
use apus_kernel::services::StoreError;

use crate::client::Client;
use crate::errors::{link_ended, refused};

/// `clean` means that the client has asked for it, and named no error.
pub enum Farewell {
    /// The client has sent its detach.
    Link { link: LinkId, closed: bool, clean: bool },
    /// We close a link for its fault.
    Fault(LinkId),
    /// The links are in ascending order.
    Session { session: SessionId, links: Vec<LinkId>, clean: bool },
    /// The client has sent its close.
    Connection { clean: bool },
    /// We close first. Output that waits may still reach the client, so what becomes of its unsettled
    /// messages is decided only when the socket is gone.
    Hangup(Option<Error>),
}

impl Farewell {
    fn ends(&self, candidate: LinkId) -> bool {
        match self {
            Self::Link { link, .. } | Self::Fault(link) => *link == candidate,
            Self::Session { links, .. } => links.binary_search(&candidate).is_ok(),
            Self::Connection { .. } | Self::Hangup(_) => true,
        }
    }

    fn is_clean(&self) -> bool {
        match *self {
            Self::Link { clean, .. } | Self::Session { clean, .. } | Self::Connection { clean } => clean,
            Self::Fault(_) | Self::Hangup(_) => false,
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
        self.coordinators.remove(ends);
        // Before the outlets, as what a transaction holds is older than what they do.
        self.transactions.remove(ends, engine);
        if !matches!(farewell, Farewell::Hangup(_)) {
            // Qpid JMS has given an outcome to all that the application has seen. It releases its prefetch
            // only after our answer, or never, although the default outcome that it names is a failure.
            let only_prefetched = self.is_qpid_jms && farewell.is_clean() && !self.has_hung_up;
            let took_back = self.outlets.remove(ends, only_prefetched, engine, ledger);
            if took_back && matches!(farewell, Farewell::Fault(_)) {
                // The application may be working on one of those, and would commit without its input.
                self.transactions.fail_all(&link_ended());
            }
            for (link, durable) in self.durable_links.extract_if(.., |link, _| ends(*link)) {
                if matches!(farewell, Farewell::Link { closed: true, .. }) {
                    match self.destinations.unsubscribe(&durable.name) {
                        Ok(position) => ledger.note(position),
                        Err(refusal) => ledger.fault(link, refused(refusal)),
                    }
                }
            }
            self.user.links.retain(|link, _| !ends(*link));
            self.temporaries.retain(|link, _| !ends(*link));
        }
        ready!(ledger.poll_all_durable(cx, engine, &*self.shared.store))?;

        let faults: Vec<_> = ledger.faults.extract_if(.., |link, _| ends(*link)).collect();
        for (_, fault) in &faults {
            tracing::warn!("amqp: closed a link of {}: {:?}", self.peer, fault.description);
        }
        let fault = faults.into_iter().next().map(|(_, fault)| fault);
        match self.farewells.pop_front().expect("it was just read") {
            Farewell::Link { link, closed, .. } => engine.detach(link, closed, fault),
            Farewell::Fault(link) => engine.detach(link, true, fault),
            Farewell::Session { session, .. } => engine.end(session, fault),
            Farewell::Connection { .. } => {
                self.id = None;
                self.user.leave();
                engine.close(fault);
            }
            Farewell::Hangup(error) => {
                self.has_hung_up = true;
                engine.close(error.or(fault));
            }
        }
        Poll::Ready(Ok(()))
    }
}
