//! Large networks converge. To see the figures:
//!
//! `cargo test --release --test federation -- scale --include-ignored --nocapture --test-threads 1`

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::time::{Duration, Instant};

use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

use crate::net::*;

type Links = BTreeSet<(usize, usize)>;

fn name(router: usize) -> String {
    format!("r{router}")
}

fn ring(routers: usize) -> Links {
    (0..routers).map(|router| (router, (router + 1) % routers)).collect()
}

/// The routers dial one and two of those before them in turn, which makes three links at each on average.
fn mesh(routers: usize) -> Links {
    let mut random = fastrand::Rng::with_seed(1);
    let mut peers = |router: usize| random.choose_multiple(0..router, 1 + router % 2);
    (1..routers).flat_map(|router| peers(router).into_iter().map(move |peer| (router, peer))).collect()
}

/// The hops to every other router that can be reached.
fn distances(neighbours: &[Vec<usize>], from: usize) -> BTreeMap<String, u64> {
    let (mut hops, mut next) = (vec![None; neighbours.len()], VecDeque::from([(from, 0)]));
    while let Some((router, distance)) = next.pop_front() {
        if hops[router].is_none() {
            hops[router] = Some(distance);
            next.extend(neighbours[router].iter().map(|&peer| (peer, distance + 1)));
        }
    }
    let others = hops.into_iter().enumerate().filter(|(router, _)| *router != from);
    others.filter_map(|(router, hops)| Some((name(router), hops?))).collect()
}

/// What each of the first `routers` should know, in the network of these alone.
fn shortest_routes(routers: usize, links: &Links) -> Vec<BTreeMap<String, u64>> {
    let mut neighbours = vec![Vec::new(); routers];
    for &(one, other) in links.iter().filter(|(one, other)| *one.max(other) < routers) {
        neighbours[one].push(other);
        neighbours[other].push(one);
    }
    (0..routers).map(|router| distances(&neighbours, router)).collect()
}

async fn converged(net: &Net, expected: &[BTreeMap<String, u64>]) {
    let is_right = |router: usize| {
        let routes = net.routes(&name(router)).routers().into_iter().filter(|route| !route.path.is_empty());
        routes.map(|route| (route.name.into(), route.cost)).eq(expected[router].clone())
    };
    // Looking takes the cores that the routers need, so a large network is looked at less often.
    let pause = Duration::from_micros(500 * expected.len() as u64);
    // A route that was right may be withdrawn for a moment, so all have to be right in one pass.
    while !(0..expected.len()).all(is_right) {
        for router in 0..expected.len() {
            in_time(&format!("r{router} has the shortest routes"), async {
                while !is_right(router) {
                    tokio::time::sleep(pause).await;
                }
            })
            .await;
        }
    }
}

/// Sent over the links among the first `routers`.
fn control_bytes(net: &Net, routers: usize) -> u64 {
    let names = BTreeSet::from_iter((0..routers).map(name));
    let links = names.iter().flat_map(|name| net.routes(name).links());
    links.filter(|link| names.contains(link.peer.as_str())).map(|link| link.sent.control_bytes).sum()
}

async fn converges(shape: &str, routers: usize, links: Links) {
    let files = getrlimit(Resource::Nofile);
    setrlimit(Resource::Nofile, Rlimit { current: files.maximum, ..files }).unwrap();
    // The routers share a few cores. A link that timed out for want of them would set all routes going again.
    let names = Vec::from_iter((0..routers).map(name)).join(" ");
    let mut net = Net::with_routing("queues: { orders: {} }", "idle-timeout: 5m", &names).await;
    let (whole, remaining) = (shortest_routes(routers, &links), shortest_routes(routers - 1, &links));

    let start = Instant::now();
    net.link(&Vec::from_iter(links.iter().map(|(from, to)| format!("r{from}-r{to}"))).join(" "));
    converged(&net, &whole).await;
    let (time, bytes) = (start.elapsed(), control_bytes(&net, routers));
    println!("\n{shape} of {routers} with {} links: {time:.2?}, {} KiB of control", links.len(), bytes >> 10);

    let (start, before) = (Instant::now(), control_bytes(&net, routers - 1));
    net.stop(&name(routers - 1)).await;
    converged(&net, &remaining).await;
    let (time, bytes) = (start.elapsed(), control_bytes(&net, routers - 1).saturating_sub(before));
    println!("  after one router stops: {time:.2?}, {} KiB", bytes >> 10);

    net.send("r0", &format!("orders@r{}", routers - 2), numbered(0..10)).await;
    net.inbox(&name(routers - 2), "orders").expect(0..10).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_ring_of_20_converges() {
    converges("ring", 20, ring(20)).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_mesh_of_20_converges() {
    converges("mesh", 20, mesh(20)).await;
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "paths of 100 hops take a debug build too long; see the top of this file"]
async fn a_ring_of_200_converges() {
    converges("ring", 200, ring(200)).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_mesh_of_200_converges() {
    converges("mesh", 200, mesh(200)).await;
}
