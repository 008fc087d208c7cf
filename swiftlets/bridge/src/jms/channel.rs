//! Frames on the socket to the connector: four bytes of length, and then one AMQP value.

use std::io::{self, ErrorKind};

use apus_amqp::codec::Encode;
use apus_message::Value;
use bytes::{Buf, BufMut, BytesMut};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::UnixStream;

const LENGTH_BYTES: usize = size_of::<u32>();
const READ_BYTES: usize = 64 << 10;

pub struct Channel {
    socket: UnixStream,
    input: BytesMut,
    output: BytesMut,
    max_frame_bytes: u64,
}

impl Channel {
    pub fn new(socket: UnixStream, max_frame_bytes: u64) -> Self {
        Self { socket, input: BytesMut::new(), output: BytesMut::new(), max_frame_bytes }
    }

    pub fn queue(&mut self, frame: &Value) {
        let mut encoded = Vec::new();
        frame.encode(&mut encoded);
        self.output.put_u32(encoded.len() as u32);
        self.output.put_slice(&encoded);
    }

    /// Writes what is queued while it waits. Cancel-safe.
    pub async fn next(&mut self) -> io::Result<Value> {
        loop {
            if let Some(frame) = self.take()? {
                return Ok(frame);
            }
            self.input.reserve(READ_BYTES);
            let (mut reader, mut writer) = self.socket.split();
            tokio::select! {
                biased;
                written = writer.write_buf(&mut self.output), if !self.output.is_empty() => {
                    // The connector is gone, but may have said why.
                    if written.is_err() {
                        self.output.clear();
                    }
                }
                read = reader.read_buf(&mut self.input) => {
                    if read? == 0 {
                        return Err(ErrorKind::UnexpectedEof.into());
                    }
                }
            }
        }
    }

    fn take(&mut self) -> io::Result<Option<Value>> {
        let Some(length) = self.input.first_chunk().copied().map(u32::from_be_bytes) else {
            return Ok(None);
        };
        if u64::from(length) > self.max_frame_bytes {
            return Err(io::Error::new(ErrorKind::InvalidData, format!("a frame of {length} bytes")));
        }
        if self.input.len() < LENGTH_BYTES + length as usize {
            return Ok(None);
        }
        self.input.advance(LENGTH_BYTES);
        let frame = Value::decode(&self.input.split_to(length as usize));
        frame.map(Some).map_err(|error| io::Error::new(ErrorKind::InvalidData, error))
    }
}
