//! The rules of the specification's section on message selectors.

use apus_message::{Message, Selector, Value};

use crate::{assert_all, message, selector, truth};

fn sample() -> Message {
    message(&[
        ("yes", true.into()),
        ("no", false.into()),
        ("byte", Value::Byte(-7)),
        ("short", Value::Short(300)),
        ("int", 17.into()),
        ("long", 17_i64.into()),
        ("float", Value::Float(1.1)),
        ("double", 2.5.into()),
        ("nan", f64::NAN.into()),
        ("unsigned", Value::Uint(u32::MAX)),
        ("huge", Value::Ulong(u64::MAX)),
        ("time", Value::Timestamp(5_000)),
        ("country", "UK".into()),
        ("digits", "17".into()),
        ("quote", "it's".into()),
        ("symbol", Value::symbol("UK")),
        ("binary", Value::Binary("UK".into())),
        ("uuid", Value::Uuid([1; 16])),
        ("nothing", Value::Null),
    ])
}

#[test]
fn blank_text_is_no_selector() {
    for text in ["", " ", "\t\r\n\x0c"] {
        assert_eq!(Selector::parse(text), Ok(None));
    }
}

#[test]
fn selectors_are_equal_by_text_and_can_be_shared() {
    let original = selector(" a = 1");
    let copy = std::thread::scope(|scope| scope.spawn(|| original.clone()).join().unwrap());
    assert_eq!(copy.as_str(), " a = 1");
    assert_eq!(copy, selector(" a = 1"));
    assert_ne!(copy, selector("a = 1"));
}

#[test]
fn logic_has_three_values() {
    let (t, f, u) = (Some(true), Some(false), None);
    let (names, sample) = (["yes", "no", "absent"], sample());
    let tables = [("AND", [[t, f, u], [f, f, f], [u, f, u]]), ("OR", [[t, t, t], [t, f, u], [t, u, u]])];
    for (operator, table) in tables {
        for (left, row) in names.iter().zip(table) {
            let found = names.map(|right| truth(&format!("{left} {operator} {right}"), &sample));
            assert_eq!(found, row, "{left} {operator}");
        }
    }
    assert_eq!(names.map(|name| truth(&format!("NOT {name}"), &sample)), [f, t, u]);
}

#[test]
fn operators_bind_in_the_order_of_the_specification() {
    assert_all(
        Some(true),
        &sample(),
        &[
            "yes OR yes AND no",
            "NOT yes OR yes",
            "NOT int = 18",
            "NOT NOT yes",
            "NOT int IS NULL",
            "2 + 3 * 4 = 14",
            "(2 + 3) * 4 = 20",
            "10 - 3 - 2 = 5",
            "24 / 4 / 2 = 3",
            "- int + 17 = 0",
            "int-7 = 10",
            "int--1 = 18",
            "-(-int) = +int",
            "int BETWEEN 1 + 1 AND 4 * 5 AND yes",
            "(int > 1) = yes",
        ],
    );
    assert_all(Some(false), &sample(), &["(yes OR yes) AND no", "NOT no AND no"]);
}

#[test]
fn literals_are_those_of_java() {
    assert_all(
        Some(true),
        &sample(),
        &[
            "0x11 = 17",
            "0XfF = 255",
            "021 = 17",
            "0 = 00",
            "0b101 = 5",
            "17L = 17l",
            "1_000 = 1000",
            "0_17 = 15",
            "0xFFFFFFFF = -1",
            "0xFFFFFFFFL = 4294967295",
            "-0x11 = -17",
            "0x8000000000000000L < 0",
            "0x1d = 29",
            "-9223372036854775808 < -9223372036854775807",
            "9223372036854775807 > 0",
            "+62 = 62",
            "7E3 = 7000",
            "-57.9E2 = -5790",
            "7. = 7",
            ".5 = 5e-1",
            "1.E+1 = 10",
            "09.5 = 9.5",
            "2D / 4 = .5",
            "2f / 4 = 0.5d",
            "quote = 'it''s'",
            "'' = ''",
            "'''' <> ''",
            "yes = TRUE",
            "no = false",
        ],
    );
}

#[test]
fn numbers_are_promoted_as_in_java() {
    assert_all(
        Some(true),
        &sample(),
        &[
            "int = long",
            "byte < short",
            "byte * short = -2100",
            "int = 17.0",
            "double > float",
            "float = 1.1F",
            "float <> 1.1",
            "16777217 = 16777216F",
            "9007199254740993 <> 9007199254740992",
            "int / 2 = 8",
            "byte / 2 = -3",
            "int / 2.0 = 8.5",
            "byte % 4 = -3",
            "double % 1 = .5",
            "2147483647 + 1 = -2147483648",
            "2147483647 + 1L = 2147483648",
            "-2147483648 / -1 < 0",
            "9223372036854775807 + 1 < 0",
            "-9223372036854775808 / -1 < 0",
            "-9223372036854775808 % -1 = 0",
            "-(-9223372036854775808) < 0",
            "int / 0.0 > 1e308",
            "0.0 = -0.0",
            "nan <> nan",
            "unsigned = 4294967295",
            "huge > 9223372036854775807",
            "time = 5000",
        ],
    );
    assert_all(Some(false), &sample(), &["nan = nan", "nan < 1", "nan >= 1", "nan NOT BETWEEN 1 AND 2"]);
    assert_all(None, &sample(), &["int / 0 = 1", "long % 0 = 1"]);
}

#[test]
fn unlike_types_compare_false() {
    assert_all(
        Some(false),
        &sample(),
        &[
            "digits = 17",
            "digits <> 17",
            "digits > 1",
            "int = '17'",
            "yes = 1",
            "country <> TRUE",
            "country >= country",
            "yes > no",
            "binary = 'UK'",
            "uuid = uuid",
            "digits BETWEEN 1 AND 20",
            "digits NOT BETWEEN 1 AND 2",
            "int IN ('17')",
            "int NOT IN ('1')",
            "int LIKE '%'",
            "int NOT LIKE 'x'",
        ],
    );
    assert_all(
        None,
        &sample(),
        &["digits + 1 = 18", "+digits = country", "-yes = 1", "int", "country AND yes"],
    );
}

#[test]
fn null_makes_a_test_unknown() {
    assert_all(
        None,
        &sample(),
        &[
            "absent = 1",
            "absent <> 1",
            "nothing = nothing",
            "absent + 1 > 0",
            "absent BETWEEN 1 AND 2",
            "int BETWEEN 1 AND absent",
            "absent IN ('a')",
            "absent NOT IN ('a')",
            "absent LIKE '%'",
            "absent NOT LIKE 'a'",
        ],
    );
    assert_all(
        Some(true),
        &sample(),
        &[
            "absent IS NULL",
            "nothing IS NULL",
            "no IS NOT NULL",
            "binary IS NOT NULL",
            "uuid IS NOT NULL",
            "absent + 1 IS NULL",
            "int NOT BETWEEN 18 AND absent",
        ],
    );
}

#[test]
fn between_includes_its_bounds_and_in_compares_exactly() {
    assert_all(
        Some(true),
        &sample(),
        &[
            "int BETWEEN 17 AND 17",
            "int NOT BETWEEN 18 AND 19",
            "int NOT BETWEEN 19 AND 15",
            "country IN ('US', 'UK')",
            "country NOT IN ('uk', ' UK')",
            "symbol IN ('UK')",
        ],
    );
    assert_all(Some(false), &sample(), &["int NOT BETWEEN 15 AND 17", "country NOT IN ('UK', 'UK')"]);
}

#[test]
fn keywords_ignore_case_and_spacing_but_names_do_not() {
    assert_all(
        Some(true),
        &sample(),
        &[
            "country iS nOt NuLl aNd country like 'U!K' Escape '!' or int between 1 and 2",
            "\tint\x0c=\r\n17 ",
            "(int=17)AND(country='UK')",
            "int=17AND yes",
            "COUNTRY IS NULL",
            "int /* 'a' */ = -- the age\r\n 17",
            "'/* -- \n' <> ''",
        ],
    );
}

#[test]
fn names_are_java_identifiers_or_quoted() {
    for name in
        ["$a", "_", "a1$_", "größe", "数量", "€uro", "e\u{301}", "नाम", "android", "nothing", "in_", "JMS_x"]
    {
        assert_eq!(truth(&format!("{name} = 1"), &message(&[(name, 1.into())])), Some(true), "{name}");
    }
    let odd = message(&[("a-b.c", 1.into()), ("AND", 2.into()), ("say \"hi\"", 3.into())]);
    assert_all(Some(true), &odd, &[r#""a-b.c" + "AND" = "say ""hi""""#]);
}
