//! Links and their credit. Delivery counts are serial numbers, which wrap.

use std::collections::VecDeque;

use super::receiving::Incoming;
use super::sending::Outgoing;
use super::{Connection, Event, LinkId, SessionId, illegal, lowest_free};
use crate::protocol::{Attach, Detach, Error, LinkFlow, Role, TransactionId, condition};

pub struct Link {
    pub session: SessionId,
    pub handle: u32,
    /// Ours.
    pub role: Role,
    /// Its name, while our attach awaits the answer.
    unanswered: Option<String>,
    detach_sent: bool,
    detach_received: bool,
    initial_delivery_count: u32,
    pub delivery_count: u32,
    pub credit: u32,
    drain: bool,
    pub receiver_settles_second: bool,
    pub incoming: Option<Incoming>,
    /// Messages that are not yet framed in full. Only the first can have begun.
    pub outgoing: VecDeque<Outgoing>,
    pub has_turn: bool,
    pub unsettled: usize,
    pub transaction: Option<TransactionId>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct LinkStatus {
    /// How many more messages may be sent.
    pub credit: u32,
    /// The receiver wants the credit used up, by `send` and then `finish_drain`.
    pub drain: bool,
    /// Messages wait to be framed, behind a large one or for the session window. Or one has half arrived.
    pub busy: bool,
    /// Messages that we have sent and the peer has not settled.
    pub unsettled: usize,
}

impl Link {
    pub fn is_attached(&self) -> bool {
        !self.detach_sent && !self.detach_received
    }

    /// A message has begun to arrive.
    pub fn use_credit(&mut self) {
        self.credit = self.credit.saturating_sub(1);
        self.delivery_count = self.delivery_count.wrapping_add(1);
    }

    /// The messages that have yet to use their credit.
    pub fn not_begun(&self) -> usize {
        self.outgoing.len() - usize::from(self.outgoing.front().is_some_and(Outgoing::has_begun))
    }

    pub fn wait_for_turn(&mut self, id: LinkId, turns: &mut VecDeque<LinkId>) {
        if !self.outgoing.is_empty() && !std::mem::replace(&mut self.has_turn, true) {
            turns.push_back(id);
        }
    }
}

impl Connection {
    /// Asks the peer for a link.
    pub fn attach(&mut self, session: SessionId, attach: Attach) -> Result<LinkId, Error> {
        let id = self.add_link(session, attach.role)?;
        self.links.get_mut(&id).expect("it was just added").unanswered = Some(attach.name.clone());
        self.accept(id, attach);
        Ok(id)
    }

    /// Answers `Event::Attach`, usually with `Attach::mirrored`.
    pub fn accept(&mut self, id: LinkId, mut attach: Attach) {
        let Some(link) = self.links.get_mut(&id).filter(|_| !self.close_sent) else { return };
        (attach.handle, attach.role) = (link.handle, link.role);
        link.receiver_settles_second = attach.receiver_settles_second;
        match link.role {
            Role::Receiver => _ = attach.max_message_bytes.get_or_insert(self.limits.max_message_bytes),
            Role::Sender => {
                link.initial_delivery_count = attach.initial_delivery_count;
                link.delivery_count = attach.initial_delivery_count;
            }
        }
        self.output.frame(link.session.0, attach);
    }

    /// Answers `Event::Attach` with a link that lacks the terminus asked for, and closes it.
    pub fn refuse(&mut self, id: LinkId, request: Attach, error: Error) {
        let mut answer = request.mirrored();
        match answer.role {
            Role::Sender => answer.source = None,
            Role::Receiver => answer.target = None,
        }
        self.accept(id, answer);
        self.detach(id, true, Some(error));
    }

    /// Ends a link, or answers the peer's detach. Its unsettled messages are forgotten: see `abandon`.
    pub fn detach(&mut self, id: LinkId, closed: bool, error: Option<Error>) {
        let Some(link) = self.links.get_mut(&id).filter(|link| !link.detach_sent) else { return };
        link.detach_sent = true;
        link.outgoing.clear();
        self.unfinished_bytes -= link.incoming.take().map_or(0, |incoming| incoming.held_bytes());
        if !self.close_sent {
            let error = error.map(|error| self.output.fit(error));
            self.output.frame(link.session.0, Detach { handle: link.handle, closed, error });
        }
        let is_over = link.detach_received;
        if link.unsettled > 0 {
            self.abandon(|link| link == id);
        }
        if is_over {
            self.remove_link(id);
        }
    }

    /// All zero once the link has ended.
    pub fn status(&self, id: LinkId) -> LinkStatus {
        let link = self.links.get(&id).filter(|link| link.is_attached() && !self.close_sent);
        link.map_or_else(LinkStatus::default, |link| LinkStatus {
            credit: link.credit.saturating_sub(link.not_begun() as u32),
            drain: link.drain,
            busy: !link.outgoing.is_empty() || link.incoming.is_some(),
            unsettled: link.unsettled,
        })
    }

    pub fn session_of(&self, id: LinkId) -> Option<SessionId> {
        self.links.get(&id).map(|link| link.session)
    }

    /// Names a transaction in the transfers of a sender, or the flows of a receiver, that are framed from now on.
    pub fn enlist(&mut self, id: LinkId, transaction: Option<TransactionId>) {
        self.links.entry(id).and_modify(|link| link.transaction = transaction);
    }

    /// Sets how many more messages a receiver takes. With `drain`, the sender returns what it cannot use.
    pub fn set_credit(&mut self, id: LinkId, credit: u32, drain: bool) {
        if let Some(link) = self.links.get_mut(&id).filter(|link| link.role == Role::Receiver) {
            (link.credit, link.drain) = (credit, drain);
            self.send_link_flow(id, false);
        }
    }

    /// Asks the peer to state the link's credit, which it does after all that it has sent before.
    pub fn echo(&mut self, id: LinkId) {
        self.send_link_flow(id, true);
    }

    /// Returns a sender's unused credit. It does nothing while the link is busy, or not asked to drain.
    pub fn finish_drain(&mut self, id: LinkId) {
        let is_due = |link: &&mut Link| link.role == Role::Sender && link.drain && link.outgoing.is_empty();
        if let Some(link) = self.links.get_mut(&id).filter(is_due) {
            link.delivery_count = link.delivery_count.wrapping_add(std::mem::take(&mut link.credit));
            self.send_link_flow(id, false);
            self.links.entry(id).and_modify(|link| link.drain = false);
        }
    }

    fn send_link_flow(&mut self, id: LinkId, echo: bool) {
        if let Some(link) = self.links.get(&id).filter(|link| link.is_attached() && !self.close_sent) {
            let knows_count = link.role == Role::Sender || link.unanswered.is_none();
            let state = LinkFlow {
                handle: link.handle,
                delivery_count: knows_count.then_some(link.delivery_count),
                credit: Some(link.credit),
                drain: link.drain,
                transaction: link.transaction.filter(|_| link.role == Role::Receiver),
            };
            self.send_flow(link.session, Some(state), echo);
        }
    }

    pub(super) fn on_link_flow(&mut self, id: LinkId, state: LinkFlow, echo: bool) -> Option<Event<'static>> {
        let link = self.links.get_mut(&id).filter(|link| link.is_attached())?;
        match (link.role, state.credit, state.delivery_count) {
            (Role::Sender, Some(credit), seen) => {
                let under_way = link.delivery_count.wrapping_sub(seen.unwrap_or(link.initial_delivery_count));
                (link.credit, link.drain) = (credit.saturating_sub(under_way), state.drain);
                self.release_beyond_credit(id);
            }
            // A sender that counts a message only at its last frame is behind us, and has returned nothing.
            (Role::Receiver, _, Some(count)) if count.wrapping_sub(link.delivery_count).cast_signed() > 0 => {
                link.credit = link.credit.saturating_sub(count.wrapping_sub(link.delivery_count));
                link.delivery_count = count;
            }
            _ => {}
        }
        if echo {
            self.send_link_flow(id, false);
        }
        Some(Event::Flow { link: id, transaction: state.transaction })
    }

    fn add_link(&mut self, session_id: SessionId, role: Role) -> Result<LinkId, Error> {
        let session = self.sessions.get_mut(&session_id).filter(|session| !session.end_sent);
        let session = session.ok_or_else(|| illegal("the session has ended"))?;
        let handle = lowest_free(session.handles.keys().copied());
        if handle > session.peer_handle_max {
            let problem =
                format!("the peer's `handle-max` of {} permits no more links", session.peer_handle_max);
            return Err(Error::new(condition::RESOURCE_LIMIT_EXCEEDED, problem));
        }
        let id = self.next_link;
        self.next_link.0 += 1;
        session.handles.insert(handle, id);
        let link = Link {
            session: session_id,
            handle,
            role,
            unanswered: None,
            detach_sent: false,
            detach_received: false,
            initial_delivery_count: 0,
            delivery_count: 0,
            credit: 0,
            drain: false,
            receiver_settles_second: false,
            incoming: None,
            outgoing: VecDeque::new(),
            has_turn: false,
            unsettled: 0,
            transaction: None,
        };
        self.links.insert(id, link);
        Ok(id)
    }

    pub(super) fn remove_link(&mut self, id: LinkId) {
        let Some(link) = self.links.remove(&id) else { return };
        self.unfinished_bytes -= link.incoming.map_or(0, |incoming| incoming.held_bytes());
        if let Some(session) = self.sessions.get_mut(&link.session) {
            session.handles.remove(&link.handle);
        }
    }

    pub(super) fn on_attach(
        &mut self,
        session_id: SessionId,
        attach: Box<Attach>,
    ) -> Result<Option<Event<'static>>, Error> {
        let session = &self.sessions[&session_id];
        if session.peer_handles.contains_key(&attach.handle) {
            let problem = format!("the handle {} already has a link", attach.handle);
            return Err(Error::new(condition::HANDLE_IN_USE, problem));
        }
        let role = attach.role.opposite();
        let is_answered = |link: &Link| link.role == role && link.unanswered.as_ref() == Some(&attach.name);
        let may_be_answer = session.handles.len() > session.peer_handles.len();
        let ours = may_be_answer.then(|| session.handles.values().find(|id| is_answered(&self.links[id])));
        let ours = ours.flatten().copied();
        let id = ours.map_or_else(|| self.add_link(session_id, role), Ok)?;

        self.sessions
            .entry(session_id)
            .and_modify(|session| _ = session.peer_handles.insert(attach.handle, id));
        let link = self.links.get_mut(&id).expect("it was just found or added");
        link.unanswered = None;
        if role == Role::Receiver {
            link.delivery_count = attach.initial_delivery_count;
        }
        let limit = self.limits.max_links;
        if ours.is_some() {
            return Ok(Some(Event::Attached { link: id, attach }));
        }
        if self.links.len() <= limit {
            return Ok(Some(Event::Attach { link: id, attach }));
        }
        let problem = format!("a connection may have {limit} links; close some, or use more connections");
        let error = Error::new(condition::RESOURCE_LIMIT_EXCEEDED, problem);
        // A refused link is remembered until the peer detaches it too.
        if self.links.len() > 2 * limit {
            return Err(error);
        }
        self.refuse(id, *attach, error);
        Ok(None)
    }

    pub(super) fn on_detach(&mut self, session: SessionId, detach: Detach) -> Result<Event<'static>, Error> {
        let session = self.sessions.get_mut(&session).expect("the caller has found it");
        let id = session.link_at(detach.handle)?;
        session.peer_handles.remove(&detach.handle);
        let link = self.links.get_mut(&id).expect("handles lead to links");
        link.detach_received = true;
        if link.detach_sent {
            self.remove_link(id);
        }
        Ok(Event::Detach { link: id, closed: detach.closed, error: detach.error })
    }
}
