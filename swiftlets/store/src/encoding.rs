//! Encodes a group in one pass. prost measures a value again for each level that it is nested in, and
//! a message's entry lies four deep.

use prost::Message;
use prost::encoding::{WireType, encode_key, encode_varint, uint64};

use crate::records::{Group, OperationKind};

/// Room for a typical message's operation.
const OPERATION_BYTES: usize = 64;

impl Group {
    /// The bytes of `Record::Group`.
    pub fn to_record(&self) -> Vec<u8> {
        let mut bytes = Vec::with_capacity(OPERATION_BYTES * (1 + self.operations.len()));
        nest(1, &mut bytes, |out| {
            uint64::encode(1, &self.position, out);
            for operation in &self.operations {
                nest(2, out, |out| match &operation.kind {
                    Some(OperationKind::Enqueue(enqueue)) => nest(1, out, |out| {
                        nest(1, out, |out| enqueue.entry.encode_raw(out));
                        uint64::encode_packed(2, &enqueue.shelves, out);
                    }),
                    _ => operation.encode_raw(out),
                });
            }
        });
        bytes
    }
}

fn nest(tag: u32, out: &mut Vec<u8>, content: impl FnOnce(&mut Vec<u8>)) {
    encode_key(tag, WireType::LengthDelimited, out);
    out.push(0);
    let start = out.len();
    content(out);
    match out.len() - start {
        length @ ..0x80 => out[start - 1] = length as u8,
        length => {
            let mut varint = Vec::new();
            encode_varint(length as u64, &mut varint);
            out.splice(start - 1..start, varint);
        }
    }
}

#[cfg(test)]
mod tests {
    use apus_message::{Envelope, Timestamp};

    use super::*;
    use crate::records::{Enqueue, Entry, Extent, Operation, Record, Remove};

    #[test]
    fn it_writes_what_prost_does_at_every_length() {
        for count in 0..200 {
            let extent = Extent { segment: 7, offset: 1 << 20, length: 1024, crc: u32::MAX };
            let entry = Entry::new(9, &Envelope::persistent(), vec![extent; count / 20], Timestamp(1 << 40));
            let kinds = [
                OperationKind::Enqueue(Enqueue { entry, shelves: vec![41; count] }),
                OperationKind::Remove(Remove { shelf: 41, numbers: vec![3; count] }),
            ];
            let group =
                Group { position: 10, operations: kinds.map(|kind| Operation { kind: Some(kind) }).into() };
            assert_eq!(group.to_record(), Record::Group(group).to_bytes(), "with {count}");
        }
    }
}
