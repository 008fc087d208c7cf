//! `following` gives what `read` would have, and leaves the engine as `read` would have, whatever the peer sends.

use fastrand::Rng;

use super::garbage::{damage, pieces};
use super::*;
use crate::protocol::TransactionId;

fn limits() -> Limits {
    Limits { max_frame_bytes: 512, ..Limits::default() }
}

/// Bursts on three links of two sessions. Some messages are settled, in a transaction, or larger than a frame.
fn transcript(rng: &mut Rng) -> Vec<u8> {
    let mut pair = Pair::new(limits());
    let attach = Attach { receiver_settles_second: true, ..Attach::sender("second", Terminus::at("q")) };
    let mut links = vec![pair.link(99), pair.link_with(99, attach)];
    let session = pair.client.engine.begin().unwrap();
    links.push(pair.client.engine.attach(session, Attach::sender("other", Terminus::at("q"))).unwrap());
    pair.run();
    pair.server.engine.set_credit(links[2], 99, false);
    pair.run();
    for _ in 0..6 {
        let link = links[rng.usize(..3)];
        for token in 0..rng.u64(1..12) {
            let transaction = (rng.u8(..12) == 0).then_some(TransactionId(1));
            pair.client.engine.links.get_mut(&link).unwrap().transaction = transaction;
            let size = if rng.u8(..12) == 0 { 600 } else { rng.usize(..110) };
            pair.client.engine.send(link, token, rng.u8(..5) == 0, &[], &vec![token as u8; size].into());
            pair.run();
        }
    }
    std::mem::take(&mut pair.transcripts[0])
}

/// All that a server reports and writes, and how many messages it got by `following`.
fn serve(mut bytes: &[u8], seed: u64, follows: bool) -> (Vec<String>, Vec<u8>, usize) {
    let rng = &mut Rng::with_seed(seed);
    let mut limits = Limits { session_window: rng.u32(2..60), ..limits() };
    *if rng.bool() { &mut limits.max_message_bytes } else { &mut limits.max_unfinished_bytes } =
        rng.u64(90..900);
    let (mut engine, mut events, mut followed) = (Connection::server(limits, Instant::now()), Vec::new(), 0);
    let mut has_had_one = false;
    while let Some(event) = engine.read(&mut bytes) {
        events.push(format!("{event:?}"));
        let is_message = matches!(event, Event::Message { .. });
        match event {
            Event::Authenticate(_) => engine.authenticate(true),
            Event::Open(_) => engine.open(Open::default()),
            Event::Attach { link, attach } => {
                engine.accept(link, attach.mirrored());
                engine.set_credit(link, rng.u32(..60), false);
            }
            // Only the first is sure to come this way in both readings.
            Event::Message { link, .. } if !has_had_one => match rng.u8(..20) {
                0 => engine.detach(link, true, None),
                1 => engine.end(SessionId(0), None),
                2 => engine.close(None),
                _ => {}
            },
            _ => {}
        }
        has_had_one |= is_message;
        for link in (0..4).map(LinkId).filter(|_| follows && has_had_one) {
            for (receipt, payload) in engine.following(link, &mut bytes).into_iter().flatten() {
                let event = Event::Message { link, receipt, transaction: None, payload: Ok(payload.into()) };
                events.push(format!("{event:?}"));
                followed += 1;
            }
        }
    }
    // A flow states the counts of the link and of its session.
    (0..4).for_each(|link| engine.set_credit(LinkId(link), 1000, false));
    (events, engine.output().to_vec(), followed)
}

#[test]
fn following_is_only_a_quicker_way_to_read() {
    let mut followed = 0;
    for seed in 0..2000 {
        let rng = &mut Rng::with_seed(seed);
        let sound = transcript(rng);
        let bytes = if seed % 4 == 0 { sound } else { damage(pieces(&sound), rng) };
        let [plain, quick] = [false, true].map(|follows| serve(&bytes, seed, follows));
        assert_eq!((plain.0, plain.1), (quick.0, quick.1), "seed {seed}");
        followed += quick.2;
    }
    assert!(followed > 10_000, "only {followed} messages came by `following`");
}
