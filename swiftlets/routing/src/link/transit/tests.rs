use apus_proto::route::{Lane, Piece};
use bytes::Bytes;

use super::*;

static CONTENT: [u8; TURN_BYTES] = [0; TURN_BYTES];

fn packet(queue: &str, attempt: u64, number: u64, bytes: usize) -> Packet {
    let batch = Batch {
        lane: Some(Lane { queue: queue.into(), persistent: true }),
        attempt,
        predecessor: Some(Mark { epoch: 0, number: number - 1 }),
        pieces: vec![Piece { number, sections: Bytes::from_static(&CONTENT[..bytes]), ..Piece::default() }],
        ..Batch::default()
    };
    Packet { passed: vec!["a".into()], to: "b".into(), kind: Some(Kind::Batch(batch)) }
}

fn drain(lines: &mut Lines) -> Vec<Batch> {
    let batch = |packet: Packet| if let Some(Kind::Batch(batch)) = packet.kind { Some(batch) } else { None };
    std::iter::from_fn(|| lines.pop()).filter_map(batch).collect()
}

fn queue(batch: &Batch) -> &str {
    &batch.lane.as_ref().unwrap().queue
}

#[test]
fn lanes_take_turns_by_bytes() {
    let mut lines = Lines::default();
    (1..=100).for_each(|number| lines.push(packet("big", 0, number, TURN_BYTES)));
    (1..=40).for_each(|number| lines.push(packet("small", 0, number, TURN_BYTES / 8)));

    let sent = drain(&mut lines);
    let last_small = sent.iter().rposition(|batch| queue(batch) == "small").unwrap();
    let big_before = sent[..last_small].iter().filter(|batch| queue(batch) == "big").count();
    assert!((5..=6).contains(&big_before), "{big_before}");
    assert_eq!((sent.len(), lines.bytes, lines.lines.len()), (140, 0, 0));
}

#[test]
fn many_lanes_are_given_windows_that_fit_together() {
    let mut lines = Lines::default();
    (0..1000).for_each(|lane| lines.push(packet(&lane.to_string(), 0, 1, 10)));
    assert_eq!(drain(&mut lines)[0].window, Some(MAX_BYTES as u64 / 2 / 1000));
}

#[test]
fn an_overflow_costs_the_longest_line_its_end_and_sends_nothing_in_vain() {
    let mut lines = Lines::default();
    lines.push(packet("modest", 0, 1, TURN_BYTES));
    for number in 1..=2000 {
        lines.push(packet("greedy", 0, number, TURN_BYTES));
        assert!(lines.bytes <= MAX_BYTES);
    }
    lines.push(packet("greedy", 1, 1, 10));

    let sent = drain(&mut lines);
    let [modest, kept @ .., marker, next_attempt] = &sent[..] else { panic!("too few were sent") };
    assert_eq!((queue(modest), next_attempt.attempt), ("modest", 1));
    assert!(kept.len() > 200 && kept.iter().map(|batch| batch.pieces[0].number).eq(1..=kept.len() as u64));
    assert!(marker.pieces.is_empty() && marker.predecessor.unwrap().number > kept.len() as u64);
}
