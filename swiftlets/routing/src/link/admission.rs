//! From the two `Hello` frames to a link in the network: versions, proofs of names, and rivals.

use std::sync::Arc;
use std::time::Duration;

use apus_proto::route::frame::Kind;
use apus_proto::route::{Frame, Goodbye, Hello, Proof};
use tokio::time::timeout;

use super::handshake::{self, Dialler, Peer};
use super::session::{End, Session, next_frame};
use super::trust::Trust;
use super::{Link, Outbox};
use crate::network::Network;
use crate::service::Routing;

const LONGEST_PROBE: Duration = Duration::from_secs(2);

/// Takes the link out of the network however its task ends.
pub(super) struct Admitted<'a> {
    network: &'a Network,
    pub link: Arc<Link>,
    pub trust: Trust,
    /// The other side has let it in too.
    pub was_up: bool,
    pub why_ended: Option<String>,
}

impl Drop for Admitted<'_> {
    fn drop(&mut self) {
        let Peer { name, dialler, .. } = &self.link.peer;
        let why = self.why_ended.take().unwrap_or_else(|| "its connector was changed or removed".into());
        self.network.note_failure(name, matches!(dialler, Dialler::Here(_)), self.was_up, why);
        self.network.remove(&self.link);
    }
}

impl Session {
    pub(super) async fn admit<'a>(
        &mut self,
        routing: &'a Routing,
        ours: &Hello,
        dialled_here: bool,
    ) -> Result<(Admitted<'a>, Outbox), End> {
        let Ok(introduced) = timeout(routing.idle_timeout, self.introduce(routing, ours, dialled_here)).await
        else {
            return Err(End::Broken("the other side did not introduce itself in time".into()));
        };
        let (peer, trust) = match introduced? {
            Ok(introduced) => introduced,
            Err(reason) => return Err(self.refuse(reason).await),
        };
        let (link, outbox) = Link::new(peer, self.pulse.clone());
        while let Err(rival) = routing.network.add(&link) {
            if rival.answers_probe(LONGEST_PROBE.min(link.peer.idle_timeout / 2)).await {
                let (name, here) = (&link.peer.name, routing.context.router());
                let reason = format!(
                    "two routers share the name `{name}`, and the other is linked to `{here}`; rename one"
                );
                return Err(self.refuse(reason).await);
            }
            routing.network.remove(&rival);
        }
        Ok((Admitted { network: &routing.network, link, trust, was_up: false, why_ended: None }, outbox))
    }

    /// The inner error is why this side refuses.
    async fn introduce(
        &mut self,
        routing: &Routing,
        ours: &Hello,
        dialled_here: bool,
    ) -> Result<Result<(Peer, Trust), String>, End> {
        let Some(Kind::Hello(theirs)) = next_frame(&mut self.inbound).await?.kind else {
            return Ok(Err("the first frame was not a hello".into()));
        };
        let peer = match handshake::agree(ours, &theirs, dialled_here) {
            Ok(peer) => peer,
            Err(reason) => return Ok(Err(reason)),
        };
        let trust = Trust::new(routing, &peer.name);
        let (name, here) = (&peer.name, routing.context.router());
        let refused = |reason: String| {
            routing.network.note_failure(name, dialled_here, false, reason.clone());
            Ok(Err(reason))
        };
        let rules = match trust.rules() {
            Some(rules) => rules,
            None if !routing.access.is_enforced() => return Ok(Ok((peer, trust))),
            None => {
                return refused(format!("router `{name}` is not listed under `auth.routers` on `{here}`"));
            }
        };
        let own = Frame { kind: Some(Kind::Proof(self.evidence.prove(rules, ours, &theirs, dialled_here))) };
        // The side that is dialled shows nothing to a stranger. A failed send ends the next read too.
        let exchanges = !theirs.challenge.is_empty();
        if exchanges && dialled_here {
            _ = self.outbound.send(own.clone()).await;
        }
        let mut proof = Proof::default();
        if exchanges && let Some(Kind::Proof(shown)) = next_frame(&mut self.inbound).await?.kind {
            proof = shown;
        }
        if !self.evidence.accepts(&proof, rules, ours, &theirs, dialled_here) {
            return refused(format!(
                "router `{name}` has not proven its name to `{here}`; it needs a certificate for that name, \
                 or the same `secret` under `auth.routers` on both"
            ));
        }
        if exchanges && !dialled_here {
            _ = self.outbound.send(own).await;
        }
        Ok(Ok((peer, trust)))
    }

    /// Gives the reason, and waits for the other side to hang up so that it is not lost in a reset.
    async fn refuse(&mut self, reason: String) -> End {
        let goodbye = Frame { kind: Some(Kind::Goodbye(Goodbye { reason: reason.clone() })) };
        let take_leave = async {
            if self.outbound.send(goodbye).await.is_ok() {
                while next_frame(&mut self.inbound).await.is_ok() {}
            }
        };
        let _ = timeout(LONGEST_PROBE, take_leave).await;
        End::Refused(reason)
    }
}
