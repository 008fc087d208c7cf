//! Bridges that cannot work are refused as the configuration is read.

use std::path::Path;

use apus::Config;

fn refusal(bridges: &str) -> String {
    Config::from_text(&format!("router: hq\nbridges: {bridges}"), Path::new("."))
        .expect_err(bridges)
        .to_string()
}

#[test]
fn a_faulty_local_bridge_is_refused_with_its_cause() {
    for (source, target, cause) in [
        (
            "queue:a",
            r#"to: 'queue:b', selector: "(x='y' AND ( OR ))""#,
            "`bridges.local.0.targets.0.selector`",
        ),
        ("a", "to: 'queue:b'", "needs its kind"),
        ("queue:a@shop", "to: 'queue:b'", "on that router"),
        ("queue:dlq", "to: 'queue:b'", "never bridged"),
        ("queue:a", "to: 'queue:sys$jndi'", "router's own"),
        ("queue:a", "to: 'topic:b.*'", "wildcard"),
        ("queue:a", "to: 'queue:a'", "to itself"),
        ("queue:a", "to: 'queue:b', default: true, selector: 'n = 1'", "remove its `selector`"),
    ] {
        let error = refusal(&format!("{{ local: [{{ source: '{source}', targets: [{{ {target} }}] }}] }}"));
        assert!(error.contains(cause) && error.contains(":2: "), "{error}");
    }
}

#[test]
fn a_faulty_foreign_bridge_is_refused_with_its_cause_and_without_its_password() {
    for (entries, cause) in [
        ("x: { destination: 'queue:q' }", "`url` is missing"),
        ("x: { url: 'amqp://h' }", "`destination` is missing"),
        ("x: { url: 'amqp://h', destination: q }", "`queue:NAME`"),
        ("x: { url: 'amqp://u:s3cret@h', destination: 'queue:q' }", "holds credentials"),
        ("x: { url: 'http://h', destination: 'queue:q' }", "amqp://HOST"),
        ("x: { END, password: s3cret }", "needs a `user-name`"),
        ("x: { END, user-name: u, password: a,s3cret }", "no valid key"),
        ("x: { END, ca: ca.pem }", "without TLS"),
        ("x: { END, jms-mode: ptp }", "`driver: jms`"),
        ("x: { END, selector: 'n =' }", "`bridges.foreign.x.selector`"),
        ("x: { END, selector: 'n = 1', profile: rabbitmq }", "no selectors"),
        ("x: { END, reconnect: [{ times: 3, every: 1s }] }", "for ever"),
        ("x: { driver: jms, destination-name: q, jms-mode: ptp }", "`connection-factory-name` is missing"),
        ("dlq: { END }", "dead letters"),
        ("sys$x: { END }", "router's own"),
        ("x: { END }, y: { END, local-name: x, mode: in }", "bridge `y`"),
        ("x: { END, mode: out }, y: { END, local-name: x, mode: in }", "straight back"),
    ] {
        let entries = entries.replace("END", "url: 'amqp://h', destination: 'queue:q'");
        let error = refusal(&format!("{{ foreign: {{ {entries} }} }}"));
        assert!(error.contains(cause) && !error.contains("s3cret"), "{error}");
    }
}

#[test]
fn printed_settings_read_back_alike_and_hide_the_password() {
    let yaml = "router: hq
bridges:
  local: [{ source: 'topic:a.>', targets: [{ to: 'queue:b', selector: \"x = 'y'\" }, { to: 'queue:c', selector: '' }] }]
  foreign:
    x: { url: 'amqp://h', destination: 'queue:q', user-name: u, password: s3cret }";
    let print = |yaml: &str| Config::from_text(yaml, Path::new("/")).unwrap().to_yaml();
    let printed = print(yaml);
    assert!(printed.contains("times: 55") && !printed.contains("s3cret"), "{printed}");
    assert_eq!(print(&printed), printed);
}
