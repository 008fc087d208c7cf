//! One AMQP connection as a state machine, in the server or the client role.
//!
//! Its owner passes received bytes to [`Connection::read`] and acts on the events, writes
//! [`Connection::output`] to the socket, and calls [`Connection::tick`] with the time. A peer that
//! breaks the protocol gets a close frame that says how.

mod event;
mod following;
mod handshake;
mod heartbeat;
mod limits;
mod link;
mod output;
mod receiving;
mod sending;
mod session;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, VecDeque};
use std::time::Instant;

pub use event::{Event, LinkId, Receipt, SessionId};
pub use following::Following;
pub use limits::Limits;
pub use link::LinkStatus;
pub use sending::{Sending, Unsettled};

use crate::protocol::{Ending, Error, Frame, FrameType, Open, Performative, condition, descriptor};
use handshake::Phase;
use heartbeat::Heartbeat;
use link::Link;
use output::Output;
use sending::Sent;
use session::Session;

pub struct Connection {
    limits: Limits,
    phase: Phase,
    offers_external: bool,
    open_sent: bool,
    close_sent: bool,
    heartbeat: Heartbeat,
    output: Output,
    /// Events beyond the one that a frame returns directly.
    events: VecDeque<Event<'static>>,
    sessions: BTreeMap<SessionId, Session>,
    peer_channels: BTreeMap<u16, SessionId>,
    peer_channel_max: u16,
    /// Where each session's transfer and delivery ids start.
    first_serial: u32,
    links: BTreeMap<LinkId, Link>,
    next_link: LinkId,
    /// The links with messages that are not yet framed, in the order of their turns.
    turns: VecDeque<LinkId>,
    /// Messages that were sent settled and are framed, but not yet written.
    presettled: VecDeque<Sent>,
    unfinished_bytes: u64,
    unfinished_allowance: u64,
}

impl Connection {
    fn new(limits: Limits, phase: Phase, now: Instant) -> Self {
        Self {
            limits,
            phase,
            offers_external: false,
            open_sent: false,
            close_sent: false,
            heartbeat: Heartbeat::new(now),
            output: Output::new(),
            events: VecDeque::new(),
            sessions: BTreeMap::new(),
            peer_channels: BTreeMap::new(),
            peer_channel_max: 0,
            first_serial: 0,
            links: BTreeMap::new(),
            next_link: LinkId(0),
            turns: VecDeque::new(),
            presettled: VecDeque::new(),
            unfinished_bytes: 0,
            unfinished_allowance: u64::MAX,
        }
    }

    /// Takes frames off `input` until there is an event. After `None`, what is left is less than a frame,
    /// and must be passed in again with the bytes that follow.
    ///
    /// `advance` and `tick` cause events too, so call this after them, with or without new input.
    pub fn read<'a>(&mut self, input: &mut &'a [u8]) -> Option<Event<'a>> {
        loop {
            if let Some(event) = self.events.pop_front() {
                return Some(event);
            }
            let before = input.len();
            let step = match self.phase {
                Phase::Open => self.read_frame(input),
                _ => self.read_handshake(input),
            };
            match step {
                Ok(Some(event)) => return Some(event),
                Ok(None) if input.len() == before => return None,
                Ok(None) => {}
                Err(error) => self.fail(error),
            }
        }
    }

    /// The bytes to write next. Large messages are framed here, a little at a time.
    pub fn output(&mut self) -> &[u8] {
        self.take_turns();
        if let Some(size) = self.output.oversized.take() {
            let limit = self.output.max_frame_bytes;
            let problem = format!("a frame of {size} bytes does not fit the `max-frame-size` of {limit}");
            self.fail(Error::new(condition::FRAME_SIZE_TOO_SMALL, problem));
        }
        self.output.bytes()
    }

    /// Notes that this much of `output` has been written.
    pub fn advance(&mut self, bytes: usize) {
        self.output.advance(bytes);
        self.report_written();
    }

    pub fn sessions(&self) -> usize {
        self.sessions.len()
    }

    /// How many bytes are framed and not yet written.
    pub fn backlog(&self) -> usize {
        self.output.len()
    }

    /// Closes the connection, or answers the peer's close. Nothing is sent after it.
    pub fn close(&mut self, error: Option<Error>) {
        if self.close_sent {
            return;
        }
        if self.phase.speaks_amqp() {
            self.open(Open::default());
            let error = error.map(|error| self.output.fit(error));
            self.output.frame(0, Ending(descriptor::CLOSE, error));
        } else {
            self.phase = Phase::Ended;
        }
        self.close_sent = true;
    }

    /// Whether our side is closed, by `close` or by a failure.
    pub fn is_closed(&self) -> bool {
        self.close_sent
    }

    fn fail(&mut self, error: Error) {
        self.close(Some(error.clone()));
        self.phase = Phase::Ended;
        self.events.push_back(Event::Failed(error));
    }

    #[inline]
    fn read_frame<'a>(&mut self, input: &mut &'a [u8]) -> Result<Option<Event<'a>>, Error> {
        let Some(frame) = Frame::take(input, FrameType::Amqp, self.limits.max_frame_bytes)? else {
            return Ok(None);
        };
        if frame.body.is_empty() {
            return Ok(None);
        }
        match Performative::decode(frame.body)? {
            Performative::Close(error) => {
                self.phase = Phase::Closing;
                Ok(Some(Event::Close { error }))
            }
            _ if self.close_sent => Ok(None),
            Performative::Begin(begin) => self.on_begin(frame.channel, &begin).map(|()| None),
            performative => self.on_session_frame(frame.channel, performative),
        }
    }
}

fn illegal(problem: impl std::fmt::Display) -> Error {
    Error::new(condition::ILLEGAL_STATE, problem)
}

/// The lowest number that is not among `used`, which ascend.
fn lowest_free(used: impl Iterator<Item = u32>) -> u32 {
    used.zip(0..).take_while(|(used, number)| used == number).count() as u32
}
