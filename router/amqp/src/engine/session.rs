//! Sessions and their windows. Transfer ids are serial numbers, which wrap.

use std::collections::BTreeMap;

use super::{Connection, Event, Limits, LinkId, Sent, SessionId, illegal, lowest_free};
use crate::AscendingMap;
use crate::protocol::{Begin, Ending, Error, Flow, LinkFlow, Performative, condition, descriptor};

/// We never hold transfers back for our own sake. Some peers keep this in a signed integer.
const OUTGOING_WINDOW: u32 = i32::MAX as u32;

#[derive(Default)]
pub struct Session {
    pub peer_channel: Option<u16>,
    pub end_sent: bool,
    pub end_received: bool,
    pub next_outgoing_id: u32,
    pub next_delivery_id: u32,
    /// How many more transfer frames the peer takes.
    pub peer_window: u32,
    next_incoming_id: u32,
    /// Transfer frames received since we last stated our window.
    window_used: u32,
    pub peer_handle_max: u32,
    pub handles: BTreeMap<u32, LinkId>,
    pub peer_handles: BTreeMap<u32, LinkId>,
    /// What we have sent and the peer has not settled, by delivery id.
    pub unsettled: AscendingMap<u32, Sent>,
}

impl Session {
    pub fn next_transfer_needs_flow(&self, limits: &Limits) -> bool {
        self.window_used + 1 >= limits.session_window / 2
    }

    pub fn count_transfer(&mut self) {
        self.next_incoming_id = self.next_incoming_id.wrapping_add(1);
        self.window_used += 1;
    }

    pub fn link_at(&self, peer_handle: u32) -> Result<LinkId, Error> {
        self.peer_handles.get(&peer_handle).copied().ok_or_else(|| {
            Error::new(condition::UNATTACHED_HANDLE, format_args!("no link has the handle {peer_handle}"))
        })
    }
}

impl Connection {
    /// Begins a session. Links may be attached to it at once.
    pub fn begin(&mut self) -> Result<SessionId, Error> {
        if !matches!(self.phase, super::Phase::Open) || self.close_sent {
            return Err(illegal("the connection is not open"));
        }
        self.add_session(None)
    }

    /// Ends a session and its links, or answers the peer's end.
    pub fn end(&mut self, id: SessionId, error: Option<Error>) {
        let Some(session) = self.sessions.get_mut(&id).filter(|session| !session.end_sent) else { return };
        session.end_sent = true;
        session.unsettled = AscendingMap::default();
        let links = std::mem::take(&mut session.handles);
        if session.end_received {
            self.sessions.remove(&id);
        }
        links.into_values().for_each(|link| self.remove_link(link));
        if !self.close_sent {
            let error = error.map(|error| self.output.fit(error));
            self.output.frame(id.0, Ending(descriptor::END, error));
        }
    }

    fn add_session(&mut self, peer_channel: Option<u16>) -> Result<SessionId, Error> {
        let limit = u32::from(self.limits.max_sessions).min(u32::from(self.peer_channel_max) + 1);
        let channel = lowest_free(self.sessions.keys().map(|id| id.0.into()));
        if channel >= limit {
            let problem =
                format!("a connection may have {limit} sessions; close some, or use more connections");
            return Err(Error::new(condition::RESOURCE_LIMIT_EXCEEDED, problem));
        }
        let (id, first) = (SessionId(channel as u16), self.first_serial);
        let session = Session {
            next_outgoing_id: first,
            next_delivery_id: first,
            peer_handle_max: u32::MAX,
            ..Session::default()
        };
        self.sessions.insert(id, session);
        let begin = Begin {
            remote_channel: peer_channel,
            next_outgoing_id: first,
            incoming_window: self.limits.session_window,
            outgoing_window: OUTGOING_WINDOW,
            handle_max: None,
        };
        self.output.frame(id.0, begin);
        Ok(id)
    }

    pub(super) fn on_begin(&mut self, channel: u16, begin: &Begin) -> Result<(), Error> {
        if self.peer_channels.contains_key(&channel) {
            return Err(illegal(format_args!("channel {channel} already has a session")));
        }
        let id = match begin.remote_channel {
            Some(ours) => SessionId(ours),
            None => self.add_session(Some(channel))?,
        };
        let session = self.sessions.get_mut(&id).filter(|session| session.peer_channel.is_none());
        let session = session.ok_or_else(|| illegal("a begin answers one that was never sent"))?;
        session.peer_channel = Some(channel);
        session.next_incoming_id = begin.next_outgoing_id;
        session.peer_window = begin.incoming_window;
        session.peer_handle_max = begin.handle_max.unwrap_or(u32::MAX);
        self.peer_channels.insert(channel, id);
        Ok(())
    }

    #[inline]
    pub(super) fn on_session_frame<'a>(
        &mut self,
        channel: u16,
        performative: Performative<'a>,
    ) -> Result<Option<Event<'a>>, Error> {
        let id = self.peer_channels.get(&channel).copied();
        let id = id.ok_or_else(|| illegal(format_args!("channel {channel} has no session")))?;
        let session = self.sessions.get_mut(&id).expect("channels lead to sessions");
        match performative {
            Performative::End(error) => {
                session.end_received = true;
                let links = session.handles.values().copied().collect();
                self.peer_channels.remove(&channel);
                if session.end_sent {
                    self.sessions.remove(&id);
                }
                Ok(Some(Event::End { session: id, links, error }))
            }
            _ if session.end_sent => Ok(None),
            Performative::Transfer(transfer, payload) => {
                let link = session.link_at(transfer.handle)?;
                let needs_flow = session.next_transfer_needs_flow(&self.limits);
                session.count_transfer();
                if needs_flow {
                    self.send_flow(id, None, false);
                }
                self.on_transfer(link, &transfer, payload)
            }
            Performative::Disposition(disposition) => {
                self.on_disposition(id, &disposition);
                Ok(None)
            }
            Performative::Flow(flow) => self.on_flow(id, &flow),
            Performative::Attach(attach) => self.on_attach(id, attach),
            Performative::Detach(detach) => self.on_detach(id, detach).map(Some),
            Performative::Open(_) | Performative::Begin(_) | Performative::Close(_) => {
                Err(illegal("the connection is already open"))
            }
        }
    }

    fn on_flow(&mut self, id: SessionId, flow: &Flow) -> Result<Option<Event<'static>>, Error> {
        let session = self.sessions.get_mut(&id).expect("the caller has found it");
        let under_way =
            session.next_outgoing_id.wrapping_sub(flow.next_incoming_id.unwrap_or(self.first_serial));
        let before =
            std::mem::replace(&mut session.peer_window, flow.incoming_window.saturating_sub(under_way));
        let link =
            flow.link.map(|state| session.link_at(state.handle).map(|link| (link, state))).transpose()?;
        if before == 0 {
            for id in session.handles.values() {
                self.links.get_mut(id).expect("handles lead to links").wait_for_turn(*id, &mut self.turns);
            }
        }
        match link {
            Some((link, state)) => return Ok(self.on_link_flow(link, state, flow.echo)),
            None if flow.echo => self.send_flow(id, None, false),
            None => {}
        }
        Ok(None)
    }

    pub(super) fn send_flow(&mut self, id: SessionId, link: Option<LinkFlow>, echo: bool) {
        let session = self.sessions.get_mut(&id).expect("links end with their session");
        session.window_used = 0;
        let flow = Flow {
            next_incoming_id: session.peer_channel.map(|_| session.next_incoming_id),
            incoming_window: self.limits.session_window,
            next_outgoing_id: session.next_outgoing_id,
            outgoing_window: OUTGOING_WINDOW,
            link,
            echo,
        };
        self.output.frame(id.0, flow);
    }
}
