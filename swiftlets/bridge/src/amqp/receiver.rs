//! A link on which messages come in: a consumer's or a browser's.

use std::borrow::Cow;
use std::time::Duration;

use apus_amqp::codec::{Decoder, Item};
use apus_amqp::{Attach, Connection, Error, LinkId};
use apus_message::{Message, Timestamp};

const FIELDS_BEFORE_DELIVERY_COUNT: usize = 4;
/// Artemis answers a drain from another thread, by returning whatever credit it has by then. So the answer to
/// one that needed none can cut the next short. Credit is offered again after a pause, in which late answers
/// find none.
const SECOND_OPINIONS: u8 = 2;
pub const TICK: Duration = Duration::from_millis(20);
const TICKS_BEFORE_SECOND_OPINION: u32 = 2;
/// Artemis also overlooks a drain that comes while it answers another.
const TICKS_BEFORE_REMINDER: u32 = 50;

#[derive(Default)]
pub struct Receiver {
    /// How many messages the bridge waits for.
    pub owed: u32,
    is_draining: bool,
    is_inquiry: bool,
    has_reminded: bool,
    /// What the broker was last told, less what it has sent since.
    told: (u32, bool),
    /// How many more times returned credit is offered again, before the queue counts as dry.
    doubts: u8,
    /// Since the last message or offer of credit, or while it doubts an answer, since that.
    ticks: u32,
    is_doubting: bool,
    has_selector: bool,
    is_browser: bool,
}

impl Receiver {
    pub fn new(attach: &Attach, is_browser: bool) -> Self {
        let has_selector = attach.source.as_ref().is_some_and(|source| !source.filters.is_empty());
        Self { has_selector, is_browser, ..Self::default() }
    }

    /// A broker leaves out of its answer what it does not do.
    pub fn check(&self, answer: &Attach) -> Result<(), &'static str> {
        match &answer.source {
            Some(source) if self.has_selector && source.filters.is_empty() => {
                Err("the broker has no selectors")
            }
            Some(source) if self.is_browser && source.distribution_mode.as_deref() != Some("copy") => {
                Err("the broker has no browsing")
            }
            _ => Ok(()),
        }
    }

    pub fn drain(&mut self, is_inquiry: bool) {
        (self.is_draining, self.is_inquiry, self.has_reminded) = (true, is_inquiry, false);
    }

    pub fn is_draining(&self) -> bool {
        self.is_draining
    }

    /// Call it every `TICK` during a drain.
    pub fn tick(&mut self) {
        self.ticks += 1;
        if self.ticks == TICKS_BEFORE_REMINDER {
            self.told = (0, false);
            // Once only, or a broker that is always this slow would never be believed.
            if !std::mem::replace(&mut self.has_reminded, true) {
                self.doubts = SECOND_OPINIONS;
            }
        }
    }

    pub fn on_message(&mut self) {
        self.ticks = 0;
        self.owed = self.owed.saturating_sub(1);
        self.told.0 = self.told.0.saturating_sub(1);
    }

    /// Brings the link's credit in line, and says whether a drain has ended.
    pub fn steer(&mut self, engine: &mut Connection, link: LinkId) -> bool {
        let status = engine.status(link);
        // A message that is half here has used its credit, and is still owed.
        let credit = self.owed.saturating_sub(status.busy.into());
        // A late answer to an earlier drain takes credit away that was given after it.
        let is_short = !self.is_draining && status.credit < credit;
        if is_short || (self.told != (self.owed, self.is_draining) && credit > 0) {
            self.tell(engine, link, credit);
            return false;
        }
        if !self.is_draining || status.credit > 0 || status.busy {
            return false;
        }
        if self.owed == 0 {
            self.doubts = SECOND_OPINIONS;
        } else if self.doubts > 0 && self.is_inquiry {
            if !std::mem::replace(&mut self.is_doubting, true) {
                self.ticks = 0;
            } else if self.ticks >= TICKS_BEFORE_SECOND_OPINION {
                self.doubts -= 1;
                self.tell(engine, link, credit);
            }
            return false;
        }
        (self.owed, self.is_draining, self.told) = (0, false, (0, false));
        true
    }

    fn tell(&mut self, engine: &mut Connection, link: LinkId, credit: u32) {
        engine.set_credit(link, credit, self.is_draining);
        (self.told, self.ticks, self.is_doubting) = ((self.owed, self.is_draining), 0, false);
    }
}

/// Its delivery count is above zero only if the broker says that it is a redelivery.
pub fn convert(payload: Result<Cow<'_, [u8]>, Error>) -> Result<Message, String> {
    let payload = payload.map_err(|error| error.description)?;
    let count = delivery_count(&payload);
    let mut message = Message::from_payload(payload, Timestamp::now()).map_err(|error| error.to_string())?;
    message.envelope.delivery_count = count;
    Ok(message)
}

fn delivery_count(payload: &[u8]) -> u32 {
    let read = || {
        let (descriptor, header) = Decoder::new(payload).item().ok()?.described().ok()?;
        descriptor.code(&[("amqp:header:list", super::HEADER)]).filter(|&code| code == super::HEADER)?;
        let mut fields = header.list().ok()?;
        fields.skip(FIELDS_BEFORE_DELIVERY_COUNT).and_then(|()| fields.field(Item::unsigned)).ok()?
    };
    read().unwrap_or(0)
}

#[cfg(test)]
mod tests {
    use std::time::Instant;

    use apus_amqp::{Event, Limits, Open, Terminus};
    use bytes::Bytes;

    use super::*;

    /// A browser's link, with the test as the broker.
    struct Pair {
        receiver: Receiver,
        ends: [(Connection, Option<LinkId>); 2],
    }

    impl Pair {
        fn new() -> Self {
            let (limits, now) = (Limits::default, Instant::now());
            let engines =
                [Connection::client(limits(), None, Open::default(), now), Connection::server(limits(), now)];
            let mut pair = Self { receiver: Receiver::default(), ends: engines.map(|engine| (engine, None)) };
            (0..3).for_each(|_| pair.exchange());
            pair
        }

        fn exchange(&mut self) {
            for from in [0, 1] {
                let bytes = self.ends[from].0.output().to_vec();
                self.ends[from].0.advance(bytes.len());
                let ((engine, end), mut rest) = (&mut self.ends[1 - from], &bytes[..]);
                while let Some(event) = engine.read(&mut rest) {
                    match event {
                        Event::Open(_) if from == 0 => engine.open(Open::default()),
                        Event::Open(_) => {
                            let (session, attach) =
                                (engine.begin(), Attach::receiver("browser", Terminus::at("q")));
                            *end = Some(engine.attach(session.unwrap(), attach).unwrap());
                        }
                        Event::Attach { link, attach } => {
                            engine.accept(link, *attach);
                            *end = Some(link);
                        }
                        Event::Message { .. } => self.receiver.on_message(),
                        _ => {}
                    }
                }
            }
        }

        fn steer(&mut self) -> bool {
            self.exchange();
            let (engine, link) = &mut self.ends[0];
            self.receiver.steer(engine, link.unwrap())
        }

        fn ask(&mut self, count: u32) {
            self.receiver.owed = count;
            self.receiver.drain(true);
            assert!(!self.steer());
        }

        fn ticks_until_it_asks_again(&mut self) -> Option<u32> {
            (1..1000).find(|_| {
                self.receiver.tick();
                assert!(!self.steer());
                !self.ends[0].0.output().is_empty()
            })
        }

        /// The broker sends so many, and returns the rest of its credit. Says whether that ends the drain.
        fn answer(&mut self, messages: u64) -> bool {
            self.exchange();
            let (broker, link) = &mut self.ends[1];
            (0..messages).for_each(|token| broker.send(link.unwrap(), token, true, &[], &Bytes::new()));
            broker.finish_drain(link.unwrap());
            self.steer()
        }
    }

    #[test]
    fn a_first_drain_ends_with_its_answer() {
        let mut pair = Pair::new();
        pair.ask(2);
        assert!(pair.answer(1));
    }

    #[test]
    fn late_answers_to_a_drain_that_used_all_credit_do_not_end_the_next() {
        let mut pair = Pair::new();
        pair.ask(2);
        assert!(pair.answer(2));
        pair.ask(2);
        for _ in 0..SECOND_OPINIONS {
            assert!(!pair.answer(0));
            assert_eq!(pair.ticks_until_it_asks_again(), Some(TICKS_BEFORE_SECOND_OPINION));
        }
        assert!(pair.answer(1));
    }

    #[test]
    fn credit_that_is_not_wanted_is_not_offered_again() {
        let mut pair = Pair::new();
        pair.ask(2);
        assert!(pair.answer(2));
        pair.ask(2);
        pair.receiver.drain(false);
        assert!(pair.answer(0));
    }

    #[test]
    fn a_drain_that_gets_no_answer_is_repeated_and_a_slow_broker_is_believed_in_the_end() {
        let mut pair = Pair::new();
        pair.ask(2);
        let answers = (1..10).find(|_| {
            assert_eq!(pair.ticks_until_it_asks_again(), Some(TICKS_BEFORE_REMINDER));
            pair.answer(0) || pair.ticks_until_it_asks_again().is_none()
        });
        assert_eq!((answers, pair.receiver.is_draining), (Some(1 + SECOND_OPINIONS), false));
    }
}
