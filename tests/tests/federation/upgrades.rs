//! Peers of other releases, played by hand over gRPC.

use apus_kernel::services::{Caller, Code, Management, Principal};
use apus_proto::route::{self as wire, frame, packet};
use prost::Message;
use tokio::sync::mpsc;
use tokio_stream::wrappers::UnboundedReceiverStream;
use tonic::Streaming;
use tonic::transport::Endpoint;

use crate::net::*;

const KEYS: &str = "queues: { orders: {} }\ntopics: { news: {} }";

/// A frame whose parts are encoded already, so that they can have fields that we do not know.
#[derive(Clone, PartialEq, Message)]
struct LaterFrame {
    #[prost(bytes = "vec", optional, tag = 1)]
    hello: Option<Vec<u8>>,
    #[prost(bytes = "vec", optional, tag = 4)]
    routes: Option<Vec<u8>>,
    #[prost(bytes = "vec", optional, tag = 5)]
    packet: Option<Vec<u8>>,
    #[prost(bytes = "vec", optional, tag = 10)]
    terms: Option<Vec<u8>>,
    #[prost(bytes = "vec", optional, tag = 12)]
    compressed: Option<Vec<u8>>,
    #[prost(string, optional, tag = 999)]
    novelty: Option<String>,
}

fn novelty() -> LaterFrame {
    LaterFrame { novelty: Some("from a later release".into()), ..LaterFrame::default() }
}

fn extended(message: impl Message) -> Option<Vec<u8>> {
    Some([message.encode_to_vec(), novelty().encode_to_vec()].concat())
}

struct Peer {
    outbound: mpsc::UnboundedSender<LaterFrame>,
    inbound: Streaming<wire::Frame>,
}

impl Peer {
    /// It is called `later`, and has these wishes.
    async fn dial(net: &Net, router: &str, wants: Vec<wire::Want>) -> Self {
        let (outbound, frames) = mpsc::unbounded_channel();
        let hello = wire::Hello {
            min_version: 1,
            max_version: 1000,
            router: "later".into(),
            idle_timeout_ms: 10_000,
            link_id: fastrand::u64(..),
            ..wire::Hello::default()
        };
        let own = wire::Route { path: vec!["later".into()], wants, ..wire::Route::default() };
        let routes = wire::RouteUpdate { announced: vec![own], ..wire::RouteUpdate::default() };
        outbound.send(LaterFrame { hello: extended(hello), ..novelty() }).unwrap();
        outbound.send(novelty()).unwrap();
        outbound.send(LaterFrame { routes: extended(routes), ..novelty() }).unwrap();

        let endpoint = Endpoint::try_from(format!("http://{}", net.address(router))).unwrap();
        let mut grpc = tonic::client::Grpc::new(endpoint.connect().await.unwrap());
        grpc.ready().await.unwrap();
        let (request, path) =
            (tonic::Request::new(UnboundedReceiverStream::new(frames)), "/apus.route.v1.Routing/Link");
        let response =
            grpc.streaming(request, path.parse().unwrap(), tonic_prost::ProstCodec::default()).await;
        Self { outbound, inbound: response.unwrap().into_inner() }
    }

    fn send_packet(&self, to: &str, kind: Option<packet::Kind>) {
        let packet = wire::Packet { passed: vec!["later".into()], to: to.into(), kind };
        self.outbound.send(LaterFrame { packet: extended(packet), ..novelty() }).unwrap();
    }

    fn send_order(&self, to: &str, n: i32) {
        let piece = wire::Piece { number: 1, sections: padded(n, 0).sections, ..Default::default() };
        let lane = Some(wire::Lane { queue: "orders".into(), persistent: true });
        let batch = wire::Batch { lane, epoch: 1, pieces: vec![piece], ..Default::default() };
        self.send_packet(to, Some(packet::Kind::Batch(batch)));
    }

    /// How many messages the next batch has. It has to come uncompressed.
    async fn next_batch(&mut self) -> usize {
        loop {
            match in_time("a frame arrives", self.inbound.message()).await.unwrap().unwrap().kind {
                Some(frame::Kind::Packet(wire::Packet {
                    kind: Some(packet::Kind::Batch(batch)), ..
                })) => {
                    return batch.pieces.len();
                }
                Some(frame::Kind::Compressed(_)) => panic!("the peer has not offered this codec"),
                _ => {}
            }
        }
    }
}

#[tokio::test]
async fn unknown_frames_fields_codecs_and_selectors_do_no_harm() {
    let mut net = Net::new(KEYS, "a-b").await;
    net.configure("a", "links: { later: { compression: true } }");
    let want =
        |selector: &str| wire::Want { pattern: "news".into(), selector: selector.into(), durable: true };
    let mut peer = Peer::dial(&net, "a", vec![want("n < 0"), want("n MATCHES /[0-9]/")]).await;
    let terms = wire::Terms { codecs: vec![77], compress: true, max_bandwidth: Some(0) };
    peer.outbound.send(LaterFrame { terms: extended(terms), ..novelty() }).unwrap();
    peer.send_packet("a", None);
    peer.send_order("b", 7);
    net.inbox("b", "orders").expect([7]).await;

    net.expect_interest("b", "later later").await;
    net.send("b", "news", [padded(1, 1000)]).await;
    assert_eq!(peer.next_batch().await, 1);
    let link = net.link_to("a", "later").unwrap();
    assert!(link.version < 1000);
    assert_eq!((link.compression, link.max_bandwidth), (None, Some(8192)));
}

#[tokio::test]
async fn a_router_that_closes_the_channel_of_an_admin_call_is_named_as_too_old() {
    let net = Net::new(KEYS, "a-b").await;
    let mut peer = Peer::dial(&net, "a", Vec::new()).await;
    net.expect_routes("a", "b later").await;
    let management = net.context("a").service::<dyn Management>();
    let caller = Caller { principal: Principal::default(), listener: "test", peer: "here".into() };
    let call = management.call(caller, "later".parse().ok(), "ListQueues", Default::default());
    let close = async {
        loop {
            let frame = in_time("a frame arrives", peer.inbound.message()).await.unwrap().unwrap();
            if let Some(frame::Kind::Packet(wire::Packet {
                kind: Some(packet::Kind::Segment(opening)),
                ..
            })) = frame.kind
            {
                let end = wire::Segment { channel: opening.channel, end: true, ..Default::default() };
                break peer.send_packet("a", Some(packet::Kind::Segment(end)));
            }
        }
    };
    let error = tokio::join!(call, close).0.err().unwrap();
    assert_eq!(error.code, Code::Unimplemented);
    assert!(error.message.starts_with("router `later` is too old"), "{error}");
}

#[tokio::test]
async fn a_peer_that_ignores_what_was_announced_is_still_held_to_the_filter() {
    let mut net = Net::new(KEYS, "hub-open hub-secret").await;
    net.configure("hub", "links: { later: { announce: { include: [open] } } }");
    net.expect_routes("hub", "open secret").await;
    let peer = Peer::dial(&net, "hub", Vec::new()).await;
    for to in ["secret", "away", "open"] {
        peer.send_order(to, 7);
    }
    net.inbox("open", "orders").expect([7]).await;
    assert_eq!((net.link_to("hub", "later").unwrap().filtered, net.data_sent("hub", "secret")), (2, 0));
}

#[tokio::test]
async fn a_frame_that_is_damaged_or_inflates_beyond_the_limit_ends_its_link_alone() {
    let net = Net::new(KEYS, "a-b").await;
    let huge = LaterFrame { novelty: Some("x".repeat(4 << 20)), ..novelty() }.encode_to_vec();
    for data in [miniz_oxide::deflate::compress_to_vec(&huge, 1), vec![0xff; 100]] {
        let peer = Peer::dial(&net, "a", Vec::new()).await;
        net.expect_routes("a", "b later").await;
        let compressed = wire::Compressed { codec: wire::Codec::Deflate.into(), data: data.into() };
        peer.outbound.send(LaterFrame { compressed: extended(compressed), ..novelty() }).unwrap();
        until("the link ends", || {
            // Without these, silence would end it too.
            let _ = peer.outbound.send(novelty());
            net.link_to("a", "later").is_none()
        })
        .await;
        net.expect_routes("a", "b").await;
    }
}
