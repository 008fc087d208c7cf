//! Cuts the byte stream into frames.

use super::{
    Attach, Begin, Detach, Disposition, Error, Flow, Open, Transfer, condition, descriptor, fields_of,
};
use crate::codec::{DecodeError, Decoder};

pub const AMQP_HEADER: [u8; 8] = *b"AMQP\x00\x01\x00\x00";
pub const SASL_HEADER: [u8; 8] = *b"AMQP\x03\x01\x00\x00";
pub const FRAME_HEADER_BYTES: usize = 8;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FrameType {
    Amqp = 0,
    Sasl = 1,
}

pub struct Frame<'a> {
    pub channel: u16,
    /// Empty in a heartbeat.
    pub body: &'a [u8],
}

impl<'a> Frame<'a> {
    /// Takes one frame off `input`, if all of it is there. A bad one is refused by its header alone.
    #[inline]
    pub fn take(input: &mut &'a [u8], expected: FrameType, max_bytes: u32) -> Result<Option<Self>, Error> {
        let Some(&[a, b, c, d, offset, kind, high, low]) = input.first_chunk() else { return Ok(None) };
        let (size, offset) = (u32::from_be_bytes([a, b, c, d]), usize::from(offset) * 4);
        if size > max_bytes {
            let problem = format!("a frame of {size} bytes is larger than the limit of {max_bytes}");
            return Err(Error::new(condition::FRAMING_ERROR, problem));
        }
        if offset < FRAME_HEADER_BYTES || offset > size as usize || kind != expected as u8 {
            let problem = format!("a frame header is malformed: size {size}, body at {offset}, type {kind}");
            return Err(Error::new(condition::FRAMING_ERROR, problem));
        }
        let frame = input.split_off(..size as usize);
        Ok(frame.map(|frame| Self { channel: u16::from_be_bytes([high, low]), body: &frame[offset..] }))
    }
}

/// Appends a frame around whatever `body` appends, and returns its size.
#[inline]
pub fn write_frame(
    out: &mut Vec<u8>,
    kind: FrameType,
    channel: u16,
    body: impl FnOnce(&mut Vec<u8>),
) -> usize {
    let start = out.len();
    let [high, low] = channel.to_be_bytes();
    out.extend_from_slice(&[0, 0, 0, 0, 2, kind as u8, high, low]);
    body(out);
    let size = out.len() - start;
    out[start..start + 4].copy_from_slice(&(size as u32).to_be_bytes());
    size
}

#[derive(Debug, PartialEq)]
pub enum Performative<'a> {
    Open(Box<Open>),
    Begin(Begin),
    Attach(Box<Attach>),
    Flow(Flow),
    Transfer(Transfer, &'a [u8]),
    Disposition(Disposition),
    Detach(Detach),
    End(Option<Error>),
    Close(Option<Error>),
}

impl<'a> Performative<'a> {
    #[inline]
    pub fn decode(body: &'a [u8]) -> Result<Self, DecodeError> {
        let mut body = Decoder::new(body);
        let (code, mut fields) = fields_of(body.described()?)?;
        Ok(match code {
            descriptor::OPEN => Self::Open(Open::decode(fields)?.into()),
            descriptor::BEGIN => Self::Begin(Begin::decode(fields)?),
            descriptor::ATTACH => Self::Attach(Attach::decode(fields)?.into()),
            descriptor::FLOW => Self::Flow(Flow::decode(fields)?),
            descriptor::TRANSFER => Self::Transfer(Transfer::decode(fields)?, body.rest()),
            descriptor::DISPOSITION => Self::Disposition(Disposition::decode(fields)?),
            descriptor::DETACH => Self::Detach(Detach::decode(fields)?),
            descriptor::END => Self::End(fields.field(Error::decode)?),
            descriptor::CLOSE => Self::Close(fields.field(Error::decode)?),
            _ => return Err(DecodeError::Invalid("a performative is unknown")),
        })
    }
}
