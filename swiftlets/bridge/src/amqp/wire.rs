//! Moves bytes between a socket and the engine, and keeps its time.

use std::io;
use std::pin::Pin;
use std::task::{Context, Poll};
use std::time::Duration;

use apus_amqp::{Connection, Event};
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::time::{Instant, Sleep, sleep};

use super::failure;
use crate::driver::Failure;

/// Two of the largest frames.
const INPUT_BYTES: usize = 128 << 10;

pub trait Stream: AsyncRead + AsyncWrite + Send + Unpin {}

impl<S: AsyncRead + AsyncWrite + Send + Unpin> Stream for S {}

pub struct Wire {
    pub engine: Connection,
    stream: Box<dyn Stream>,
    input: Box<[u8]>,
    filled: usize,
    timer: Pin<Box<Sleep>>,
}

fn broken(error: io::Error) -> Failure {
    Failure::new(error.to_string())
}

impl Wire {
    pub fn new(stream: Box<dyn Stream>, engine: Connection) -> Self {
        Self {
            engine,
            stream,
            input: vec![0; INPUT_BYTES].into(),
            filled: 0,
            timer: Box::pin(sleep(Duration::ZERO)),
        }
    }

    /// Ready whenever something has happened, and with an error when the connection has ended.
    pub fn poll_exchange(
        &mut self,
        cx: &mut Context<'_>,
        on_event: &mut dyn FnMut(&mut Connection, Event<'_>),
    ) -> Poll<Result<(), Failure>> {
        // What has arrived is read even if writing fails, since it may hold confirms or the reason.
        let written = self.write(cx);
        let mut buffer = ReadBuf::new(&mut self.input[self.filled..]);
        let has_read = Pin::new(&mut self.stream).poll_read(cx, &mut buffer).map_err(broken)?.is_ready();
        let now = Instant::now().into_std();
        match buffer.filled().len() {
            0 if has_read => return Poll::Ready(Err(Failure::new("the broker has hung up"))),
            0 => written.map_err(broken)?,
            bytes => {
                self.filled += bytes;
                self.engine.heard(now);
            }
        }
        let backlog = self.engine.backlog();
        if let Some(at) = self.engine.tick(now) {
            self.timer.as_mut().reset(at.into());
            if self.timer.as_mut().poll(cx).is_ready() {
                cx.waker().wake_by_ref();
            }
        }
        let has_news = self.dispatch(on_event)?;
        if has_read || has_news || self.engine.backlog() > backlog {
            Poll::Ready(Ok(()))
        } else {
            Poll::Pending
        }
    }

    fn write(&mut self, cx: &mut Context<'_>) -> io::Result<()> {
        while !self.engine.output().is_empty() {
            match Pin::new(&mut self.stream).poll_write(cx, self.engine.output())? {
                Poll::Ready(0) => return Err(io::ErrorKind::WriteZero.into()),
                Poll::Ready(bytes) => self.engine.advance(bytes),
                Poll::Pending => return Ok(()),
            }
        }
        _ = Pin::new(&mut self.stream).poll_flush(cx)?;
        Ok(())
    }

    fn dispatch(&mut self, on_event: &mut dyn FnMut(&mut Connection, Event<'_>)) -> Result<bool, Failure> {
        let (mut rest, mut has_news) = (&self.input[..self.filled], false);
        while let Some(event) = self.engine.read(&mut rest) {
            has_news = true;
            match event {
                Event::Close { error } => return Err(failure(error, "the broker has closed it")),
                Event::Failed(error) => return Err(failure(Some(error), "")),
                event => on_event(&mut self.engine, event),
            }
        }
        let start = self.filled - rest.len();
        self.input.copy_within(start..self.filled, 0);
        self.filled -= start;
        Ok(has_news)
    }
}
