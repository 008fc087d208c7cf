#![no_main]

use apus_fuzz::{amqp, plant};

libfuzzer_sys::fuzz_target!(init: plant(&amqp::seeds()), |input: &[u8]| {
    amqp::check(input);
});
