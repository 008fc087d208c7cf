//! Changes one field of any protocol buffer, and keeps the lengths around it right. Changing bytes
//! blindly would mostly test prost.

use fastrand::Rng;
use prost::encoding::{decode_varint, encode_varint};

const VARINT: u64 = 0;
const FIXED_64: u64 = 1;
const DELIMITED: u64 = 2;
const FIXED_32: u64 = 5;

/// The key, and the value without its length.
type Field = (u64, Vec<u8>);

/// libFuzzer's hook. Every fourth change is left to `blindly`, which is its own mutator.
pub fn mutate_in_place(
    data: &mut [u8],
    [size, max_size]: [usize; 2],
    seed: u32,
    blindly: fn(&mut [u8], usize, usize) -> usize,
) -> usize {
    let changed = mutate(&data[..size], &mut Rng::with_seed(seed.into()));
    if seed.is_multiple_of(4) || changed.len() > max_size {
        return blindly(data, size, max_size);
    }
    data[..changed.len()].copy_from_slice(&changed);
    changed.len()
}

pub fn mutate(message: &[u8], rng: &mut Rng) -> Vec<u8> {
    let Some(mut fields) = fields(message) else {
        let mut bytes = message.to_vec();
        bytes[rng.usize(..message.len())] = rng.u8(..);
        return bytes;
    };
    let (one, other) = (rng.usize(..fields.len().max(1)), rng.usize(..=fields.len()));
    match if fields.is_empty() { 0 } else { rng.u8(..16) } {
        0 => {
            let key = rng.u64(1..14) << 3 | [VARINT, VARINT, FIXED_64, DELIMITED][rng.usize(..4)];
            fields.insert(other, (key, value(key, &[], rng)));
        }
        1 => _ = fields.remove(one),
        2 => fields.insert(other, fields[one].clone()),
        3 => fields[one..other.max(one)].reverse(),
        _ => fields[one].1 = value(fields[one].0, &fields[one].1, rng),
    }
    let mut out = Vec::new();
    for (key, value) in fields {
        encode_varint(key, &mut out);
        if key & 7 == DELIMITED {
            encode_varint(value.len() as u64, &mut out);
        }
        out.extend(value);
    }
    out
}

fn value(key: u64, old: &[u8], rng: &mut Rng) -> Vec<u8> {
    let number = match rng.u8(..4) {
        0 => u64::MAX - rng.u64(..2),
        1 => (1_u64 << rng.u32(..64)) - rng.u64(..2),
        _ => rng.u64(..10),
    };
    match key & 7 {
        DELIMITED => mutate(old, rng),
        FIXED_64 => number.to_le_bytes().into(),
        FIXED_32 => number.to_le_bytes()[..4].into(),
        _ => {
            let mut bytes = Vec::new();
            encode_varint(number, &mut bytes);
            bytes
        }
    }
}

/// `None` for what is no message, such as most text.
fn fields(mut message: &[u8]) -> Option<Vec<Field>> {
    let mut fields = Vec::new();
    while !message.is_empty() {
        let key = decode_varint(&mut message).ok().filter(|key| *key >= 8)?;
        let length = match key & 7 {
            VARINT => message.iter().position(|byte| byte & 0x80 == 0)? + 1,
            FIXED_64 => 8,
            DELIMITED => decode_varint(&mut message).ok()? as usize,
            FIXED_32 => 4,
            _ => return None,
        };
        fields.push((key, message.split_off(..length)?.into()));
    }
    Some(fields)
}
