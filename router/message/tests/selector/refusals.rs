//! What is refused, where, and the limits.

use apus_message::Selector;
use fastrand::Rng;

use crate::{message, selector};

#[track_caller]
fn assert_refused(text: &str, position: usize, problem: &str) {
    let error = Selector::parse(text).expect_err(text).to_string();
    let start = format!("the selector is invalid at position {position}: expected ");
    assert!(error.starts_with(&start) && error.contains(problem), "{text:.80}: {error}");
}

#[test]
fn bad_syntax_is_refused_at_its_position() {
    for (text, position, problem) in [
        ("(x='y' AND ( OR ))", 14, "a name, a literal or `(`, but found `OR`"),
        ("größe = ", 9, "but found the end"),
        ("a = 1 AMD b = 2", 7, "an operator or the end, but found `AMD`"),
        ("(a = 1", 7, "`)`"),
        ("a = 1)", 6, "the end"),
        ("a == 1", 4, "found `=`"),
        ("a != 1", 3, "found `!`"),
        ("a < b < c", 7, "found `<`"),
        ("1a = 1", 2, "found `a`"),
        ("a.b = 1", 2, "found `.`"),
        ("a = 'b", 5, "closing quote"),
        ("\"a = 1", 1, "closing quote"),
        ("a /* b", 3, "`*/`"),
        ("a = NULL", 5, "IS NULL"),
        ("a IS 1", 6, "NULL"),
        ("a NOT 1", 7, "BETWEEN, IN or LIKE"),
        ("a BETWEEN 1 OR 2", 13, "AND"),
        ("a IN 'b'", 6, "`(`"),
        ("a IN ()", 7, "a string"),
        ("a IN (1)", 7, "a string"),
        ("a IN ('b' 'c')", 11, "`,`"),
        ("a LIKE b", 8, "a string"),
        ("a LIKE 'b' ESCAPE ''", 19, "one escape"),
        ("a LIKE 'b' ESCAPE '!!'", 19, "one escape"),
        ("a LIKE 'b!' ESCAPE '!'", 8, "does not end with its escape"),
        ("a = 9223372036854775808", 5, "long"),
        ("a = -9223372036854775809", 6, "long"),
        ("a = 0x10000000000000000", 5, "long"),
        ("a = 08", 5, "octal"),
        ("a = 1e309", 5, "double"),
        ("a = 1e39f", 5, "float"),
        ("\u{feff}a = 1", 1, "\\u{feff}"),
        ("a 'b\nc'", 3, "`'b\\nc'`"),
    ] {
        assert_refused(text, position, problem);
    }
}

#[test]
fn keywords_are_no_names() {
    for keyword in ["NULL", "TRUE", "FALSE", "NOT", "AND", "OR", "BETWEEN", "LIKE", "IN", "IS", "escape"] {
        assert!(Selector::parse(&format!("{keyword} = 0")).is_err(), "{keyword}");
    }
}

#[test]
fn what_no_message_can_make_well_typed_is_refused() {
    let condition = "a condition, but found a number";
    let number = "a number, but found a string";
    let string = "a string, but found a number";
    for (text, position, problem) in [
        ("3 + 5", 1, condition),
        ("a AND 3 + 5", 7, condition),
        ("1 OR a", 1, condition),
        ("NOT JMSPriority", 5, condition),
        ("TRUE = 0", 8, condition),
        ("a > 'b'", 5, number),
        ("'b' <= a", 1, number),
        ("a + 'b' = c", 5, number),
        ("'b' * a = c", 1, number),
        ("-'b' = c", 2, number),
        ("a BETWEEN 'b' AND 2", 11, number),
        ("a BETWEEN 1 AND 'c'", 17, number),
        ("JMSType BETWEEN 1 AND 2", 1, number),
        ("JMSPriority = '4'", 15, number),
        ("JMSDeliveryMode = 2", 19, string),
        ("JMSPriority LIKE '4'", 1, string),
        ("a + 1 IN ('b')", 1, string),
        ("a > TRUE", 5, "a number, but found a condition"),
    ] {
        assert_refused(text, position, problem);
    }
}

#[test]
fn length_is_limited() {
    let of_length = |bytes: usize| format!("a <> '{}'", "b".repeat(bytes - 7));
    assert!(selector(&of_length(65_536)).matches(&message(&[("a", "b".into())])));
    assert_refused(&of_length(65_537), 65_537, "at most 65536 bytes");
    assert_refused(&"数".repeat(30_000), 21_846, "at most 65536 bytes");
    assert_refused(&format!("a LIKE '%{}%'", "_".repeat(1025)), 8, "at most 1024 characters");
}

#[test]
fn nesting_is_limited() {
    let message = message(&[("a", 1.into()), ("yes", true.into()), ("no", false.into())]);
    for (open, core, close) in [("(", "yes", ")"), ("NOT ", "yes", ""), ("-", "a = 1", "")] {
        let nested = |depth| format!("{}{core}{}", open.repeat(depth), close.repeat(depth));
        assert!(selector(&nested(100)).matches(&message));
        assert_refused(&nested(101), 100 * open.len() + 1, "at most 100 levels");
        assert_refused(&nested(15_000), 100 * open.len() + 1, "at most 100 levels");
    }
    let widest = format!("{}yes{}", "no OR yes AND yes = (".repeat(100), ")".repeat(100));
    assert!(selector(&widest).matches(&message));
}

#[test]
fn flat_chains_are_not_nesting() {
    let choices: Vec<_> = (0..8_000).map(|number| format!("'{number}'")).collect();
    let message = message(&[("a", 1.into()), ("b", "7999".into())]);
    for text in [
        format!("{}a=1", "(a=2)OR ".repeat(8_000)),
        format!("{}a=1", "a=1 AND ".repeat(8_000)),
        format!("{}a=30001", "a+".repeat(30_000)),
        format!("{}a=20001", "a--".repeat(20_000)),
        format!("b IN ({})", choices.join(",")),
    ] {
        assert!(selector(&text).matches(&message), "{text:.40}");
    }
}

#[test]
fn garbage_is_refused_within_the_text_or_evaluated() {
    let parts: Vec<_> = "a a b 1 0 0x 9e9 . _ L f ' 'é%' '' \" ( ) , = <> < + - -- * / % /* */ \n \0 🦀 \
        AND OR NOT IS NULL IN LIKE ESCAPE BETWEEN TRUE JMSType 9223372036854775808"
        .split(' ')
        .collect();
    let message = message(&[("a", 0.into()), ("b", "é".into())]);
    let mut matches = 0;
    for seed in 0..50_000 {
        let mut rng = Rng::with_seed(seed);
        let text: String = (0..rng.usize(1..9))
            .flat_map(|_| [parts[rng.usize(..parts.len())], if rng.bool() { " " } else { "" }])
            .collect();
        match Selector::parse(&text) {
            Ok(selector) => matches += usize::from(selector.is_some_and(|it| it.matches(&message))),
            Err(error) => {
                assert!((1..=text.chars().count() + 1).contains(&error.position()), "seed {seed}");
                assert!(!error.to_string().contains(char::is_control), "seed {seed}");
            }
        }
    }
    assert!(matches > 0);
}
