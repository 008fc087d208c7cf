//! What the fuzz targets do. The tests of the main workspace run the same modules, in `semantics/parsers.rs`.
//!
//! Each has `seeds`, which are valid inputs, and `check`, which panics if a property does not hold for an
//! input and says whether the input got past the parser.

pub mod amqp;
pub mod link;
pub mod protobuf;
pub mod rfh2;
pub mod selector;

pub use apus_swiftlet_store::simulation::forgery as journal;

/// Writes seeds into the corpus, which is the directory among libFuzzer's arguments.
pub fn plant(seeds: &[Vec<u8>]) {
    for corpus in std::env::args_os().map(std::path::PathBuf::from).filter(|path| path.is_dir()) {
        for (number, seed) in seeds.iter().enumerate() {
            std::fs::write(corpus.join(format!("seed-{number}")), seed).expect("a corpus to write to");
        }
    }
}
