//! One producer and one consumer, each with a connection and a thread of its own.

use std::io;
use std::net::SocketAddr;
use std::time::{Duration, Instant};

use apus_amqp::{Attach, Event, Limits, LinkId, Open, Outcome, Terminus, codec};
use apus_message::{Content, Envelope, Timestamp};
use apus_tests::wire::Wire;
use bytes::Bytes;

pub const BODY_BYTES: usize = 1024;
/// The producer's unconfirmed messages, and the consumer's credit.
pub const WINDOW: u32 = 1000;

/// The descriptor of a data section.
const DATA: u64 = 0x75;
/// Each body starts with its message's number.
const NUMBER_BYTES: usize = size_of::<u64>();

/// The time from the first send until every message is confirmed and every acknowledgement is on disk.
pub fn run(from: SocketAddr, to: SocketAddr, queue: &str, messages: u64) -> io::Result<Duration> {
    let consumer = attach(to, Attach::receiver("consumer", Terminus::at(queue)))?;
    let producer = attach(from, Attach::sender("producer", Terminus::at(queue)))?;
    let start = Instant::now();
    let consuming = std::thread::spawn(move || consume(consumer, messages));
    produce(producer, messages)?;
    consuming.join().expect("the consumer does not panic")?;
    Ok(start.elapsed())
}

fn attach(address: SocketAddr, attach: Attach) -> io::Result<(Wire, LinkId)> {
    let mut wire = Wire::connect(address, Limits::default(), Open::default())?;
    let mut attached = None;
    while attached.is_none() {
        wire.exchange(|engine, event| match event {
            Event::Open(_) => {
                let link = engine.begin().and_then(|session| engine.attach(session, attach.clone()));
                link.map(drop).map_err(io::Error::other)
            }
            Event::Attached { link, .. } => {
                attached = Some(link);
                Ok(())
            }
            other => only_flow(&other),
        })?;
    }
    Ok((wire, attached.expect("the loop has ended")))
}

fn produce((mut wire, link): (Wire, LinkId), messages: u64) -> io::Result<()> {
    // The number is written into the head, so that all messages share the rest of the body.
    let mut head = Vec::new();
    Content::default().into_message(Envelope::persistent()).write_header(Timestamp(0), &mut head);
    codec::Encode::encode(&[0x5a; BODY_BYTES][..], codec::described(&mut head, DATA));
    let rest = Bytes::from(head.split_off(head.len() - BODY_BYTES + NUMBER_BYTES));
    let number_at = head.len() - NUMBER_BYTES;

    let (mut sent, mut confirmed) = (0, 0);
    while confirmed < messages {
        let credit = u64::from(wire.engine.status(link).credit);
        let until = messages.min(confirmed + u64::from(WINDOW)).min(sent + credit);
        while sent < until {
            head[number_at..].copy_from_slice(&sent.to_be_bytes());
            wire.engine.send(link, sent, false, &head, &rest);
            sent += 1;
        }
        wire.exchange(|_, event| match event {
            Event::Outcome { outcome: Some(Outcome::Accepted), .. } => {
                confirmed += 1;
                Ok(())
            }
            other => only_flow(&other),
        })?;
    }
    Ok(())
}

fn consume((mut wire, link): (Wire, LinkId), messages: u64) -> io::Result<()> {
    let mut received = 0;
    // The drain at the end would bring up any message too many.
    let mut is_draining = false;
    while !is_draining || wire.engine.status(link).credit > 0 {
        if !is_draining && (received == messages || wire.engine.status(link).credit <= WINDOW / 2) {
            is_draining = received == messages;
            wire.engine.set_credit(link, WINDOW, is_draining);
        }
        wire.exchange(|engine, event| match event {
            Event::Message { receipt: Some(receipt), payload: Ok(payload), .. } => {
                let body = payload.last_chunk::<BODY_BYTES>();
                let number = body.and_then(|body| body.first_chunk()).copied().map(u64::from_be_bytes);
                if number != Some(received) || received == messages {
                    return Err(io::Error::other(format!(
                        "got message {number:?} after {received} of {messages}"
                    )));
                }
                received += 1;
                engine.settle(receipt, Outcome::Accepted);
                Ok(())
            }
            other => only_flow(&other),
        })?;
    }
    wire.engine.close(None);
    let mut is_closed = false;
    while !is_closed {
        wire.exchange(|_, event| {
            is_closed = event == Event::Close { error: None };
            if is_closed { Ok(()) } else { only_flow(&event) }
        })?;
    }
    Ok(())
}

fn only_flow(event: &Event<'_>) -> io::Result<()> {
    match event {
        Event::Flow { .. } => Ok(()),
        other => Err(io::Error::other(format!("the router answered with {other:?}"))),
    }
}
