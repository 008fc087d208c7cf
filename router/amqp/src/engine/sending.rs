//! Cuts messages into transfer frames, and follows them until they are settled.
//!
//! A message that fits one frame goes straight to the output. Any other waits on its link, and the links
//! take turns as the output is written. So a large message is never copied whole, and holds up only the
//! messages behind it on its own link.

use std::collections::{BTreeMap, VecDeque};

use bytes::{Buf, Bytes};

use super::link::Link;
use super::output::Output;
use super::session::Session;
use super::{Connection, Event, LinkId, Receipt, SessionId};
use crate::codec::Encode;
use crate::protocol::{Disposition, FRAME_HEADER_BYTES, Outcome, Role, State, Transfer};

/// Links get a turn while the output is shorter than this.
const FILL_BYTES: usize = 128 << 10;
/// A turn ends with the frame that reaches this.
const TURN_BYTES: usize = 32 << 10;

pub struct Outgoing {
    token: u64,
    settled: bool,
    delivery_id: Option<u32>,
    /// What is left to frame.
    parts: [Bytes; 2],
}

impl Outgoing {
    pub fn has_begun(&self) -> bool {
        self.delivery_id.is_some()
    }
}

pub struct Sent {
    link: LinkId,
    token: u64,
    /// Where in the output its last frame ends. `None` until that is framed.
    end: Option<u64>,
}

/// The tokens of messages that ended without an outcome.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Unsettled {
    /// The peer may have seen these.
    pub written: Vec<u64>,
    /// The peer cannot have seen all of any of these.
    pub unwritten: Vec<u64>,
}

/// A link that has been looked up once, for many messages.
pub struct Sending<'c> {
    id: LinkId,
    link: &'c mut Link,
    session: &'c mut Session,
    output: &'c mut Output,
    presettled: &'c mut VecDeque<Sent>,
    turns: &'c mut VecDeque<LinkId>,
}

impl Sending<'_> {
    /// Sends `head` and `body` as one message. `Event::Outcome` or `abandon` returns the token.
    ///
    /// # Panics
    /// If the link's `status` shows no credit.
    #[inline(always)]
    pub fn send(&mut self, token: u64, settled: bool, head: &[u8], body: &Bytes) {
        assert!(self.link.credit as usize > self.link.not_begun(), "a sender needs credit");
        let is_next = self.link.outgoing.is_empty() && self.turns.is_empty();
        if is_next && head.len() + body.len() <= frame_room(self.output) && self.session.peer_window > 0 {
            self.write_transfer(token, settled, None, [head, body], false);
        } else {
            let parts = [Bytes::copy_from_slice(head), body.clone()];
            self.link.outgoing.push_back(Outgoing { token, settled, delivery_id: None, parts });
            self.link.wait_for_turn(self.id, self.turns);
        }
    }

    /// Writes one frame. A message without a delivery id begins here, and its id is returned.
    #[inline(always)]
    fn write_transfer(
        &mut self,
        token: u64,
        settled: bool,
        begun: Option<u32>,
        pieces: [&[u8]; 2],
        more: bool,
    ) -> u32 {
        let Self { id, link, session, .. } = self;
        let delivery_id = begun.unwrap_or(session.next_delivery_id);
        session.next_outgoing_id = session.next_outgoing_id.wrapping_add(1);
        session.peer_window -= 1;
        let transfer = Transfer {
            handle: link.handle,
            delivery_id: Some(delivery_id),
            settled,
            more,
            state: State { outcome: None, transaction: link.transaction },
            ..Transfer::default()
        };
        self.output.frame_with(link.session.0, |out| {
            transfer.encode(out);
            pieces.iter().for_each(|piece| out.extend_from_slice(piece));
        });

        let sent = Sent { link: *id, token, end: (!more).then(|| self.output.end()) };
        if begun.is_none() {
            session.next_delivery_id = delivery_id.wrapping_add(1);
            link.delivery_count = link.delivery_count.wrapping_add(1);
            link.credit -= 1;
        }
        if settled {
            self.presettled.extend((!more).then_some(sent));
        } else if begun.is_none() {
            link.unsettled += 1;
            session.unsettled.insert(delivery_id, sent);
        } else if let Some(earlier) = session.unsettled.get_mut(delivery_id) {
            // The receiver may settle a message before it has all of it.
            *earlier = sent;
        }
        delivery_id
    }
}

fn frame_room(output: &Output) -> usize {
    output.max_frame_bytes - FRAME_HEADER_BYTES - Transfer::MAX_BYTES
}

impl Connection {
    /// # Panics
    /// If the link is no sender.
    #[inline]
    pub fn sending(&mut self, id: LinkId) -> Sending<'_> {
        let link = self.links.get_mut(&id).filter(|link| link.role == Role::Sender).expect("a sender");
        let session = self.sessions.get_mut(&link.session).expect("links end with their session");
        let (output, presettled, turns) = (&mut self.output, &mut self.presettled, &mut self.turns);
        Sending { id, link, session, output, presettled, turns }
    }

    /// `Sending::send` for a single message.
    pub fn send(&mut self, id: LinkId, token: u64, settled: bool, head: &[u8], body: &Bytes) {
        self.sending(id).send(token, settled, head, body);
    }

    /// Gives up the unsettled messages of links that are about to end.
    pub fn abandon(&mut self, ends: impl Fn(LinkId) -> bool) -> BTreeMap<LinkId, Unsettled> {
        let mut abandoned = BTreeMap::<LinkId, Unsettled>::new();
        let written = self.output.written;
        let mut note = |sent: &Sent| {
            if !ends(sent.link) {
                return true;
            }
            let tokens = abandoned.entry(sent.link).or_default();
            let is_written = sent.end.is_some_and(|end| end <= written);
            if is_written { &mut tokens.written } else { &mut tokens.unwritten }.push(sent.token);
            false
        };
        self.sessions.values_mut().for_each(|session| session.unsettled.retain(&mut note));
        self.presettled.retain(&mut note);
        for (&id, link) in self.links.iter_mut().filter(|(id, _)| ends(**id)) {
            link.unsettled = 0;
            for message in link.outgoing.drain(..).filter(|message| message.settled || !message.has_begun()) {
                note(&Sent { link: id, token: message.token, end: None });
            }
        }
        abandoned
    }

    pub(super) fn take_turns(&mut self) {
        while self.output.len() < FILL_BYTES
            && !self.close_sent
            && let Some(id) = self.turns.pop_front()
        {
            let turn_end = self.output.len() + TURN_BYTES;
            let mut may_go_on = true;
            while may_go_on && self.output.len() < turn_end {
                may_go_on = self.write_waiting(id);
            }
            if let Some(link) = self.links.get_mut(&id) {
                link.has_turn = false;
                if may_go_on {
                    link.wait_for_turn(id, &mut self.turns);
                }
            }
        }
    }

    /// Frames the next piece of what waits on a link, unless there is none or the window is shut.
    fn write_waiting(&mut self, id: LinkId) -> bool {
        let mut room = frame_room(&self.output);
        let Some(link) = self.links.get_mut(&id).filter(|link| link.is_attached()) else { return false };
        let session = &self.sessions[&link.session];
        if session.peer_window == 0 || session.end_received {
            return false;
        }
        let Some(mut message) = link.outgoing.pop_front() else { return false };
        let pieces = message.parts.each_ref().map(|part| {
            let piece = &part[..part.len().min(room)];
            room -= piece.len();
            piece
        });
        let lengths = pieces.map(<[u8]>::len);
        let more = lengths != message.parts.each_ref().map(Bytes::len);
        let delivery_id = self.sending(id).write_transfer(
            message.token,
            message.settled,
            message.delivery_id,
            pieces,
            more,
        );
        if more {
            message.delivery_id = Some(delivery_id);
            message.parts.iter_mut().zip(lengths).for_each(|(part, length)| part.advance(length));
            self.links.get_mut(&id).expect("it was just found").outgoing.push_front(message);
        }
        true
    }

    pub(super) fn report_written(&mut self) {
        let written = Some(self.output.written);
        while let Some(Sent { link, token, .. }) = self.presettled.pop_front_if(|sent| sent.end <= written) {
            let accepted = State { outcome: Some(Outcome::Accepted), transaction: None };
            ending(&mut self.events, link, &accepted).push((token, None));
        }
    }

    /// Hands back waiting messages whose credit the receiver has withdrawn.
    pub(super) fn release_beyond_credit(&mut self, id: LinkId) {
        let link = self.links.get_mut(&id).expect("the caller has found it");
        let excess = link.not_begun().saturating_sub(link.credit as usize);
        for Outgoing { token, .. } in link.outgoing.drain(link.outgoing.len() - excess..) {
            let released = State { outcome: Some(Outcome::Released), transaction: None };
            ending(&mut self.events, id, &released).push((token, None));
        }
    }

    #[inline]
    pub(super) fn on_disposition(&mut self, session: SessionId, disposition: &Disposition) {
        let &Disposition { role, first, last, settled, ref state } = disposition;
        // Nothing is kept about received messages, so the sender's word on them changes nothing.
        if role == Role::Sender || (!settled && state.outcome.is_none()) {
            return;
        }
        let session = self.sessions.get_mut(&session).expect("the caller has found it");
        let ranges = match first <= last {
            true => [Some(first..=last), None],
            false if last.wrapping_sub(first).cast_signed() > 0 => [Some(first..=u32::MAX), Some(0..=last)],
            false => return,
        };
        let mut ended =
            Vec::with_capacity(session.unsettled.len().min(last.wrapping_sub(first) as usize + 1));
        for range in ranges.into_iter().flatten() {
            session.unsettled.remove_range(range, |id, sent| ended.push((sent.link, id, sent.token)));
        }
        for of_link in ended.chunk_by(|one, next| one.0 == next.0) {
            let link = of_link[0].0;
            self.links.get_mut(&link).into_iter().for_each(|link| link.unsettled -= of_link.len());
            ending(&mut self.events, link, state).extend(of_link.iter().map(|&(_, delivery_id, token)| {
                let receipt = Receipt { link, delivery_id, role: Role::Sender, settles: true };
                (token, (!settled).then_some(receipt))
            }));
        }
        if ended.is_empty() && state.transaction.is_some() {
            self.events.push_back(Event::Missed { settled: false, transaction: state.transaction });
        }
    }
}

/// The deliveries of the last event, which is added unless it is about this link and state already.
fn ending<'a>(
    events: &'a mut VecDeque<Event<'static>>,
    link: LinkId,
    State { outcome, transaction }: &State,
) -> &'a mut Vec<(u64, Option<Receipt>)> {
    let is_alike = matches!(
        events.back(),
        Some(Event::Outcome { link: l, outcome: o, transaction: t, .. }) if (l, o, t) == (&link, outcome, transaction)
    );
    if !is_alike {
        let (outcome, transaction) = (outcome.clone(), *transaction);
        events.push_back(Event::Outcome { link, deliveries: Vec::new(), outcome, transaction });
    }
    let Some(Event::Outcome { deliveries, .. }) = events.back_mut() else {
        unreachable!("it was just added")
    };
    deliveries
}
