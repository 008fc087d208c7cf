#![no_main]

use apus_fuzz::{journal, plant, protobuf};

libfuzzer_sys::fuzz_target!(init: plant(&journal::seeds()), |input: &[u8]| {
    journal::check(input);
});

libfuzzer_sys::fuzz_mutator!(|data: &mut [u8], size: usize, max_size: usize, seed: u32| {
    protobuf::mutate_in_place(data, [size, max_size], seed, libfuzzer_sys::fuzzer_mutate)
});
