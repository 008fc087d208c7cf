use super::*;

type Cuts = (Vec<(Position, Cut)>, u64);

fn cut<'a>(rules: &Rules, pieces: impl IntoIterator<Item = &'a [u8]>) -> Cuts {
    let mut cutter = Cutter::new(rules.clone());
    pieces.into_iter().for_each(|piece| cutter.push(piece));
    cutter.finish(true);
    (std::iter::from_fn(|| cutter.take()).collect(), cutter.stray_bytes())
}

fn between(start: &str, end: &str) -> Rules {
    Rules { start: start.into(), end: end.into(), max_bytes: 8, ..Rules::default() }
}

fn lines() -> Rules {
    Rules { by_line: true, is_text: true, ..between("", "\n") }
}

fn record(text: &str) -> Cut {
    Cut::Record(text.into())
}

#[track_caller]
fn assert_cuts(rules: Rules, input: &str, expected: &[Cut]) {
    let (cuts, _) = cut(&rules, [input.as_bytes()]);
    assert_eq!(cuts.into_iter().map(|(_, cut)| cut).collect::<Vec<_>>(), expected);
}

#[test]
fn each_kind_of_delimiting_gives_its_records() {
    assert_cuts(lines(), "\u{feff}a\r\n\r\nb", &[record("a"), Cut::Empty, record("b")]);
    assert_cuts(Rules { is_text: false, ..lines() }, "\u{feff}a\r\n", &[record("\u{feff}a\r")]);
    assert_cuts(between("", ";;"), "a;b;;c;;\n", &[record("a;b"), record("c")]);
    assert_cuts(between("", ";;"), "a;;c;", &[record("a"), Cut::Unfinished]);
    assert_cuts(between("##", ""), "x##a#b##c", &[record("a#b"), record("c")]);
    assert_cuts(between("<", ">"), "<a<b> x <c><", &[record("a<b"), record("c"), Cut::Unfinished]);
    assert_cuts(between("~", "~"), "~a~~b~", &[record("a"), record("b")]);
    assert_cuts(between("", ""), "a\nb\n", &[record("a\nb\n")]);
    assert_cuts(
        Rules { keep_delimiters: true, ..between("<", ">") },
        "<a><>",
        &[record("<a>"), record("<>")],
    );
}

#[test]
fn trimming_comes_after_the_line_end_and_before_the_limit() {
    let rules = Rules { trim_head: 2, trim_tail: 1, ..lines() };
    let expected = [record("12345678"), Cut::TooLong, Cut::TooShort, record("")];
    assert_cuts(rules, "hh12345678t\r\nhh123456789t\nhh\nhht\n", &expected);
}

#[test]
fn positions_and_stray_bytes_are_counted() {
    let at = |number, byte_offset| Position::Record { number, byte_offset };
    let expected = vec![(at(1, 3), record("a")), (at(2, 8), Cut::Unfinished)];
    assert_eq!(cut(&between("<", ">"), [&b"xy <a>\nz<b"[..]]), (expected, 3));
}

#[test]
fn an_abandoned_stream_leaves_its_last_line_unfinished() {
    let mut cutter = Cutter::new(lines());
    cutter.push(b"a\nb");
    cutter.finish(false);
    assert_eq!(cutter.cuts, [(Position::Line(1), record("a")), (Position::Line(2), Cut::Unfinished)]);
}

#[test]
fn an_endless_record_is_not_held() {
    for rules in [lines(), between("<<", ">>")] {
        let mut cutter = Cutter::new(rules);
        for piece in [b"xxxx", b"<<xx"].into_iter().flat_map(|piece| [piece; 1000]) {
            cutter.push(piece);
            assert!(cutter.pending.len() < 16);
        }
    }
}

#[test]
fn every_way_of_splitting_the_input_gives_the_same_records() {
    let mut chance = fastrand::Rng::with_seed(7);
    let tokens: [&[u8]; 8] = [b"a", b"a", b"b", b"b", b"\n", b"\r", b"\xef", BYTE_ORDER_MARK];
    let mut records = 0;
    for _ in 0..600 {
        let mut text = |most: usize| -> Vec<u8> {
            let length = chance.usize(..=most);
            (0..length).flat_map(|_| tokens[chance.usize(..tokens.len())]).copied().take(most).collect()
        };
        let (start, end, input) = (text(2), text(3), text(10));
        let rules = Rules {
            is_text: chance.bool(),
            trim_head: chance.usize(..2),
            trim_tail: chance.usize(..2),
            max_bytes: chance.usize(..6),
            ..match chance.u8(..4) {
                0 => lines(),
                _ => Rules { start, end, keep_delimiters: chance.bool(), ..Rules::default() },
            }
        };
        let whole = cut(&rules, [&input[..]]);
        records += whole.0.iter().filter(|(_, cut)| matches!(cut, Cut::Record(_))).count();
        for splits in 0..1_u32 << input.len().saturating_sub(1) {
            let mut bits = (0..).map(|index| splits >> index & 1 == 1);
            let pieces = input.split_inclusive(|_| bits.next().unwrap());
            assert_eq!(cut(&rules, pieces), whole, "{rules:?}, {input:?} split at {splits:b}");
        }
    }
    assert!(records > 50, "only {records} records");
}

#[test]
fn records_that_are_joined_are_cut_apart_again() {
    let mut chance = fastrand::Rng::with_seed(7);
    for _ in 0..300 {
        let (start, end) = [("<<", ">>>"), ("", "\r\n."), ("<<", ""), ("~", "~")][chance.usize(..4)];
        let bodies: Vec<String> =
            (0..20).map(|_| (0..chance.usize(1..=12)).map(|_| chance.alphanumeric()).collect()).collect();
        let input: String = bodies.iter().flat_map(|body| [start, body, end]).collect();
        let (cuts, stray_bytes) = cut(&between(start, end), input.as_bytes().chunks(chance.usize(1..30)));
        let expected = bodies.iter().map(|body| if body.len() > 8 { Cut::TooLong } else { record(body) });
        assert!(cuts.into_iter().map(|(_, cut)| cut).eq(expected) && stray_bytes == 0, "{input:?}");
    }
}
