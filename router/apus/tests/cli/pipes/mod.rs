//! The commands that work in pipes. The plainest uses of `send` and `receive` are in `messages`.

mod cutting;
mod json;
mod outages;
mod publishing;
mod receiving;

use serde_json::Value;

use crate::harness::{Ended, Router, input, run};

const KEYS: &str = "queues: { orders: {}, audit: {}, tiny: { max-messages: 2 } }\ntopics: { sales.>: {} }";

fn router() -> Router {
    Router::start("hq", KEYS)
}

/// The arguments are separated by blanks.
#[track_caller]
fn feed(router: &Router, arguments: &str, bytes: impl AsRef<[u8]>) -> Ended {
    run(router.command(&words(arguments)).stdin(input(bytes)))
}

#[track_caller]
fn call(router: &Router, arguments: &str) -> Ended {
    router.run(&words(arguments))
}

fn words(arguments: &str) -> Vec<&str> {
    arguments.split(' ').collect()
}

/// Takes all that a queue of this router holds.
#[track_caller]
fn drain(router: &Router, queue: &str) -> String {
    match router.queue(queue)["messages"].as_u64().unwrap() {
        0 => String::new(),
        count => call(router, &format!("receive {queue} --count {count}")).succeeds(),
    }
}

fn objects(lines: &str) -> Vec<Value> {
    lines.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}
