//! What each body begins with, and the check of their order.

use std::time::Duration;

use bytes::{Buf, BufMut};
use ring::rand::{SecureRandom, SystemRandom};

pub const BYTES: usize = 24;
const MARK: [u8; 6] = *b"apus.b";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Stamp {
    pub producer: u16,
    pub number: u64,
    /// From the start of the run. Zero without a fixed rate.
    pub due: Duration,
}

impl Stamp {
    pub fn write(self, mut body: &mut [u8]) {
        body.put_slice(&MARK);
        body.put_u16(self.producer);
        body.put_u64(self.number);
        body.put_u64(self.due.as_nanos() as u64);
    }

    fn read(body: &[u8]) -> Option<Self> {
        let mut rest = body.get(..BYTES)?.strip_prefix(&MARK)?;
        Some(Self {
            producer: rest.get_u16(),
            number: rest.get_u64(),
            due: Duration::from_nanos(rest.get_u64()),
        })
    }
}

/// A body that no disk or link can compress.
pub fn noise(bytes: usize) -> Result<Vec<u8>, &'static str> {
    let mut body = vec![0; bytes];
    SystemRandom::new().fill(&mut body).map(|()| body).map_err(|_| "the system gives no random bytes")
}

/// One consumer's next number from each producer.
pub struct Sequence(Vec<u64>);

impl Sequence {
    pub fn new(producers: u16) -> Self {
        Self(vec![0; producers.into()])
    }

    pub fn check(&mut self, body: &[u8]) -> Result<Stamp, String> {
        let own =
            Stamp::read(body).and_then(|stamp| Some((stamp, self.0.get_mut(usize::from(stamp.producer))?)));
        let (stamp @ Stamp { producer, number, .. }, next) =
            own.ok_or("a message has come that this run has not sent; use an empty queue")?;
        if number != *next {
            return Err(format!(
                "message {number} of producer {producer} has come in place of {next}: the broker has lost, \
                 repeated or reordered it, or the queue was not empty"
            ));
        }
        *next += 1;
        Ok(stamp)
    }
}
