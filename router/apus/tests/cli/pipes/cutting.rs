use std::io::Write;
use std::process::Stdio;

use super::{call, drain, feed, router, words};
use crate::harness::{Process, Router, apus, eventually, numbers, run};

#[test]
fn delimiters_and_trimming_cut_the_input() {
    let router = router();
    for (options, input, expected) in [
        (r"--start \x02 --end \x03", "\x02a\nb\x03\r\n\x02c\x03", "a\nb\nc\n"),
        ("--start <o> --end </o> --keep-delimiters", "<all><o>1</o> <o>2</o></all>", "<o>1</o>\n<o>2</o>\n"),
        ("--start MSH", "MSH1MSH2", "1\n2\n"),
        (r"--end --\0 --trim-head 1 --trim-tail 2", "hatt--\0hbtt--\0\n", "a\nb\n"),
        ("--trim-tail 1", "\u{feff}a;\r\nb;", "a\nb\n"),
        ("--whole", "a\n\nb", "a\n\nb\n"),
    ] {
        feed(&router, &format!("send orders {options}"), input).succeeds();
        assert_eq!(drain(&router, "orders"), expected, "{options}");
    }
    assert!(feed(&router, "send audit", "a\rb\r").stderr.contains("line 1 holds a carriage return"));
    feed(&router, "send orders --start <", "a>b>").fails(1, &["`--start` delimiter is nowhere"]);
    feed(&router, "send orders --end ;", "a;b")
        .fails(1, &["record 2 at byte 2", "unfinished", "1 confirmed"]);
    assert_eq!(call(&router, r"receive orders --count 1 --start [ --end ]\r").succeeds(), "[a]\r");
}

#[test]
fn a_file_is_read_and_a_missing_one_is_named() {
    let (router, file) = (router(), tempfile::NamedTempFile::new().unwrap());
    // The delimiters fall on every boundary between reads.
    let bodies: Vec<_> = (0..60).map(|number| format!("{number:x<8189}")).collect();
    std::fs::write(&file, bodies.join("<END-OF-IT>") + "<END-OF-IT>").unwrap();
    run(router.command(&words("send orders --end <END-OF-IT> --file")).arg(file.path())).succeeds();
    assert!(drain(&router, "orders").lines().eq(&bodies));
    call(&router, "send orders --file /no/such/file").fails(1, &["cannot read /no/such/file", "0 confirmed"]);
}

#[test]
fn records_that_the_router_refuses_are_skipped_and_the_rest_keep_their_order() {
    let router = Router::start("hq", "max-message-size: 1KiB\nqueues: { orders: {} }");
    let line = |number: u32| match number {
        2 | 3 | 60 => "{\"priority\": 10}\n".into(),
        30 => format!("{{\"body\": \"{}\"}}\n", "x".repeat(1000)),
        31 => "{\"bdoy\": 1}\n".into(),
        _ => format!("{{\"body\": \"{number}\"}}\n"),
    };
    let reports = ["line 2: priority", "line 3: ", "line 30: ", "line 31: unknown field `bdoy`", "line 60: "];
    for batch in [25, 1, 0] {
        feed(&router, &format!("send orders --json --batch {batch}"), (1..=60).map(line).collect::<String>())
            .fails(1, &[&reports[..], &["bad records skipped: 5; 55 confirmed"]].concat());
        assert_eq!(drain(&router, "orders"), numbers(1..=1) + &numbers(4..=29) + &numbers(32..=59));
    }
}

#[test]
fn a_quiet_input_is_given_up_with_its_unfinished_record() {
    let router = router();
    for batch in [25, 0] {
        // The input is there before the command starts, and stays open.
        let (reader, mut writer) = std::io::pipe().unwrap();
        writer.write_all(b"first\nsec").unwrap();
        run(router.command(&words(&format!("send orders --idle-timeout 1s --batch {batch}"))).stdin(reader))
            .fails(1, &["no input for 1s", "line 2: it is unfinished", "1 confirmed"]);
        assert_eq!(drain(&router, "orders"), "first\n");
    }
}

#[test]
fn a_queue_that_stays_full_is_given_up() {
    let router = router();
    for batch in [25, 0] {
        feed(&router, &format!("send tiny --idle-timeout 2s --batch {batch}"), numbers(1..=5))
            .fails(1, &["queue `tiny` is full", "2 confirmed", "the last confirmed is line 2"]);
        assert_eq!(drain(&router, "tiny").lines().take(2).collect::<Vec<_>>(), ["1", "2"]);
    }
}

#[test]
fn a_part_batch_is_committed_while_the_input_stays_open() {
    let router = router();
    let mut sender = Process::start(router.command(&words("send orders --batch 1000")).stdin(Stdio::piped()));
    sender.child.stdin.as_ref().unwrap().write_all(numbers(1..=3).as_bytes()).unwrap();
    eventually("the commit", || router.queue("orders")["messages"] == 3);
    drop(sender.child.stdin.take());
    sender.wait().succeeds();
}

#[test]
fn options_that_contradict_each_other_are_a_wrong_call() {
    for (arguments, phrase) in [
        ("send orders tea --file f", "--file"),
        ("send orders tea --json", "--json"),
        ("send orders --json --bytes", "--bytes"),
        (r"send orders --end \q", "after a backslash"),
        ("send orders --keep-delimiters", "--start"),
        ("send orders --batch 100001", "--batch"),
        ("send orders --byte-order little-endian", "--rfh2"),
        ("receive orders --to audit --file f", "--file"),
        ("receive orders --client-id c", "--durable"),
        ("subscription register --name n", "--client-id"),
    ] {
        run(&mut apus(&words(arguments))).fails(2, &[phrase]);
    }
}
