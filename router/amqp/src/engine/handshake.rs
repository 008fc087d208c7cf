//! From the first byte to the open frames: protocol headers and SASL.

use std::time::Instant;

use super::output::MIN_MAX_FRAME_BYTES;
use super::{Connection, Event, Limits, illegal};
use crate::protocol::{
    AMQP_HEADER, Credentials, Error, Frame, FrameType, Open, Performative, SASL_HEADER, Sasl, condition,
};

const EXTERNAL: &str = "EXTERNAL";

/// What the connection waits for.
pub enum Phase {
    /// A server, for either header.
    AnyHeader,
    SaslInit,
    SaslResponse,
    /// A server, for its owner to call `authenticate`.
    Verdict,
    HeaderAfterSasl,
    /// A client, for the server's SASL header.
    SaslHeader(Box<Login>),
    SaslOutcome(Box<Login>),
    /// A client that has sent its open, for the server's header.
    AmqpHeader,
    OpenFrame,
    Open,
    /// The peer has closed.
    Closing,
    Ended,
}

pub struct Login {
    credentials: Credentials,
    prefers_external: bool,
    open: Open,
}

impl Phase {
    /// Whether we have sent the header after which AMQP frames may follow.
    pub fn speaks_amqp(&self) -> bool {
        matches!(self, Self::AmqpHeader | Self::OpenFrame | Self::Open | Self::Closing)
    }
}

impl Connection {
    pub fn server(limits: Limits, now: Instant) -> Self {
        Self::new(limits, Phase::AnyHeader, now)
    }

    /// For a server whose client has shown a certificate. SASL EXTERNAL is reported as anonymous.
    pub fn offer_external(&mut self) {
        self.offers_external = true;
    }

    /// Without credentials, SASL is skipped. Sessions may begin after `Event::Open`.
    pub fn client(limits: Limits, credentials: Option<Credentials>, open: Open, now: Instant) -> Self {
        let mut client = Self::new(limits, Phase::AmqpHeader, now);
        match credentials {
            Some(credentials) => {
                client.output.header(SASL_HEADER);
                client.phase = Phase::SaslHeader(Login { credentials, prefers_external: false, open }.into());
            }
            None => client.start_amqp(open),
        }
        client
    }

    /// Makes an anonymous client log in by its TLS certificate, if the server offers that.
    pub fn prefer_external(&mut self) {
        if let Phase::SaslHeader(login) = &mut self.phase {
            login.prefers_external = login.credentials == Credentials::Anonymous;
        }
    }

    /// Answers `Event::Authenticate`.
    pub fn authenticate(&mut self, accepted: bool) {
        if matches!(self.phase, Phase::Verdict) {
            self.output.sasl(Sasl::Outcome { accepted });
            self.phase = Phase::HeaderAfterSasl;
            if !accepted {
                self.fail(Error::new(condition::UNAUTHORIZED_ACCESS, "the credentials were refused"));
            }
        }
    }

    /// Answers `Event::Open`.
    pub fn open(&mut self, open: Open) {
        if !std::mem::replace(&mut self.open_sent, true) {
            let idle_millis = (self.limits.idle_timeout / 2).as_millis().clamp(1, i32::MAX as u128);
            let open = Open {
                max_frame_bytes: Some(self.limits.max_frame_bytes),
                channel_max: Some(self.limits.max_sessions.saturating_sub(1)),
                idle_timeout_millis: Some(idle_millis as u32),
                ..open
            };
            self.output.frame(0, open);
        }
    }

    fn start_amqp(&mut self, open: Open) {
        self.output.header(AMQP_HEADER);
        self.phase = Phase::AmqpHeader;
        self.open(open);
    }

    pub(super) fn read_handshake(&mut self, input: &mut &[u8]) -> Result<Option<Event<'static>>, Error> {
        let max_bytes = self.limits.max_frame_bytes;
        match self.phase {
            Phase::AnyHeader | Phase::HeaderAfterSasl | Phase::SaslHeader(_) | Phase::AmqpHeader => {
                self.read_header(input).map(|()| None)
            }
            Phase::SaslInit | Phase::SaslResponse | Phase::SaslOutcome(_) => {
                match Frame::take(input, FrameType::Sasl, max_bytes)? {
                    Some(frame) => self.on_sasl(Sasl::decode(frame.body)?),
                    None => Ok(None),
                }
            }
            Phase::OpenFrame => match Frame::take(input, FrameType::Amqp, max_bytes)? {
                Some(frame) if !frame.body.is_empty() => match Performative::decode(frame.body)? {
                    Performative::Open(open) => self.on_open(open).map(Some),
                    _ => Err(illegal("the first frame must be an open")),
                },
                _ => Ok(None),
            },
            Phase::Verdict | Phase::Open => Ok(None),
            Phase::Closing | Phase::Ended => {
                *input = &[];
                Ok(None)
            }
        }
    }

    fn read_header(&mut self, input: &mut &[u8]) -> Result<(), Error> {
        let header = &input[..input.len().min(AMQP_HEADER.len())];
        // Other protocols are turned away by their first byte, as they may never send eight.
        if header.len() < AMQP_HEADER.len() && header.iter().zip(b"AMQP").all(|(got, wanted)| got == wanted) {
            return Ok(());
        }
        *input = &input[header.len()..];
        self.phase = match std::mem::replace(&mut self.phase, Phase::Ended) {
            Phase::AnyHeader if header == SASL_HEADER => {
                self.output.header(SASL_HEADER);
                let external = self.offers_external.then_some(EXTERNAL);
                let mechanisms = external.into_iter().chain([Credentials::PLAIN, Credentials::ANONYMOUS]);
                self.output.sasl(Sasl::Mechanisms(mechanisms.map(Into::into).collect()));
                Phase::SaslInit
            }
            Phase::AnyHeader | Phase::HeaderAfterSasl => {
                // AMQP answers a header that it does not support with one that it does.
                self.output.header(AMQP_HEADER);
                if header != AMQP_HEADER {
                    return Err(wrong_header(header));
                }
                Phase::OpenFrame
            }
            Phase::SaslHeader(login) if header == SASL_HEADER => Phase::SaslOutcome(login),
            Phase::AmqpHeader if header == AMQP_HEADER => Phase::OpenFrame,
            _ => return Err(wrong_header(header)),
        };
        Ok(())
    }

    fn on_sasl(&mut self, frame: Sasl<'_>) -> Result<Option<Event<'static>>, Error> {
        let unauthorized = |problem: String| Error::new(condition::UNAUTHORIZED_ACCESS, problem);
        let credentials = match (std::mem::replace(&mut self.phase, Phase::Verdict), frame) {
            (Phase::SaslInit, Sasl::Init { mechanism: Credentials::ANONYMOUS, .. }) => {
                Some(Credentials::Anonymous)
            }
            (Phase::SaslInit, Sasl::Init { mechanism: Credentials::PLAIN, response: None | Some([]) }) => {
                self.output.sasl(Sasl::Challenge);
                self.phase = Phase::SaslResponse;
                return Ok(None);
            }
            (Phase::SaslInit, Sasl::Init { mechanism: Credentials::PLAIN, response: Some(response) })
            | (Phase::SaslResponse, Sasl::Response(response)) => Credentials::from_plain(response),
            (Phase::SaslInit, Sasl::Init { mechanism, .. }) => {
                (mechanism == EXTERNAL && self.offers_external).then_some(Credentials::Anonymous)
            }
            (Phase::SaslOutcome(login), Sasl::Mechanisms(offered)) => {
                let is_external =
                    login.prefers_external && offered.iter().any(|offered| offered == "EXTERNAL");
                let mechanism = if is_external { "EXTERNAL" } else { login.credentials.mechanism() };
                if !offered.iter().any(|offered| offered == mechanism) {
                    return Err(unauthorized(format!("the server offers {offered:?}, but not {mechanism}")));
                }
                self.output.sasl(Sasl::Init { mechanism, response: Some(&login.credentials.response()) });
                self.phase = Phase::SaslOutcome(login);
                return Ok(None);
            }
            (Phase::SaslOutcome(login), Sasl::Outcome { accepted: true }) => {
                self.start_amqp(login.open);
                return Ok(None);
            }
            (Phase::SaslOutcome(_), Sasl::Outcome { accepted: false }) => {
                return Err(unauthorized("the server has refused the credentials".into()));
            }
            _ => return Err(illegal("a SASL frame is out of order")),
        };
        credentials.map(|credentials| Some(Event::Authenticate(credentials))).ok_or_else(|| {
            self.output.sasl(Sasl::Outcome { accepted: false });
            unauthorized("the client uses neither SASL ANONYMOUS nor a well-formed PLAIN".into())
        })
    }

    fn on_open(&mut self, open: Box<Open>) -> Result<Event<'static>, Error> {
        let max_frame_bytes = open.max_frame_bytes.unwrap_or(u32::MAX).min(self.limits.max_frame_bytes);
        if (max_frame_bytes as usize) < MIN_MAX_FRAME_BYTES {
            let problem = format!("a `max-frame-size` of {max_frame_bytes} is below {MIN_MAX_FRAME_BYTES}");
            return Err(Error::new(condition::INVALID_FIELD, problem));
        }
        self.output.max_frame_bytes = max_frame_bytes as usize;
        self.peer_channel_max = open.channel_max.unwrap_or(u16::MAX);
        self.heartbeat.serve(open.idle_timeout_millis);
        self.phase = Phase::Open;
        Ok(Event::Open(open))
    }
}

fn wrong_header(header: &[u8]) -> Error {
    let problem = format!("expected the AMQP 1.0 protocol header, but got \"{}\"", header.escape_ascii());
    Error::new(condition::FRAMING_ERROR, problem)
}
