use std::fs;
use std::path::Path;
use std::process::Command;

use rustix::process::Signal;
use tempfile::TempDir;

use crate::harness::{Process, apus, eventually, run};

fn start(arguments: &[&str], directory: &TempDir) -> Process {
    Process::start(apus(arguments).env("TMPDIR", directory.path()))
}

/// The processes that were started with a file in `directory`.
fn routers(directory: &TempDir) -> usize {
    let command_lines =
        fs::read_dir("/proc").unwrap().filter_map(|entry| fs::read(entry.ok()?.path().join("cmdline")).ok());
    command_lines
        .filter(|line| String::from_utf8_lossy(line).contains(directory.path().to_str().unwrap()))
        .count()
}

fn is_empty(directory: impl AsRef<Path>) -> bool {
    fs::read_dir(directory).unwrap().next().is_none()
}

#[test]
fn the_demo_counts_what_arrived_and_leaves_nothing_behind() {
    let directory = TempDir::new().unwrap();
    let story = start(&["demo"], &directory).wait().succeeds();
    for phrase in [
        "shop > relay > hq",
        "mailqueue is the queue mailout@hq",
        "7500 wait at shop, recovered",
        "10000 sent, 10000 arrived: 0 lost, 0 duplicated, 0 out of order",
    ] {
        assert!(story.contains(phrase), "{phrase} is not in {story}");
    }
    assert!(routers(&directory) == 0 && is_empty(&directory));
}

#[test]
fn a_demo_that_is_interrupted_or_killed_leaves_no_router_running() {
    for signal in [Signal::INT, Signal::KILL] {
        let directory = TempDir::new().unwrap();
        let mut demo = start(&["demo"], &directory);
        eventually("a router", || routers(&directory) > 0);
        demo.signal(signal);
        assert_ne!(demo.wait().code, Some(0));
        eventually("the routers to end", || routers(&directory) == 0);
        assert!(signal == Signal::KILL || is_empty(&directory));
    }
}

#[test]
fn the_commands_that_a_kept_demo_prints_work() {
    let directory = TempDir::new().unwrap();
    let story = start(&["demo", "--keep"], &directory).wait().succeeds();
    let (_, invitation) = story.split_once("Try:").unwrap();
    let commands = invitation.lines().filter_map(|line| line.strip_prefix("  "));
    // All are run before any is judged, since the last one stops the routers.
    let results: Vec<_> = commands.map(|command| run(Command::new("sh").args(["-c", command]))).collect();
    let outputs: Vec<_> = results.into_iter().map(|result| result.succeeds()).collect();
    assert!(outputs[1] == "hello\n" && outputs[2].contains("relay > hq"), "{outputs:?}");
    eventually("the routers to end", || routers(&directory) == 0);
    assert!(is_empty(&directory));
}
