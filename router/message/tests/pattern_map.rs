//! The trie of topic patterns, against a list that is searched by brute force.

use std::collections::BTreeMap;

use apus_message::{PatternMap, TopicPattern};
use fastrand::Rng;

fn pattern(text: &str) -> TopicPattern {
    text.parse().unwrap()
}

fn random_pattern(rng: &mut Rng) -> TopicPattern {
    let mut elements: Vec<_> = (0..rng.usize(1..=3)).map(|_| ["a", "b", "*"][rng.usize(..3)]).collect();
    if rng.u8(..4) == 0 {
        *elements.last_mut().unwrap() = ">";
    }
    pattern(&elements.join("."))
}

/// One element longer than any pattern, and with an element that none of them names.
fn all_topics() -> Vec<TopicPattern> {
    let topic = |length: u32, number: usize| {
        let elements = (0..length).map(|place| ["a", "b", "c"][number / 3_usize.pow(place) % 3]);
        pattern(&elements.collect::<Vec<_>>().join("."))
    };
    (1..=4).flat_map(|length| (0..3_usize.pow(length)).map(move |number| topic(length, number))).collect()
}

fn generality(pattern: &TopicPattern) -> Vec<Option<usize>> {
    pattern.as_str().split('.').map(|element| ["*", ">"].iter().position(|&it| it == element)).collect()
}

#[test]
fn the_most_specific_entry_comes_first() {
    let expected = ["sales.eu", "sales.*", "sales.>", "*.eu", "*.*", "*.>", ">"];
    let others = ["sales", "sales.us", "sales.eu.>", "*"];
    let map: PatternMap<()> = expected.iter().chain(&others).rev().map(|text| (pattern(text), ())).collect();
    let found = map.covering(&pattern("sales.eu"));
    assert_eq!(found.iter().map(|(key, ())| key.as_str()).collect::<Vec<_>>(), expected);
}

#[test]
fn the_deepest_name_fits() {
    let deepest = pattern(&".".repeat(apus_message::MAX_NAME_BYTES));
    let mut map: PatternMap<u8> = [(deepest.clone(), 1)].into_iter().collect();
    assert_eq!(map.covering(&deepest), [(&deepest, &1)]);
    assert_eq!(map.remove(&deepest), Some(1));
    assert!(map.is_empty());
}

#[test]
fn it_agrees_with_a_list() {
    let topics = all_topics();
    for seed in 0..60 {
        let rng = &mut Rng::with_seed(seed);
        let (mut map, mut model) = (PatternMap::default(), BTreeMap::new());
        for step in 0..60 {
            let key = random_pattern(rng);
            match rng.u8(..5) {
                0 | 1 => assert_eq!(map.insert(&key, step), model.insert(key, step), "seed {seed}"),
                2 | 3 => assert_eq!(map.remove(&key), model.remove(&key), "seed {seed}"),
                _ => {
                    let replace = |value| std::mem::replace(value, step);
                    let old = map.get_mut(&key).map(replace);
                    assert_eq!(old, model.get_mut(&key).map(replace), "seed {seed}");
                }
            }
            assert_eq!(map.iter().collect::<Vec<_>>(), model.iter().collect::<Vec<_>>(), "seed {seed}");

            let asked = random_pattern(rng);
            let matched: Vec<_> = topics.iter().filter(|topic| asked.overlaps(topic)).collect();
            let covers = |key: &TopicPattern| matched.iter().all(|topic| key.overlaps(topic));
            let mut covering: Vec<_> = model.iter().filter(|(key, _)| covers(key)).collect();
            covering.sort_by_key(|(key, _)| generality(key));
            assert_eq!(map.covering(&asked), covering, "seed {seed}: {asked}");
            let overlaps = model.keys().any(|key| key.overlaps(&asked));
            assert_eq!(map.overlaps(&asked), overlaps, "seed {seed}: {asked}");
            assert_eq!(map.get(&asked), model.get(&asked), "seed {seed}: {asked}");
        }
        model.keys().for_each(|key| _ = map.remove(key));
        assert!(map.is_empty(), "seed {seed}: nodes are left over");
    }
}
