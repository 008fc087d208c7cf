#![no_main]

use apus_fuzz::{plant, rfh2};

libfuzzer_sys::fuzz_target!(init: plant(&rfh2::seeds()), |input: &[u8]| {
    rfh2::check(input);
});
