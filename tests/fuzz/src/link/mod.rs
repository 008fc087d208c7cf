//! A whole router, on a disk in memory and a paused clock, whose neighbours send whatever a `Script` says.
//!
//! Whatever that is, the router does not fail, serves a neighbour that behaves, and starts again from
//! what it has stored.

mod router;
mod seeds;

use std::hash::{DefaultHasher, Hasher};
use std::time::Duration;

use apus_proto::route::{self as wire, frame, packet};
use prost::{Message, Oneof};
use tokio::time::sleep;

use router::Router;
pub use seeds::seeds;

/// The longest that the router may keep room for large messages that never come.
const PATIENCE: Duration = Duration::from_secs(120);
/// Seeds the router's random numbers before each step, so that a script can name a channel that it opens.
const CHANCE: u64 = 1;

#[derive(Message)]
struct Script {
    #[prost(message, repeated, tag = 1)]
    steps: Vec<Step>,
}

#[derive(Clone, Message)]
struct Step {
    /// Which of two connections it is about.
    #[prost(bool, tag = 1)]
    second: bool,
    #[prost(oneof = "Action", tags = "2, 3, 4, 5, 6, 7, 8")]
    action: Option<Action>,
}

#[derive(Clone, Oneof)]
enum Action {
    /// Dials first, if there is no connection.
    #[prost(message, tag = 2)]
    Send(wire::Frame),
    #[prost(message, tag = 3)]
    SendCompressed(wire::Frame),
    #[prost(bool, tag = 4)]
    HangUp(bool),
    #[prost(uint32, tag = 5)]
    WaitSeconds(u32),
    /// A client of the router sends to this address.
    #[prost(string, tag = 6)]
    Produce(String),
    /// A client of the router takes whatever comes from this address.
    #[prost(string, tag = 7)]
    Consume(String),
    #[prost(bool, tag = 8)]
    Restart(bool),
}

/// Says whether a link was up when the script ended.
pub fn check(input: &[u8]) -> bool {
    let Ok(script) = Script::decode(input) else { return false };
    let mut hasher = DefaultHasher::new();
    hasher.write(input);
    let runtime = tokio::runtime::Builder::new_current_thread().enable_time().start_paused(true).build();
    runtime.expect("a runtime").block_on(async {
        let mut router = Router::start(Default::default(), 1).await;
        for step in script.steps {
            fastrand::seed(CHANCE);
            router = perform(router, step).await;
            sleep(Duration::from_millis(30)).await;
            router.check();
        }
        let was_linked = router.has_links();
        serve_newcomer(&mut router, hasher.finish()).await;
        router.restart().await.stop().await;
        was_linked
    })
}

async fn perform(mut router: Router, Step { second, action }: Step) -> Router {
    let connection = usize::from(second);
    match action {
        Some(Action::Send(frame)) => router.send(connection, frame),
        Some(Action::SendCompressed(frame)) => {
            let data = miniz_oxide::deflate::compress_to_vec(&frame.encode_to_vec(), 1).into();
            let compressed = wire::Compressed { codec: wire::Codec::Deflate.into(), data };
            router.send(connection, wire::Frame { kind: Some(frame::Kind::Compressed(compressed)) });
        }
        Some(Action::HangUp(_)) => router.hang_up(connection),
        Some(Action::WaitSeconds(seconds)) => sleep(Duration::from_secs((seconds % 70).into())).await,
        Some(Action::Produce(address)) => router.produce(&address),
        Some(Action::Consume(address)) => router.consume(&address),
        Some(Action::Restart(_)) => return router.restart().await,
        None => {}
    }
    router
}

/// A neighbour sends a message, and has to get a receipt. No script can know its name.
async fn serve_newcomer(router: &mut Router, id: u64) {
    const CONNECTION: usize = 2;
    let name = format!("n{id}");
    router.send(CONNECTION, seeds::hello(&name, id));
    router.send(CONNECTION, seeds::routes(&[&[&name]]));
    let is_receipt = |frame: &wire::Frame| {
        let Some(frame::Kind::Packet(packet)) = &frame.kind else { return false };
        matches!(&packet.kind, Some(packet::Kind::Receipt(receipt)) if !receipt.acknowledged.is_empty())
    };
    let started = tokio::time::Instant::now();
    loop {
        router.send(CONNECTION, seeds::packet(&[&name], router::NAME, seeds::batch("orders", 1, None)));
        sleep(Duration::from_millis(20) + started.elapsed().min(Duration::from_secs(2))).await;
        if router.received(CONNECTION).iter().any(is_receipt) {
            return;
        }
        router.check();
        assert!(started.elapsed() < PATIENCE, "a neighbour that behaves is not served");
    }
}
