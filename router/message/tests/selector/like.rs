//! `LIKE`, against a matcher that tries every way.

use fastrand::Rng;

use crate::{message, selector};

fn like(text: &str, pattern: &str) -> bool {
    selector(&format!("text LIKE '{pattern}' ESCAPE '!'")).matches(&message(&[("text", text.into())]))
}

pub fn naive(text: &[char], pattern: &[char]) -> bool {
    match (pattern, text) {
        ([], _) => text.is_empty(),
        (['!', wanted, rest @ ..], [found, text @ ..]) => wanted == found && naive(text, rest),
        (['%', rest @ ..], _) => (0..=text.len()).any(|skipped| naive(&text[skipped..], rest)),
        ([wanted, rest @ ..], [found, text @ ..]) => (*wanted == '_' || wanted == found) && naive(text, rest),
        (_, []) => false,
    }
}

#[test]
fn wildcards_stand_for_characters_and_the_rest_for_itself() {
    for (text, pattern, expected) in [
        ("123", "12%3", true),
        ("12993", "12%3", true),
        ("1234", "12%3", false),
        ("lose", "l_se", true),
        ("loose", "l_se", false),
        ("_foo", "!_%", true),
        ("bar", "!_%", false),
        ("", "%", true),
        ("", "_", false),
        ("", "", true),
        ("a", "a%a", false),
        ("A", "a", false),
        ("a\nb", "a_b", true),
        ("🦀", "_", true),
        ("abc", "a.c", false),
        ("[\\*", "[\\*", true),
        ("!", "!!", true),
    ] {
        assert_eq!(like(text, pattern), expected, "{text:?} LIKE {pattern:?}");
    }
    assert!(selector("text LIKE 'a%%_' ESCAPE '%'").matches(&message(&[("text", "a%b".into())])));
}

#[test]
fn it_agrees_with_a_naive_matcher() {
    let mut matches = 0;
    for seed in 0..20_000 {
        let mut rng = Rng::with_seed(seed);
        let parts = ["a", "a", "é", "%", "%", "%", "_", "_", "!%", "!_", "!!"];
        let pattern: String = (0..rng.usize(..8)).map(|_| rng.choice(parts).unwrap()).collect();
        let letters = ['a', 'a', 'a', 'é', 'é', '%', '_', '!'];
        let text: Vec<_> = (0..rng.usize(..10)).map(|_| rng.choice(letters).unwrap()).collect();
        let expected = naive(&text, &pattern.chars().collect::<Vec<_>>());
        assert_eq!(like(&String::from_iter(&text), &pattern), expected, "seed {seed}");
        matches += usize::from(expected);
    }
    assert!(matches > 1_000, "only {matches} cases matched");
}

#[test]
fn long_pieces_with_underscores_are_found() {
    for length in [63, 64, 65, 128, 129, 1024] {
        let pattern = format!("%x{}y%", "_".repeat(length - 2));
        for gap in length - 3..length {
            let text = format!("..x{}y..", "é".repeat(gap));
            assert_eq!(like(&text, &pattern), gap == length - 2, "{length} and {gap}");
        }
    }
}

/// A matcher that backtracks would not finish these.
#[test]
fn patterns_that_nearly_match_everywhere_finish() {
    let text = "a".repeat(200_000);
    for piece in ["a%".repeat(5_000), "a_%".repeat(5_000), "a".repeat(60_000), "a_".repeat(500)] {
        assert!(!like(&text, &format!("%{piece}b%")));
        assert!(like(&format!("{text}b"), &format!("%{piece}b%")));
    }
}
