//! The fuzz targets' checks, on their seeds and on seeded mutations of them. `make fuzz` goes much further.

#[path = "../../fuzz/src/lib.rs"]
#[allow(dead_code, reason = "some of it serves libFuzzer only")]
mod fuzz;

use std::panic::catch_unwind;

use fastrand::Rng;

type Mutator = fn(&[u8], &mut Rng) -> Vec<u8>;

fn change_bytes(input: &[u8], rng: &mut Rng) -> Vec<u8> {
    let mut input = input.to_vec();
    let (at, other) = (rng.usize(..input.len()), rng.usize(..input.len()));
    match rng.u8(..8) {
        0 => input.truncate(at + 1),
        1 => {
            _ = input
                .splice(at..at, input[other..].iter().copied().take(rng.usize(1..12)).collect::<Vec<_>>())
        }
        2 | 3 => input[at] = input[other],
        4 | 5 => input[at] ^= 1 << rng.u8(..8),
        _ => input[at] = rng.u8(..),
    }
    input
}

fn exercise(seeds: &[Vec<u8>], check: fn(&[u8]) -> bool, mutate: Mutator, runs: u64) {
    let valid = seeds.iter().filter(|seed| check(seed)).count();
    assert!(2 * valid >= seeds.len(), "only {valid} of {} seeds get past the parser", seeds.len());
    let mut passed = 0;
    for seed in 0..runs {
        let mut rng = Rng::with_seed(seed);
        let start = seeds[rng.usize(..seeds.len())].clone();
        let input = (0..rng.u8(1..4)).fold(start, |input, _| mutate(&input, &mut rng));
        passed += u64::from(catch_unwind(|| check(&input)).unwrap_or_else(|_| panic!("seed {seed} fails")));
    }
    assert!((runs / 10..runs).contains(&passed), "{passed} of {runs} inputs get past the parser");
}

#[test]
fn amqp_values_messages_and_conversations_keep_their_properties() {
    exercise(&fuzz::amqp::seeds(), fuzz::amqp::check, change_bytes, 3000);
}

#[test]
fn selectors_are_refused_clearly_or_obey_logic() {
    exercise(&fuzz::selector::seeds(), fuzz::selector::check, change_bytes, 3000);
}

#[test]
fn rfh2_headers_are_refused_clearly_or_survive_a_round_trip() {
    exercise(&fuzz::rfh2::seeds(), fuzz::rfh2::check, change_bytes, 1000);
}

#[test]
fn forged_journals_are_refused_untouched_or_work() {
    exercise(&fuzz::journal::seeds(), fuzz::journal::check, fuzz::protobuf::mutate, 500);
}

#[test]
fn no_neighbour_stops_a_router_or_its_restart() {
    exercise(&fuzz::link::seeds(), fuzz::link::check, fuzz::protobuf::mutate, 150);
}
