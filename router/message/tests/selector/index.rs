//! An index gives the same answers as testing each selector.

use apus_message::{Selector, SelectorIndex, Value};

use crate::{message, selector};

#[test]
fn an_index_finds_exactly_the_selectors_that_match() {
    let literals = ["7", "7L", "7.0", "-7", "16777217", "9007199254740993", "'7'", "'eu'", "TRUE"];
    let mut texts: Vec<_> =
        literals.iter().flat_map(|it| [format!("a = {it}"), format!("{it} = b")]).collect();
    texts.extend(
        [
            "a <> 7",
            "a IN ('7', 'eu')",
            "a NOT IN ('eu')",
            "b > 1 AND a = 7",
            "a = 7 OR b = 7",
            "NOT a = 7",
            "a = b",
            "a BETWEEN -7 AND 7",
            "a NOT BETWEEN 6 AND 8",
            "a BETWEEN 8 AND 6",
            "a BETWEEN 7 AND b",
            "a > -7.5 AND b < 7 AND a <= 7",
            "a > 7 OR a < 0",
            "NOT a > 7",
        ]
        .map(String::from),
    );
    for operator in ["<", "<=", ">", ">="] {
        let numbers =
            ["7", "-7.0", "0", "16777217", "16777216f", "9007199254740993", "1e308", "-(-2147483648)"];
        texts.extend(
            numbers.iter().flat_map(|it| [format!("a {operator} {it}"), format!("{it} {operator} b")]),
        );
    }
    let mut selectors: Vec<_> = texts.iter().map(|text| Some(selector(text))).collect();
    selectors.extend([None, Selector::all(vec![selector("b IS NULL"), selector("a = 'eu'")])]);
    let index = SelectorIndex::new(selectors.iter().cloned().enumerate().collect());

    let values = [
        Value::Null,
        Value::Byte(7),
        Value::Int(-7),
        Value::Long(16_777_217),
        Value::Float(7.0),
        // As floats, these two are equal to integers that differ from them.
        Value::Float(16_777_216.0),
        Value::Double(9_007_199_254_740_992.0),
        Value::Double(f64::NAN),
        Value::Double(f64::INFINITY),
        Value::Float(f32::NEG_INFINITY),
        Value::Bool(true),
        "7".into(),
        "eu".into(),
    ];
    for (a, b) in values.iter().flat_map(|a| values.iter().map(move |b| (a, b))) {
        let message = message(&[("a", a.clone()), ("b", b.clone())]);
        let takes = |selector: &Option<Selector>| selector.iter().all(|selector| selector.matches(&message));
        let mut found = Vec::new();
        index.visit(&message, |&place| found.push(place));
        found.sort_unstable();
        let expected: Vec<_> = (0..selectors.len()).filter(|&place| takes(&selectors[place])).collect();
        assert_eq!(found, expected, "a = {a:?}, b = {b:?}");

        for some in selectors[..texts.len()].windows(3) {
            let any = Selector::any(some.iter().flatten().cloned().collect());
            assert_eq!(takes(&any), some.iter().any(takes), "{any:?} on a = {a:?}, b = {b:?}");
        }
    }
}
