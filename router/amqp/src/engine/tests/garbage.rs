//! Damaged conversations never panic, and leave the engine's accounts in order.

use fastrand::Rng;

use super::*;

/// What each side writes in a conversation that uses every performative.
fn transcripts() -> [Vec<u8>; 2] {
    let mut pair = Pair::new(Limits { max_frame_bytes: 512, ..Limits::default() });
    let up = pair.link(5);
    let source = Terminus {
        default_outcome: Some(Outcome::Released),
        capabilities: vec!["queue".into()],
        ..Terminus::at("q")
    };
    let down = pair.client.engine.attach(SessionId(0), Attach::receiver("down", source)).unwrap();
    pair.client.engine.set_credit(down, 5, true);
    pair.send(up, 0, "small");
    pair.send(up, 1, vec![0; 500]);
    pair.run();
    (0..2).for_each(|token| pair.server.engine.send(down, token, false, &[], &"reply".into()));
    pair.server.engine.finish_drain(down);
    pair.run();
    for side in [&mut pair.client, &mut pair.server] {
        for (receipt, _) in side.messages() {
            side.engine
                .settle(receipt.unwrap(), Outcome::Modified { failed: true, undeliverable_here: false });
        }
        side.engine.detach(up, true, Some(Error::new(condition::NOT_FOUND, "gone")));
        side.engine.end(SessionId(0), None);
        side.engine.close(None);
    }
    pair.run();
    pair.transcripts
}

/// Cuts after each protocol header and each frame.
pub fn pieces(mut transcript: &[u8]) -> Vec<Vec<u8>> {
    let next = || {
        let start = *transcript.first_chunk()?;
        let length = if &start == b"AMQP" { 8 } else { u32::from_be_bytes(start) };
        transcript.split_off(..length as usize).map(<[u8]>::to_vec)
    };
    std::iter::from_fn(next).collect()
}

pub fn damage(mut pieces: Vec<Vec<u8>>, rng: &mut Rng) -> Vec<u8> {
    for _ in 0..rng.u8(1..4) {
        let (one, other) = (rng.usize(..pieces.len()), rng.usize(..pieces.len()));
        let at = rng.usize(..pieces[one].len().min(64));
        match rng.u8(..6) {
            0 => pieces.swap(one, other),
            1 => pieces.insert(one, pieces[other].clone()),
            2 => _ = pieces.remove(one),
            3 => pieces[one][at] ^= 1 << rng.u8(..3),
            4 => rng.fill(&mut pieces[one][at..]),
            _ => pieces[one][at] = rng.u8(..),
        }
    }
    pieces.concat()
}

/// Uses whatever the peer grants, and answers whatever it ends.
fn act(side: &mut Side, rng: &mut Rng) {
    let engine = &mut side.engine;
    if engine.sessions.is_empty()
        && engine.first_serial != 0
        && let Ok(session) = engine.begin()
    {
        _ = engine.attach(session, Attach::sender("0", Terminus::at("q")));
    }
    for (link, role) in engine.links.iter().map(|(id, link)| (*id, link.role)).collect::<Vec<_>>() {
        if role == crate::Role::Receiver {
            engine.set_credit(link, rng.u32(..3), rng.bool());
        } else if engine.status(link).credit > 0 {
            engine.send(link, 0, rng.bool(), b"head", &vec![0; rng.usize(..2000)].into());
        }
        engine.finish_drain(link);
    }
    for event in side.events.drain(..) {
        match event {
            Event::Message { receipt: Some(receipt), .. } => engine.settle(receipt, Outcome::Accepted),
            Event::Detach { link, closed, .. } => engine.detach(link, closed, None),
            Event::End { session, .. } => engine.end(session, None),
            Event::Close { .. } => engine.close(None),
            _ => {}
        }
    }
}

#[test]
fn damaged_conversations_leave_the_accounts_in_order() {
    let transcripts = transcripts().map(|transcript| pieces(&transcript));
    let limits = Limits { max_frame_bytes: 512, ..Limits::default() };
    let mut reached_links = 0;
    for seed in 0..20_000 {
        let rng = &mut Rng::with_seed(seed);
        let bytes = damage(transcripts[seed as usize % 2].clone(), rng);
        let mut side = Side::new(match seed % 2 {
            0 => Connection::server(limits.clone(), Instant::now()),
            _ => Connection {
                first_serial: u32::MAX - 1,
                ..Connection::client(limits.clone(), Some(plain("secret")), Open::default(), Instant::now())
            },
        });
        for chunk in bytes.chunks(rng.usize(10..100)) {
            side.feed(chunk);
            act(&mut side, rng);
            side.written();

            let Connection { links, sessions, unfinished_bytes, .. } = &side.engine;
            let held = links.values().filter_map(|link| Some(link.incoming.as_ref()?.held_bytes()));
            assert_eq!(held.sum::<u64>(), *unfinished_bytes, "seed {seed}");
            let unsettled: usize = sessions.values().map(|session| session.unsettled.len()).sum();
            assert_eq!(links.values().map(|link| link.unsettled).sum::<usize>(), unsettled, "seed {seed}");
        }
        reached_links += usize::from(side.engine.next_link.0 > 0);
    }
    assert!(reached_links > 5000, "only {reached_links} conversations got as far as a link");
}
