//! Whole networks of real routers, on simulated disks, links and clocks, from a seed.
//!
//! `APUS_SEEDS=0..10000` chooses other seeds, and `APUS_SEEDS=17` prints all that happens in one.
//! For a run to repeat, the store, queues, topics and routing take tasks and the wall clock from their
//! `Context`, randomness from `fastrand`, make every `select!` biased, and act in no hash table's order.

mod clients;
mod faults;
mod ledger;
mod machines;
mod network;
mod plan;
mod record;
mod scheduler;
mod seeds;
mod settings;
mod shifts;
mod world;

use std::ops::Range;

use ledger::Breach;
use seeds::Options;
use world::Sabotage;

const USUAL_SEEDS: Range<u64> = 0..200;

/// Each happens at least once for every so many seeds, or passing would mean little.
const EXERCISED: &[(&str, u64)] = &[
    ("batches that crossed over 3 links", 1),
    ("crashes by kill", 2),
    ("crashes by power cut", 1),
    ("crashes inside a write or a sync", 4),
    ("delays", 1),
    ("deliveries from a relocated queue", 1),
    ("deliveries from another router's queue", 1),
    ("deliveries from queues", 1),
    ("deliveries of dead letters", 1),
    ("deliveries to durable subscribers", 1),
    ("graphs of 30 routers", 200),
    ("links added by a reload", 40),
    ("messages expired and counted", 2),
    ("messages lost with an end router's disk", 4),
    ("messages sent that are larger than a batch", 4),
    ("middle routers that never return", 10),
    ("non-persistent messages dropped and counted", 20),
    ("one-way cuts", 1),
    ("partitions", 2),
    ("receipts that report a full queue or disk", 1),
    ("receipts that report a gap", 4),
    ("receipts that report parked batches", 1),
    ("relocations", 20),
    ("resent messages that reached their target again", 1),
    ("restores of a middle router", 40),
    ("restores of an end router", 40),
    ("sends refused by a full disk", 100),
    ("shifts of sites that are never online together", 10),
    ("unsynced sectors lost", 2),
    ("wipes of a middle router", 20),
    ("wipes of an end router", 20),
];

fn chosen_seeds() -> Range<u64> {
    let Ok(text) = std::env::var("APUS_SEEDS") else { return USUAL_SEEDS };
    let number =
        |text: &str| -> u64 { text.parse().expect("APUS_SEEDS is a number, or a range such as 0..500") };
    match text.split_once("..") {
        Some((first, end)) => number(first)..number(end),
        None => number(&text)..number(&text) + 1,
    }
}

#[test]
fn promises_hold_under_faults_and_everything_drains_after_healing() {
    let seeds = chosen_seeds();
    assert!(!seeds.is_empty(), "APUS_SEEDS names no seed");
    let count = seeds.end - seeds.start;
    let totals = seeds::run_all(seeds, Options { verbose: count == 1, ..Options::default() });
    if count >= USUAL_SEEDS.end {
        let rare: Vec<_> =
            EXERCISED.iter().filter(|(what, seeds)| totals.get(what) < count / seeds).collect();
        assert!(rare.is_empty(), "too little of this has happened: {rare:?}");
    }
}

#[test]
fn a_receipt_outlasts_the_dead_link_of_a_site_that_has_just_left() {
    for seed in [338, 987] {
        let run = seeds::run(seed, Options::default());
        assert_eq!(run.violation, None);
        assert!(run.totals.get("shifts of sites that are never online together") > 0, "choose another seed");
    }
}

#[test]
fn a_non_persistent_batch_that_was_overtaken_is_not_delivered_after_a_restart_of_either_end() {
    for seed in [5800, 7288] {
        assert_eq!(seeds::run(seed, Options::default()).violation, None);
    }
}

#[test]
fn a_hub_lets_go_of_half_a_message_that_its_origin_has_lost() {
    assert_eq!(seeds::run(7296, Options::default()).violation, None);
}

#[test]
fn a_seed_always_runs_the_same_way() {
    let mut traces = Vec::new();
    for seed in 0..8 {
        let [first, second] = [(); 2].map(|()| seeds::run(seed, Options::default()).trace);
        let parting = first.iter().zip(&second).position(|(first, second)| first != second);
        assert!(first == second, "two runs of seed {seed} part at event {parting:?} of {}", first.len());
        assert!(first.len() > 100 && !traces.contains(&first), "seed {seed} has no trace of its own");
        traces.push(first);
    }
}

/// Finds a seed that keeps the promises, and breaks one in such a way once the safeguard is out.
fn assert_caught(sabotage: Sabotage, breaches: &[Breach]) {
    let options = Options { sabotage: Some(sabotage), ..Options::default() };
    let caught =
        |seed| Some((seed, seeds::run(seed, options).violation.filter(|found| breaches.contains(&found.0))?));
    let (seed, violation) = (0..USUAL_SEEDS.end).find_map(caught).expect("no seed notices");
    assert_eq!(seeds::run(seed, Options::default()).violation, None);
    assert_eq!(seeds::run(seed, options).violation.as_ref(), Some(&violation), "it does not replay");
    assert!(seeds::report(seed, &violation).contains(&format!("APUS_SEEDS={seed} cargo test")));
    println!("without the safeguard, seed {seed} finds {violation:?}");
}

#[test]
fn a_removed_duplicate_check_is_caught() {
    assert_caught(Sabotage::NoDuplicateCheck, &[Breach::Repeated]);
}

#[test]
fn a_removed_sync_is_caught() {
    // An unsynced message is lost, and an unsynced mark or acknowledgement brings one back.
    assert_caught(Sabotage::NoSync, &[Breach::Lost, Breach::Repeated]);
}
