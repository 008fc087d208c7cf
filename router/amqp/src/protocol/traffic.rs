//! The performatives on the message path. Reading and writing them allocates nothing.

use super::{Role, State, TransactionId, descriptor, fields_of, start_composite};
use crate::codec::{self, DecodeError, Decoder, Encode, Item, Symbol};

#[derive(Clone, Debug, PartialEq)]
pub struct Flow {
    pub next_incoming_id: Option<u32>,
    pub incoming_window: u32,
    pub next_outgoing_id: u32,
    pub outgoing_window: u32,
    pub link: Option<LinkFlow>,
    pub echo: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct LinkFlow {
    pub handle: u32,
    pub delivery_count: Option<u32>,
    pub credit: Option<u32>,
    pub drain: bool,
    /// The receiver wants its deliveries to be part of this transaction.
    pub transaction: Option<TransactionId>,
}

impl Flow {
    pub(super) fn decode(mut fields: Decoder<'_>) -> Result<Self, DecodeError> {
        let echo;
        Ok(Self {
            next_incoming_id: fields.field(Item::unsigned)?,
            incoming_window: fields.required("incoming-window", Item::unsigned)?,
            next_outgoing_id: fields.required("next-outgoing-id", Item::unsigned)?,
            outgoing_window: fields.required("outgoing-window", Item::unsigned)?,
            link: {
                let handle = fields.field(Item::unsigned)?;
                let (delivery_count, credit) = (fields.field(Item::unsigned)?, fields.field(Item::unsigned)?);
                fields.skip(1)?;
                let drain = fields.flag()?;
                echo = fields.flag()?;
                let transaction = fields.field(transaction_among)?.flatten();
                handle.map(|handle| LinkFlow { handle, delivery_count, credit, drain, transaction })
            },
            echo,
        })
    }
}

const TRANSACTION_KEY: &str = "txn-id";

fn transaction_among(properties: Item<'_>) -> Result<Option<TransactionId>, DecodeError> {
    let mut entries = properties.map()?;
    while !entries.is_empty() {
        let (key, value) = (entries.item()?, entries.item()?);
        if key.is_str(TRANSACTION_KEY) && !value.is_null() {
            return TransactionId::decode(value).map(Some);
        }
    }
    Ok(None)
}

struct FlowProperties(TransactionId);

impl Encode for FlowProperties {
    fn encode(&self, out: &mut Vec<u8>) {
        codec::map(out).field(Symbol(TRANSACTION_KEY)).field(self.0).finish();
    }
}

impl Encode for Flow {
    fn encode(&self, out: &mut Vec<u8>) {
        start_composite(out, descriptor::FLOW)
            .optional(self.next_incoming_id)
            .field(self.incoming_window)
            .field(self.next_outgoing_id)
            .field(self.outgoing_window)
            .optional(self.link.map(|link| link.handle))
            .optional(self.link.and_then(|link| link.delivery_count))
            .optional(self.link.and_then(|link| link.credit))
            .skip(1)
            .flag(self.link.is_some_and(|link| link.drain))
            .flag(self.echo)
            .optional(self.link.and_then(|link| link.transaction).map(FlowProperties))
            .finish();
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Transfer {
    pub handle: u32,
    /// Also written as the delivery tag, which only matters to links that are resumed.
    pub delivery_id: Option<u32>,
    pub message_format: u32,
    pub settled: bool,
    pub more: bool,
    pub receiver_settles_second: Option<bool>,
    pub state: State,
    pub aborted: bool,
}

impl Transfer {
    /// No encoded transfer that the engine writes is longer.
    pub const MAX_BYTES: usize = 64;

    /// The transfer with which a frame's body begins, if it does, and the payload behind it.
    #[inline(always)]
    pub fn leading(body: &[u8]) -> Option<(Self, &[u8])> {
        let mut body = Decoder::new(body);
        let (descriptor::TRANSFER, fields) = body.described().and_then(fields_of).ok()? else { return None };
        Some((Self::decode(fields).ok()?, body.rest()))
    }

    #[inline(always)]
    pub fn is_plain_and_whole(&self) -> bool {
        self.message_format == 0 && !self.more && !self.aborted && self.state.transaction.is_none()
    }

    #[inline(always)]
    pub(super) fn decode(mut fields: Decoder<'_>) -> Result<Self, DecodeError> {
        Ok(Self {
            handle: fields.required("handle", Item::unsigned)?,
            delivery_id: fields.field(Item::unsigned)?,
            message_format: fields.skip(1).and_then(|()| fields.field(Item::unsigned))?.unwrap_or(0),
            settled: fields.flag()?,
            more: fields.flag()?,
            receiver_settles_second: fields.field(Item::unsigned::<u8>)?.map(|mode| mode == 1),
            state: fields.field(State::decode)?.unwrap_or_default(),
            aborted: fields.skip(1).and_then(|()| fields.flag())?,
        })
    }

    /// What goes before nearly every message, in one piece. Field by field takes as long as copying 1 KiB.
    #[inline(always)]
    fn in_one_piece(&self) -> Option<[u8; 22]> {
        use codec::code::*;
        let is_plain = self.message_format == 0
            && self.receiver_settles_second.is_none()
            && self.state.stated().is_none()
            && !self.aborted;
        let handle = u8::try_from(self.handle).ok().filter(|_| is_plain)?;
        let [a, b, c, d] = self.delivery_id?.to_be_bytes();
        let [settled, more] = [self.settled, self.more].map(|flag| if flag { TRUE } else { FALSE });
        #[rustfmt::skip]
        return Some([
            DESCRIBED, SMALL_ULONG, descriptor::TRANSFER as u8,
            LIST_8, 17, 6,
            SMALL_UINT, handle,
            UINT, a, b, c, d,
            BINARY_8, 4, a, b, c, d,
            UINT_0, settled, more,
        ]);
    }
}

impl Encode for Transfer {
    #[inline]
    fn encode(&self, out: &mut Vec<u8>) {
        if let Some(bytes) = self.in_one_piece() {
            return out.extend_from_slice(&bytes);
        }
        start_composite(out, descriptor::TRANSFER)
            .field(self.handle)
            .optional(self.delivery_id)
            .optional(self.delivery_id.map(u32::to_be_bytes).as_ref().map(|tag| &tag[..]))
            .field(self.message_format)
            .field(self.settled)
            .flag(self.more)
            .optional(self.receiver_settles_second.map(u8::from))
            .optional(self.state.stated())
            .skip(1)
            .flag(self.aborted)
            .finish();
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Disposition {
    pub role: Role,
    pub first: u32,
    pub last: u32,
    pub settled: bool,
    pub state: State,
}

impl Disposition {
    #[inline]
    pub(super) fn decode(mut fields: Decoder<'_>) -> Result<Self, DecodeError> {
        let role = fields.required("role", Role::decode)?;
        let first = fields.required("first", Item::unsigned)?;
        Ok(Self {
            role,
            first,
            last: fields.field(Item::unsigned)?.unwrap_or(first),
            settled: fields.flag()?,
            state: fields.field(State::decode)?.unwrap_or_default(),
        })
    }
}

impl Encode for Disposition {
    fn encode(&self, out: &mut Vec<u8>) {
        start_composite(out, descriptor::DISPOSITION)
            .field(self.role == Role::Receiver)
            .field(self.first)
            .field(self.last)
            .field(self.settled)
            .optional(self.state.stated())
            .finish();
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::protocol::Performative;

    #[test]
    fn a_transfer_reads_back_whether_or_not_it_is_written_in_one_piece() {
        for (handle, id) in [(0, 0), (255, 0x0102_0304), (256, u32::MAX)] {
            for flags in 0..64 {
                let flag = |bit: u32| flags >> bit & 1 == 1;
                let transfer = Transfer {
                    handle,
                    delivery_id: Some(id),
                    message_format: flag(0).into(),
                    settled: flag(1),
                    more: flag(2),
                    receiver_settles_second: flag(3).then_some(true),
                    state: State { outcome: None, transaction: flag(4).then_some(TransactionId(9)) },
                    aborted: flag(5),
                };
                let mut bytes = Vec::new();
                transfer.encode(&mut bytes);
                assert!(codec::Value::decode(&bytes).is_ok(), "{transfer:?}");
                bytes.extend(b"body");
                assert_eq!(Performative::decode(&bytes), Ok(Performative::Transfer(transfer, b"body")));
            }
        }
    }
}
