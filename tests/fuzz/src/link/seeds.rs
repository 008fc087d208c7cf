//! What the neighbours `a` and `b` might really say, with `far` behind `a`. Each script is on one subject.

use apus_message::{Content, Envelope};
use apus_proto::route::{self as wire, Frame, frame, opening, packet};
use prost::Message;

use super::router::{NAME, START};
use super::{Action, CHANCE, Script, Step};

pub fn seeds() -> Vec<Vec<u8>> {
    let greetings =
        [a(hello("a", 1)), a(routes(&[&["a"], &["a", "far"]])), b(hello("b", 2)), b(routes(&[&["b"]]))];
    [line(), inbound(), outbound(), parking(), serving(), fetching(), adopting()]
        .map(|steps| Script { steps: [&greetings[..], &steps].concat() }.encode_to_vec())
        .into()
}

fn step(action: Action) -> Step {
    Step { second: false, action: Some(action) }
}

fn a(frame: Frame) -> Step {
    step(Action::Send(frame))
}

fn b(frame: Frame) -> Step {
    Step { second: true, ..a(frame) }
}

fn from_a(kind: packet::Kind) -> Step {
    a(packet(&["a"], NAME, kind))
}

fn frame(kind: frame::Kind) -> Frame {
    Frame { kind: Some(kind) }
}

pub fn hello(router: &str, link_id: u64) -> Frame {
    frame(frame::Kind::Hello(wire::Hello {
        min_version: 1,
        max_version: 1,
        router: router.into(),
        epoch: 1,
        idle_timeout_ms: 10_000,
        cost: 1,
        link_id,
        connector: "c".into(),
        ..Default::default()
    }))
}

pub fn routes(paths: &[&[&str]]) -> Frame {
    let route = |path: &&[&str]| wire::Route {
        path: path.iter().map(|&name| name.into()).collect(),
        cost: path.len() as u64 - 1,
        stamp: 1,
        interest: vec!["news.>".into()],
        notices: vec![wire::Notice { subject: "jndi".into(), content: "x".into() }],
        wants: vec![wire::Want { pattern: "news.>".into(), selector: "n = 1".into(), durable: true }],
        epoch: 1,
        revision: 1,
        selectors: vec![wire::LinkSelector { pattern: "news.*".into(), selector: "n > 0".into() }],
        links: (1..path.len() as u64).map(|link| link + 4).collect(),
    };
    let announced = paths.iter().map(route).collect();
    frame(frame::Kind::Routes(wire::RouteUpdate { announced, ..Default::default() }))
}

pub fn packet(passed: &[&str], to: &str, kind: packet::Kind) -> Frame {
    let passed = passed.iter().map(|&name| name.into()).collect();
    frame(frame::Kind::Packet(wire::Packet { passed, to: to.into(), kind: Some(kind) }))
}

fn lane(queue: &str) -> Option<wire::Lane> {
    Some(wire::Lane { queue: queue.into(), persistent: true })
}

fn mark(number: u64) -> wire::Mark {
    wire::Mark { epoch: 1, number }
}

fn piece(number: u64) -> wire::Piece {
    let sections = Content::default().with_property("n", 1).into_message(Envelope::persistent()).sections;
    wire::Piece { number, sections, priority: 4, expires_at: Some(START.0 + 500_000), ..Default::default() }
}

fn batch_of(queue: &str, piece: wire::Piece, after: Option<u64>) -> packet::Kind {
    let (lane, predecessor, pieces) = (lane(queue), after.map(mark), vec![piece]);
    packet::Kind::Batch(wire::Batch {
        lane,
        epoch: 1,
        predecessor,
        attempt: 1,
        pieces,
        window: Some(1 << 20),
        ..wire::Batch::default()
    })
}

pub fn batch(queue: &str, number: u64, after: Option<u64>) -> packet::Kind {
    batch_of(queue, piece(number), after)
}

fn halves(number: u64) -> [packet::Kind; 2] {
    let size = piece(number).sections.len() as u64;
    [wire::Piece { remaining: size, ..piece(number) }, wire::Piece { offset: size, ..piece(number) }]
        .map(|half| batch_of("orders", half, None))
}

fn receipt(queue: &str, number: u64) -> wire::Receipt {
    wire::Receipt {
        lane: lane(queue),
        acknowledged: vec![mark(number)],
        attempt: Some(1),
        window: Some(1 << 20),
        ..Default::default()
    }
}

fn segment(channel: u64, from_opener: bool, sequence: u64, frame: impl Message) -> Step {
    let data = frame.encode_to_vec().into();
    let segment =
        wire::Segment { channel, from_opener, sequence, data, ends_frame: true, consumed: 1, end: false };
    from_a(packet::Kind::Segment(segment))
}

fn line() -> Vec<Step> {
    let terms = wire::Terms { codecs: vec![1], compress: true, max_bandwidth: Some(9000) };
    let withdrawal =
        wire::RouteUpdate { withdrawn: vec!["far".into()], ended_links: vec![5], announced: vec![] };
    vec![
        a(frame(frame::Kind::Terms(terms))),
        a(frame(frame::Kind::Clock(wire::Clock { now_ms: START.0, lag_ms: Some(3) }))),
        step(Action::SendCompressed(frame(frame::Kind::Ping(wire::Ping { wants_answer: true })))),
        step(Action::Produce("orders@far".into())),
        b(routes(&[&["b", "a", "far"]])),
        a(frame(frame::Kind::Routes(withdrawal))),
        a(frame(frame::Kind::Goodbye(wire::Goodbye { reason: "enough".into() }))),
    ]
}

fn inbound() -> Vec<Step> {
    let [first, second] = halves(3).map(from_a);
    vec![
        step(Action::Consume("topic:news.eu".into())),
        step(Action::Consume("narrow".into())),
        from_a(batch("narrow", 1, None)),
        from_a(batch("narrow", 2, Some(1))),
        first,
        second,
        from_a(batch("missing", 4, None)),
        from_a(batch_of("", wire::Piece { topic: Some("news.eu".into()), ..piece(5) }, None)),
        from_a(packet::Kind::Floors(wire::Floors { floors: vec![mark(6)] })),
    ]
}

fn outbound() -> Vec<Step> {
    let doubtful = wire::Receipt {
        gap: Some(1),
        blocked: Some("full".into()),
        progress: Some(wire::Progress { message: Some(mark(7)), bytes: 5 }),
        parked: vec![mark(7)],
        parked_at: Some("b".into()),
        ..receipt("orders", 1)
    };
    vec![
        step(Action::Produce("orders@a".into())),
        step(Action::Produce("topic:news.eu".into())),
        from_a(packet::Kind::Receipt(doubtful)),
        step(Action::WaitSeconds(3)),
        from_a(packet::Kind::Receipt(receipt("orders", 100))),
    ]
}

fn parking() -> Vec<Step> {
    let onward = |kind| b(packet(&["b"], "far", kind));
    let [first, second] = halves(2).map(onward);
    let answer = wire::Receipt { retrace: vec!["b".into()], ..receipt("orders", 1) };
    vec![
        onward(batch("orders", 1, None)),
        step(Action::HangUp(true)),
        onward(batch("orders", 1, None)),
        first,
        second,
        step(Action::Restart(true)),
        a(hello("a", 3)),
        a(routes(&[&["a"], &["a", "far"]])),
        a(packet(&["far", "a"], "b", packet::Kind::Receipt(answer))),
    ]
}

fn serving() -> Vec<Step> {
    let consume = wire::Consume { queue: "orders".into(), selector: "n = 1".into(), ..Default::default() };
    let settlement = wire::Settlement { numbers: (1..9).collect(), outcome: 3, reason: "no".into() };
    let demand = |id| wire::Demand { id, credit: 2, ..Default::default() };
    vec![
        step(Action::Produce("orders".into())),
        segment(1, true, 0, wire::Opening { purpose: Some(opening::Purpose::Consume(consume)) }),
        segment(1, true, 1, demand(1)),
        segment(1, true, 2, wire::Demand { taken: 1, settlements: vec![settlement], ..demand(2) }),
        segment(1, true, 3, wire::Demand { recall: true, leaves: true, held: vec![3], ..demand(3) }),
    ]
}

fn fetching() -> Vec<Step> {
    let delivery =
        wire::Delivery { number: 1, sections: piece(1).sections, priority: 4, ..Default::default() };
    let refusal = wire::Refusal { kind: 2, reason: "in use".into() };
    let channel = fastrand::Rng::with_seed(CHANCE).u64(..);
    let supply = |sequence, supply| segment(channel, false, sequence, wire::Supply { demand: 1, ..supply });
    vec![
        step(Action::Consume("orders@a".into())),
        supply(0, wire::Supply { idle: true, ..Default::default() }),
        supply(1, wire::Supply { deliveries: vec![delivery], ..Default::default() }),
        supply(2, wire::Supply { refusal: Some(refusal), ..Default::default() }),
    ]
}

fn adopting() -> Vec<Step> {
    let settings = r#"{"max-messages":2,"max-bytes":"1KiB","dead-letter-queue":"narrow"}"#.into();
    let adopt = wire::Adopt { queue: "moved".into(), settings };
    vec![
        segment(2, true, 0, wire::Opening { purpose: Some(opening::Purpose::Adopt(adopt)) }),
        from_a(batch("moved", 1, None)),
    ]
}
