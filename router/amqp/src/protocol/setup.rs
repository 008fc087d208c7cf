//! The performatives that start and end connections, sessions and links.

use super::{
    Error, Fields, Terminus, decode_fields, decode_symbols, descriptor, encode_fields, encode_symbols,
    start_composite, text,
};
use crate::codec::{DecodeError, Decoder, Encode, Item};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Open {
    pub container_id: String,
    pub hostname: Option<String>,
    /// When sending, the engine fills in this and the next two from its limits.
    pub max_frame_bytes: Option<u32>,
    pub channel_max: Option<u16>,
    pub idle_timeout_millis: Option<u32>,
    pub offered_capabilities: Vec<String>,
    pub desired_capabilities: Vec<String>,
    pub properties: Fields,
}

impl Open {
    pub(super) fn decode(mut fields: Decoder<'_>) -> Result<Self, DecodeError> {
        Ok(Self {
            // Mandatory, but some clients send null for an empty one.
            container_id: fields.field(text)?.unwrap_or_default(),
            hostname: fields.field(text)?,
            max_frame_bytes: fields.field(Item::unsigned)?,
            channel_max: fields.field(Item::unsigned)?,
            idle_timeout_millis: fields.field(Item::unsigned)?,
            offered_capabilities: fields.skip(2).and_then(|()| decode_symbols(&mut fields))?,
            desired_capabilities: decode_symbols(&mut fields)?,
            properties: decode_fields(&mut fields)?,
        })
    }
}

impl Encode for Open {
    fn encode(&self, out: &mut Vec<u8>) {
        start_composite(out, descriptor::OPEN)
            .field(&self.container_id)
            .optional(self.hostname.as_ref())
            .optional(self.max_frame_bytes)
            .optional(self.channel_max)
            .optional(self.idle_timeout_millis)
            .skip(2)
            .optional(encode_symbols(&self.offered_capabilities))
            .optional(encode_symbols(&self.desired_capabilities))
            .optional(encode_fields(&self.properties))
            .finish();
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Begin {
    pub remote_channel: Option<u16>,
    pub next_outgoing_id: u32,
    pub incoming_window: u32,
    pub outgoing_window: u32,
    pub handle_max: Option<u32>,
}

impl Begin {
    pub(super) fn decode(mut fields: Decoder<'_>) -> Result<Self, DecodeError> {
        Ok(Self {
            remote_channel: fields.field(Item::unsigned)?,
            next_outgoing_id: fields.required("next-outgoing-id", Item::unsigned)?,
            incoming_window: fields.required("incoming-window", Item::unsigned)?,
            outgoing_window: fields.required("outgoing-window", Item::unsigned)?,
            handle_max: fields.field(Item::unsigned)?,
        })
    }
}

impl Encode for Begin {
    fn encode(&self, out: &mut Vec<u8>) {
        start_composite(out, descriptor::BEGIN)
            .optional(self.remote_channel)
            .field(self.next_outgoing_id)
            .field(self.incoming_window)
            .field(self.outgoing_window)
            .optional(self.handle_max)
            .finish();
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Role {
    #[default]
    Sender,
    Receiver,
}

impl Role {
    pub fn opposite(self) -> Self {
        match self {
            Self::Sender => Self::Receiver,
            Self::Receiver => Self::Sender,
        }
    }

    pub(super) fn decode(item: Item<'_>) -> Result<Self, DecodeError> {
        Ok(if item.bool()? { Self::Receiver } else { Self::Sender })
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum SenderSettleMode {
    Unsettled = 0,
    Settled = 1,
    #[default]
    Mixed = 2,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Attach {
    pub name: String,
    /// When sending, the engine fills this in.
    pub handle: u32,
    pub role: Role,
    pub sender_settle_mode: SenderSettleMode,
    /// The receiver states its outcome, and settles only after the sender has.
    pub receiver_settles_second: bool,
    pub source: Option<Terminus>,
    pub target: Option<Terminus>,
    pub initial_delivery_count: u32,
    /// For a receiver, the engine fills this in from its limits unless it is set. Zero announces no limit.
    pub max_message_bytes: Option<u64>,
    pub offered_capabilities: Vec<String>,
    pub desired_capabilities: Vec<String>,
    /// Only sent. Those of the peer are not read.
    pub properties: Fields,
}

impl Attach {
    pub fn sender(name: &str, target: Terminus) -> Self {
        Self { name: name.into(), source: Some(Terminus::default()), target: Some(target), ..Self::default() }
    }

    pub fn receiver(name: &str, source: Terminus) -> Self {
        Self { role: Role::Receiver, source: Some(source), ..Self::sender(name, Terminus::default()) }
    }

    /// The answer that agrees with everything that the peer has asked for.
    pub fn mirrored(self) -> Self {
        Self {
            role: self.role.opposite(),
            initial_delivery_count: 0,
            max_message_bytes: None,
            offered_capabilities: Vec::new(),
            desired_capabilities: Vec::new(),
            ..self
        }
    }

    pub(super) fn decode(mut fields: Decoder<'_>) -> Result<Self, DecodeError> {
        Ok(Self {
            name: fields.required("name", text)?,
            handle: fields.required("handle", Item::unsigned)?,
            role: fields.required("role", Role::decode)?,
            sender_settle_mode: match fields.field(Item::unsigned::<u8>)? {
                Some(0) => SenderSettleMode::Unsettled,
                Some(1) => SenderSettleMode::Settled,
                _ => SenderSettleMode::Mixed,
            },
            receiver_settles_second: fields.field(Item::unsigned)? == Some(1_u8),
            source: fields.field(Terminus::decode)?,
            target: fields.field(Terminus::decode)?,
            initial_delivery_count: fields.skip(2).and_then(|()| fields.field(Item::unsigned))?.unwrap_or(0),
            max_message_bytes: fields.field(Item::unsigned)?.filter(|&bytes| bytes > 0),
            offered_capabilities: decode_symbols(&mut fields)?,
            desired_capabilities: decode_symbols(&mut fields)?,
            properties: Vec::new(),
        })
    }
}

impl Encode for Attach {
    fn encode(&self, out: &mut Vec<u8>) {
        let mut fields = start_composite(out, descriptor::ATTACH)
            .field(&self.name)
            .field(self.handle)
            .field(self.role == Role::Receiver)
            .field(self.sender_settle_mode as u8)
            .field(u8::from(self.receiver_settles_second));
        match &self.source {
            Some(source) => source.encode_source(fields.element()),
            None => fields = fields.skip(1),
        }
        match &self.target {
            Some(target) => target.encode_target(fields.element()),
            None => fields = fields.skip(1),
        }
        fields
            .skip(2)
            .optional((self.role == Role::Sender).then_some(self.initial_delivery_count))
            .optional(self.max_message_bytes)
            .optional(encode_symbols(&self.offered_capabilities))
            .optional(encode_symbols(&self.desired_capabilities))
            .optional(encode_fields(&self.properties))
            .finish();
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Detach {
    pub handle: u32,
    pub closed: bool,
    pub error: Option<Error>,
}

impl Detach {
    pub(super) fn decode(mut fields: Decoder<'_>) -> Result<Self, DecodeError> {
        let handle = fields.required("handle", Item::unsigned)?;
        Ok(Self { handle, closed: fields.flag()?, error: fields.field(Error::decode)? })
    }
}

impl Encode for Detach {
    fn encode(&self, out: &mut Vec<u8>) {
        let fields = start_composite(out, descriptor::DETACH);
        fields.field(self.handle).flag(self.closed).optional(self.error.as_ref()).finish();
    }
}

/// An end or a close, which differ only in their descriptors.
pub struct Ending(pub u64, pub Option<Error>);

impl Encode for Ending {
    fn encode(&self, out: &mut Vec<u8>) {
        start_composite(out, self.0).optional(self.1.as_ref()).finish();
    }
}
