//! Reads the messages that follow one on its link. Nearly all are plain, and looking up their session and link once
//! halves the cost of each.

use super::link::Link;
use super::session::Session;
use super::{Connection, Limits, LinkId, Phase, Receipt};
use crate::protocol::{Frame, FrameType, Role, Transfer};

/// Ends before the first frame that is not a whole, acceptable message on the link, outside any transaction.
pub struct Following<'c, 'a> {
    input: &'c mut &'a [u8],
    limits: &'c Limits,
    id: LinkId,
    link: &'c mut Link,
    session: &'c mut Session,
    channel: u16,
    /// Known once a frame has named it.
    peer_handle: Option<u32>,
}

impl Connection {
    /// What `read` would give next as `Event::Message` for this link, as far as it is plain. Go on with `read`.
    pub fn following<'c, 'a>(&'c mut self, id: LinkId, input: &'c mut &'a [u8]) -> Option<Following<'c, 'a>> {
        let link = self.links.get_mut(&id)?;
        let session = self.sessions.get_mut(&link.session)?;
        let channel = session.peer_channel?;
        let is_open = matches!(self.phase, Phase::Open) && !self.close_sent && !session.end_received;
        let is_between_messages =
            link.role == Role::Receiver && link.is_attached() && link.incoming.is_none();
        let following =
            Following { input, limits: &self.limits, id, link, session, channel, peer_handle: None };
        (is_open && is_between_messages && self.events.is_empty()).then_some(following)
    }
}

impl<'a> Iterator for Following<'_, 'a> {
    /// A payload has no receipt if the sender has settled it.
    type Item = (Option<Receipt>, &'a [u8]);

    #[inline(always)]
    fn next(&mut self) -> Option<Self::Item> {
        let mut rest = *self.input;
        let frame = Frame::take(&mut rest, FrameType::Amqp, self.limits.max_frame_bytes).ok()??;
        let (transfer, payload) = Transfer::leading(frame.body)?;
        let Transfer { handle, settled, receiver_settles_second, .. } = transfer;
        let delivery_id = transfer.delivery_id.filter(|_| transfer.is_plain_and_whole())?;
        if self.peer_handle != Some(handle) {
            self.session.peer_handles.get(&handle).filter(|id| **id == self.id)?;
            self.peer_handle = Some(handle);
        }
        let most_bytes = self.limits.max_message_bytes.min(self.limits.max_unfinished_bytes);
        let is_acceptable = self.link.credit > 0 && payload.len() as u64 <= most_bytes;
        if frame.channel != self.channel
            || !is_acceptable
            || self.session.next_transfer_needs_flow(self.limits)
        {
            return None;
        }
        *self.input = rest;
        self.session.count_transfer();
        self.link.use_credit();
        let settles = !receiver_settles_second.unwrap_or(self.link.receiver_settles_second);
        let receipt = Receipt { link: self.id, delivery_id, role: Role::Receiver, settles };
        Some(((!settled).then_some(receipt), payload))
    }
}
