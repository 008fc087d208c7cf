//! The AMQP engine's client role on a blocking socket.

use std::io::{self, Read, Write};
use std::net::{SocketAddr, TcpStream};
use std::time::{Duration, Instant};

use apus_amqp::{Connection, Credentials, Event, Limits, Open};

/// A read or a write that takes longer fails.
pub const PATIENCE: Duration = Duration::from_secs(30);
const INPUT_BYTES: usize = 256 << 10;

pub struct Wire {
    pub engine: Connection,
    stream: TcpStream,
    input: Vec<u8>,
    filled: usize,
}

impl Wire {
    /// Connects the socket. The handshake happens as `exchange` is called.
    pub fn connect(address: SocketAddr, limits: Limits, open: Open) -> io::Result<Self> {
        let stream = TcpStream::connect(address)?;
        stream.set_nodelay(true)?;
        stream.set_read_timeout(Some(PATIENCE))?;
        stream.set_write_timeout(Some(PATIENCE))?;
        let engine = Connection::client(limits, Some(Credentials::Anonymous), open, Instant::now());
        Ok(Self { engine, stream, input: vec![0; INPUT_BYTES], filled: 0 })
    }

    pub fn flush(&mut self) -> io::Result<()> {
        while !self.engine.output().is_empty() {
            let written = self.stream.write(self.engine.output())?;
            self.engine.advance(written);
        }
        Ok(())
    }

    /// Waits until there is input, and returns it without reading it.
    pub fn peek(&self) -> io::Result<Vec<u8>> {
        let mut input = vec![0; INPUT_BYTES];
        let length = self.stream.peek(&mut input)?;
        input.truncate(length);
        Ok(input)
    }

    /// Writes all output, waits for input, and hands out its events.
    pub fn exchange(
        &mut self,
        mut on_event: impl FnMut(&mut Connection, Event<'_>) -> io::Result<()>,
    ) -> io::Result<()> {
        self.flush()?;
        self.filled += match self.stream.read(&mut self.input[self.filled..]) {
            Ok(0) => Err(io::Error::new(io::ErrorKind::UnexpectedEof, "the router has hung up")),
            Err(error) if error.kind() == io::ErrorKind::WouldBlock => Err(io::Error::new(
                io::ErrorKind::TimedOut,
                format!("the router was silent for {PATIENCE:?}"),
            )),
            result => result,
        }?;
        let mut rest = &self.input[..self.filled];
        while let Some(event) = self.engine.read(&mut rest) {
            on_event(&mut self.engine, event)?;
        }
        let used = self.filled - rest.len();
        self.input.copy_within(used..self.filled, 0);
        self.filled -= used;
        Ok(())
    }
}
