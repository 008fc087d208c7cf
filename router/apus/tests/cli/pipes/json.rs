use serde_json::{Value, json};

use super::{call, feed, objects, router};

/// A record for each kind of body, as `receive` prints them.
fn samples() -> Vec<Value> {
    let values = json!({
        "string": "é\n\u{0}", "boolean": true, "byte": -128, "short": 32767, "int": 7, "long": 7,
        "huge": 9_007_199_254_740_993_i64, "least": i64::MIN, "float": f64::from(0.1_f32), "whole": 2.0,
        "double": 2.225073858507201e-308, "nan": { "double": "NaN" }, "infinite": { "float": "-inf" },
        "binary": { "binary": "AP8=" }, "char": "é", "null": null, "ubyte": { "amqp": "UAc=" },
    });
    let types = json!({
        "byte": "byte", "short": "short", "long": "long", "huge": "long:9007199254740993",
        "least": format!("long:{}", i64::MIN), "float": "float", "whole": "double", "double": "double",
        "char": "char",
    });
    let (items, item_types): (Vec<_>, Vec<_>) =
        values.as_object().unwrap().iter().map(|(name, value)| (value, &types[name])).unzip();
    let bodies = [
        json!({ "body": null, "body_type": null }),
        json!({ "body": "", "body_type": "text" }),
        json!({ "body": "AP8=", "body_type": "bytes" }),
        json!({ "body": "rO0ABXQAA3RlYQ==", "body_type": "object" }),
        json!({ "body": values, "body_type": "map", "body_types": types }),
        json!({ "body": items, "body_type": "stream", "body_types": item_types }),
    ];
    let with_headers = |(index, body): (usize, Value)| {
        let mut record = json!({
            "properties": values, "property_types": types, "redelivered": false, "delivery_count": 1,
            "persistent": index % 2 == 0, "priority": 7, "message_id": format!("ID:{index}"),
            "correlation_id": "c", "destination": "orders", "reply_to": "topic:sales.replies", "type": "t",
            "timestamp_ms": 5, "expiration_ms": 32_503_680_000_000_u64, "delivery_time_ms": 6,
            "group_id": "g", "group_sequence": 3, "user_id": "me",
        });
        record.as_object_mut().unwrap().extend(body.as_object().unwrap().clone());
        record
    };
    bodies.into_iter().enumerate().map(with_headers).collect()
}

#[test]
fn what_receive_prints_is_sent_again_without_loss_even_to_the_same_queue() {
    let router = router();
    let lines: String = samples().iter().map(|record| format!("{record}\n")).collect();
    feed(&router, "send orders --json", lines).succeeds();
    let browsed = call(&router, "browse orders --json").succeeds();
    let received = call(&router, "receive orders --json --count 6");
    assert!(received.stderr.contains("message ID:0: property `ubyte` has no JMS type"), "{received:?}");
    let first = received.succeeds();
    for (received, sample) in objects(&first).iter().zip(samples()) {
        for (field, value) in sample.as_object().unwrap() {
            assert_eq!(&received[field], value, "{field} of {}", sample["body_type"]);
        }
    }
    assert_eq!(browsed, first);

    // This is what jq 1.6 makes of the numbers.
    let rounded = first.replace(":9007199254740993,", ":9007199254740992,").replace(":2.0}", ":2}");
    let rounded = rounded.replace(":-9223372036854775808,", ":-9223372036854776000,");
    for lines in [&first, &rounded] {
        feed(&router, "send orders --json", lines).succeeds();
        assert_eq!(router.queue("orders")["messages"], 6);
        assert_eq!(call(&router, "receive orders --json --count 6").succeeds(), first);
    }
}

#[test]
fn a_record_written_by_hand_needs_no_types() {
    let router = router();
    let lines = "\u{feff}{\"body\": {\"a\": 1, \"b\": 5000000000, \"c\": 0.5, \"d\": {\"short\": \"4\"}}}\r\n \r\n{\"priority\": 4.0}";
    feed(&router, "send orders --json --property shop=soho", lines).succeeds();
    assert_eq!(call(&router, "browse orders").succeeds(), "{\"a\":1,\"b\":5000000000,\"c\":0.5,\"d\":4}\n\n");
    let map = &objects(&call(&router, "browse orders --json --count 1").succeeds())[0];
    assert_eq!(map["body_types"], json!({ "b": "long", "c": "double", "d": "short" }));
    assert_eq!((&map["properties"], &map["persistent"]), (&json!({ "shop": "soho" }), &json!(true)));
}

#[test]
fn each_bad_record_is_named_with_its_cause() {
    let cases = [
        ("tea", "expected one JSON object"),
        (r#"{"body": "tea""#, "its JSON is unfinished"),
        (r#"{"body": "a"} {"body": "b"}"#, "trailing characters at column 15"),
        (r#"{"priority": -1}"#, "-1 is no whole number"),
        (r#"{"body": 5}"#, "`body`: text is a string"),
        (r#"{"body": "!", "body_type": "bytes"}"#, "`body`: expected base64"),
        (r#"{"body": [[1]]}"#, "`body`: element 0: values do not nest"),
        (r#"{"body": [1], "body_types": []}"#, "`body`: `body_types` must be"),
        (r#"{"properties": {"n": {"byte": 128}}}"#, "`properties`: `n`: 128 is no byte"),
        (r#"{"properties": {"n": {"float": 1e99}}}"#, "`properties`: `n`: 1e"),
        (
            r#"{"properties": {"n": 9223372036854775808}}"#,
            "`properties`: `n`: 9223372036854775808 is no long",
        ),
        (
            r#"{"properties": {"n": 1.5}, "property_types": {"n": "long"}}"#,
            "`properties`: `n`: 1.5 is no long",
        ),
        (r#"{"properties": {"n": {"date": 1}}}"#, "`properties`: `n`: date is no type"),
    ];
    let reports: Vec<_> =
        cases.iter().zip(1..).map(|((_, cause), line)| format!("line {line}: {cause}")).collect();
    feed(&router(), "send orders --json", cases.map(|(line, _)| line).join("\n"))
        .fails(1, &reports.iter().map(String::as_str).chain(["0 confirmed"]).collect::<Vec<_>>());
}
