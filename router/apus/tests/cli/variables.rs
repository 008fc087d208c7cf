//! A secret under the wrong key: errors name its variable, and show nothing of its value.

use crate::configuration::check;

const BRIDGE: &str = "url: 'amqps://127.0.0.1', destination: 'queue:a'";
const DIRECTORY: &str = "url: 'ldap://127.0.0.1/dc=org'";

fn error(keys: &str, value: &str) -> String {
    let ended = check(&[("hq.yaml", &format!("router: hq\n{keys}"))], &[("PW", value)]);
    if ended.code == Some(0) { String::new() } else { ended.stderr }
}

#[test]
fn no_error_shows_a_variable_s_value_or_a_part_of_it() {
    let places = [
        "auth: { users: { a: { password-file: '${PW}' } } }".into(),
        "auth: { users: { a: { groups: ['${PW}'] } } }".into(),
        "auth: { routers: { a: { secret-file: 'secrets/${PW}.txt' } } }".into(),
        "auth: { groups: { a: { send: ['${PW}'] } } }".into(),
        "auth: { anonymous-user: '${PW}' }".into(),
        "include: ['${PW}']".into(),
        "tls: { key: '${PW}' }".into(),
        "queues: '${PW}'".into(),
        "queues: { a: { consumer-mode: '${PW}' } }".into(),
        "queues: { a: { max-bytes: '${PW}' } }".into(),
        "routing: { links: { a: { accept: { include: ['${PW}'] } } } }".into(),
        "jndi: { remote-queues: ['${PW}'] }".into(),
        format!("jndi: {{ replications: {{ a: {{ {DIRECTORY}, destination-context: '${{PW}}=' }} }} }}"),
        format!("bridges: {{ foreign: {{ a: {{ {BRIDGE}, selector: '1 ${{PW}}' }} }} }}"),
        "bridges: { local: [{ source: '${PW}', targets: [] }] }".into(),
    ];
    let long = "Zq9".repeat(40);
    let values = ["Zq9", "queue:Zq9*@Zq9 x", "topic:Zq9*", "a=b,Zq9\"`Zq9'\\Zq9 ", "Zq9\r\nZq9", &long];
    for keys in places.iter().map(String::as_str) {
        let errors = values.map(|value| error(keys, value));
        assert!(errors.iter().any(|error| !error.is_empty()), "{keys} is never refused");
        for error in errors.iter().filter(|error| !error.is_empty()) {
            assert!(!error.contains("Zq9") && error.contains("${PW}"), "{keys}\n{error}");
        }
    }
}

#[test]
fn the_rest_of_the_message_stays_whatever_the_value_is() {
    let bridge = |keys: &str| format!("bridges: {{ foreign: {{ a: {{ {keys} }} }} }}");
    for (keys, value, message) in [
        (
            "auth: { users: { a: { password-file: '/none/${PW}' } } }",
            "read",
            "cannot read /none/${PW}: No such",
        ),
        ("duplicate-window: ${PW}", "a", "expected a whole number in plain digits, found \"${PW}\"\n"),
        ("amqp: { listen: '${PW}' }", "1", "such as 127.0.0.1:5672; the value comes from ${PW}\n"),
        ("max-message-size: ${PW}", "2GiB", "${PW} is above the limit of 1GiB\n"),
        ("auth: { users: { a: { password: '${PW}' } } }", "", "is empty; `password` comes from ${PW}\n"),
        (
            &bridge("url: '${PW}'"),
            "amqp://127.0.0.1",
            "`destination` is missing, and the `amqp` driver needs it\n",
        ),
        (&bridge("password: '${PW}'"), "password", "`password` needs a `user-name`; `password` comes from"),
    ] {
        let error = error(keys, value);
        assert!(error.contains(message), "{keys}\n{error}");
    }
}

#[test]
fn a_bridge_s_key_in_place_of_its_file_is_refused_before_a_status_can_quote_it() {
    let keys = format!("bridges: {{ foreign: {{ a: {{ {BRIDGE}, cert: a.pem, key: '${{PW}}' }} }} }}");
    let error = error(&keys, "-----BEGIN PRIVATE KEY-----\nZq9\n-----END PRIVATE KEY-----");
    assert!(error.contains("expected the path of a file") && !error.contains("Zq9"), "{error}");
}
