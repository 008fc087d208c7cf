#![no_main]

use apus_fuzz::{plant, selector};

libfuzzer_sys::fuzz_target!(init: plant(&selector::seeds()), |input: &[u8]| {
    selector::check(input);
});
