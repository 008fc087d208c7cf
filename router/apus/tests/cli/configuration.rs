use std::fs;
use std::path::Path;

use apus::Config;
use tempfile::TempDir;

use crate::harness::{Ended, apus, run};

const FULL: &str = r#"
router: hq
data-dir: data/hq
auto-create: false            # true: a destination is made on first use
global: true
max-message-size: 128MiB
amqp: { listen: 127.0.0.1:5672 }
grpc: { listen: 127.0.0.1:4001 }
queues:
  orders: { max-messages: 100000, max-deliveries: 5 }
  audit: {}
topics:
  sales.>: {}
  scratch: { global: false }
routing:
  listen: 127.0.0.1:4100
  idle-timeout: 10s
  connectors:
    shop1: { url: "http://127.0.0.1:4101", cost: 1 }
  static-routes:
    router4: {}
jndi:
  aliases: { mailqueue: mailout@router4 }
  remote-queues: [mailout@router4]
  connection-factories:
    DurableFactory: { client-id: billing }
"#;

fn effective(yaml: &str) -> String {
    Config::from_text(yaml, Path::new("/etc/apus")).unwrap().to_yaml()
}

/// Checks the first of `files`, from their directory.
pub fn check(files: &[(&str, &str)], environment: &[(&str, &str)]) -> Ended {
    let directory = TempDir::new().unwrap();
    for (name, text) in files {
        let file = directory.path().join(name);
        fs::create_dir_all(file.parent().unwrap()).and_then(|()| fs::write(file, text)).unwrap();
    }
    let mut command = apus(&["check", "--print", "--config", files[0].0]);
    run(command.current_dir(&directory).envs(environment.iter().copied()))
}

#[test]
fn every_supported_key_is_read_and_what_is_printed_reads_back_the_same() {
    let printed = effective(FULL);
    for part in
        ["data-dir: /etc/apus/data/hq", "max-deliveries: 5", "sales.>", "router4", "client-id: billing"]
    {
        assert!(printed.contains(part), "{part} is not in {printed}");
    }
    assert_eq!(effective(&printed), printed);
}

#[test]
fn the_example_in_the_documentation_is_valid() {
    let page = include_str!("../../../../docs/configuration.md");
    let example = page.split("```yaml").nth(1).unwrap().split("```").next().unwrap();
    assert!(effective(example).contains("router: hq"));
}

#[test]
fn a_file_means_the_same_however_it_is_saved() {
    let windows = format!("\u{feff}---{}", FULL.replace('\n', " \r\n\r\n"));
    let loose = FULL
        .replace("audit: {}", "audit:")
        .replace("global: true", "global:  True")
        .replace("128MiB", "128 mib");
    for variant in [windows, loose] {
        assert_eq!(effective(&variant), effective(FULL));
    }
}

#[test]
fn names_that_look_like_numbers_stay_as_they_are_written() {
    let printed = effective("router: 1.10\nqueues: { 0x10: {} }");
    assert!(printed.contains("'1.10'") && printed.contains("'0x10'"), "{printed}");
}

#[test]
fn anchors_and_merge_keys_share_settings() {
    let shared =
        "router: a\nqueues:\n  x: &x { max-messages: 1, global: false }\n  y: { <<: *x, max-messages: 2 }";
    let plain = "router: a\nqueues:\n  x: { max-messages: 1, global: false }\n  y: { global: false, max-messages: 2 }";
    assert_eq!(effective(shared), effective(plain));
}

#[test]
fn without_a_file_the_router_has_the_usual_ports_and_creates_destinations() {
    let expected =
        "{ router: router1, data-dir: apus-data, auto-create: true, amqp: { listen: 127.0.0.1:5672 },
        grpc: { listen: 127.0.0.1:4001 }, routing: { listen: 127.0.0.1:4100 },
        management: { listen: 127.0.0.1:8161 } }";
    assert_eq!(Config::standalone(Path::new("/etc/apus")).to_yaml(), effective(expected));
}

#[test]
fn every_mistake_is_named_with_its_line() {
    for (keys, line, phrase) in [
        ("queus: {}", 2, "`queus`: unknown key; the nearest valid key is `queues`"),
        ("includes: []", 2, "nearest valid key is `include`"),
        ("queues:\n  a.b:\n    global: true\n    max_messages: 1", 5, "nearest valid key is `max-messages`"),
        ("auth:\n  allow-anonymus: true", 3, "nearest valid key is `allow-anonymous`"),
        ("queues:\n  a: {}\n  b: {}\n  a: {}", 5, "`a` is given twice"),
        ("queues:\n  a:\n    max-messages: 1,000", 4, "expected a whole number"),
        ("queues:\n  a: { max-messages: 0 }", 3, "above zero"),
        ("queues:\n  ok: {}\n  a@b: {}", 4, "may not hold '@'"),
        ("queues: [a]", 2, "found a list"),
        ("queues:\n\ta: {}", 3, "not tabs"),
        ("global:\u{a0}true\nqueues: {}", 2, "no-break space"),
        ("queues:\n\u{a0}\u{a0}a: {}", 3, "no-break space"),
        ("\nglobal: \u{1}", 3, "control character"),
        ("auto-create: yes", 2, "expected true or false, found \"yes\""),
        ("max-message-size: 100", 2, "with a unit"),
        ("max-message-size: 2GiB", 2, "above the limit of 1GiB"),
        ("data-dir: !env DIR", 2, "tags"),
        ("data-dir: ${A:-b}", 2, "expected ${NAME}"),
        ("grpc: { listen: ${ADDRESS} }", 2, "needs quotes"),
        ("grpc:\n  listen: 4001", 3, "such as 127.0.0.1:"),
        ("amqp:\n  listen: 0.0.0.0:5672", 3, "auth.allow-anonymous"),
        ("amqp: { listen: 127.0.0.1:7 }\ngrpc: { listen: 127.0.0.1:7 }", 3, "also that of `amqp.listen`"),
        (
            "auth: { allow-anonymous: true }\namqp: { listen: 127.0.0.1:7 }\ngrpc: { listen: 0.0.0.0:7 }",
            4,
            "port 7",
        ),
        ("routing:\n  static-routes:\n    hq: {}", 4, "is this router"),
        ("routing:\n  connectors:\n    hq: { url: 'http://127.0.0.1:7' }", 4, "is this router"),
        (
            "routing:\n  listen: 127.0.0.1:7\n  connectors:\n    a: { url: 'http://localhost:7' }",
            5,
            "own `routing.listen`",
        ),
        ("routing:\n  connectors:\n    a: { cost: 1 }", 4, "the key `url` is missing"),
        ("jndi:\n  aliases:\n    a: b\n    b: a", 4, "`jndi.aliases.a`"),
        ("jndi:\n  remote-queues:\n    - a@b\n    - a@", 5, "`jndi.remote-queues.1`"),
    ] {
        let error = Config::from_text(&format!("router: hq\n{keys}"), Path::new(".")).expect_err(keys);
        assert!(error.line == Some(line) && error.message.contains(phrase), "{keys}\n{error}");
    }
}

#[test]
fn check_says_that_a_file_is_valid_and_creates_nothing() {
    let directory = TempDir::new().unwrap();
    fs::write(directory.path().join("hq.yaml"), FULL).unwrap();
    let result = run(apus(&["check", "--config", "hq.yaml"]).current_dir(&directory)).succeeds();
    assert_eq!(result, "hq.yaml: valid, for router hq\n");
    assert_eq!(fs::read_dir(&directory).unwrap().count(), 1);
}

#[test]
fn a_file_that_is_no_configuration_is_refused() {
    run(&mut apus(&["check", "--config", "absent.yaml"])).fails(1, &["absent.yaml: cannot read it"]);
    check(&[("a.yaml", "# nothing yet")], &[]).fails(1, &["a.yaml:1: the key `router` is missing"]);
    check(&[("a.yaml", "router hq")], &[]).fails(1, &["a.yaml:1: expected keys"]);
    check(&[("a.yaml", &"#".repeat(17 << 20))], &[]).fails(1, &["larger than 16 MiB"]);
    check(&[("a.yaml", "\"a\\e\\nb\": 1")], &[]).fails(1, &["`a\\u{1b}\\nb`"]);
}

#[test]
fn includes_are_merged_and_their_paths_start_at_their_own_file() {
    let files = [
        ("a.yaml", "router: hq\ninclude: [site/b.yaml]\nqueues: { first: {} }"),
        ("site/b.yaml", "include: [c.yaml]\ndata-dir: journal\nqueues:"),
        ("site/c.yaml", "queues: { second: {} }"),
    ];
    let printed = check(&files, &[]).succeeds();
    assert!(["first", "second", "/site/journal"].iter().all(|part| printed.contains(part)), "{printed}");
}

#[test]
fn trouble_with_an_include_names_the_files_concerned() {
    let main = ("a.yaml", "router: hq\ninclude: [b.yaml]\nqueues:\n  orders: {}");
    check(&[main, ("b.yaml", "\n\nrouter: shop")], &[]).fails(1, &["b.yaml:3: `router`", "a.yaml:1"]);
    check(&[main, ("b.yaml", "queues:\n  orders: {}")], &[])
        .fails(1, &["b.yaml:2: `queues.orders`", "a.yaml:4"]);
    check(&[main, ("b.yaml", "queues:\n  x:\n    globl: true")], &[]).fails(1, &["b.yaml:3:", "`global`"]);
    check(&[main, ("b.yaml", "include: [./a.yaml]")], &[]).fails(1, &["b.yaml:1:", "cycle"]);
    check(&[main], &[]).fails(1, &["a.yaml:2:", "b.yaml: cannot read it"]);
}

#[test]
fn variables_fill_in_values_of_any_type() {
    let text = "router: ${NAME}\nauto-create: ${AUTO}\ndata-dir: /${NAME}/$${x}\nqueues:\n  q:\n    max-messages: ${MOST}";
    let printed = check(&[("a.yaml", text)], &[("NAME", "007"), ("AUTO", "true"), ("MOST", "12")]).succeeds();
    for part in ["router: '007'", "auto-create: true", "max-messages: 12", "data-dir: /007/$${x}"] {
        assert!(printed.contains(part), "{part} is not in {printed}");
    }
    check(&[("a.yaml", text)], &[("NAME", "a"), ("AUTO", "true")])
        .fails(1, &["a.yaml:6:", "`MOST` is not set"]);
}

#[test]
fn aliases_have_two_forms_and_factory_options_any_scalar() {
    let printed = effective(
        "router: hq\ntrace: { jndi: 'mail*' }\njndi:\n  aliases: { 007: 008, mail: { to: out@far, shared: true } }\n  \
         connection-factories: { F: { options: { jms.prefetchPolicy.all: 10, jms.forceSyncSend: true } } }",
    );
    for part in
        ["'008'", "shared: true", "jms.prefetchPolicy.all: '10'", "jms.forceSyncSend: 'true'", "jndi: mail*"]
    {
        assert!(printed.contains(part), "{part} is not in {printed}");
    }
    assert_eq!(effective(&printed), printed);
}

#[test]
fn mistakes_in_names_replications_and_traces_are_located() {
    for (keys, phrase) in [
        ("jndi: { aliases: { a: { to: b, shard: true } } }", "nearest valid key is `shared`"),
        (
            "jndi: { aliases: { a: { to: b, shared: maybe } } }",
            "`jndi.aliases.a.shared`: expected true or false",
        ),
        ("jndi: { aliases: { a: { shared: true } } }", "the key `to` is missing"),
        (
            "jndi: { aliases: { a: [b] } }",
            "`jndi.aliases.a`: expected an address, or a map with `to` and `shared`, found a list",
        ),
        ("jndi: { aliases: { a: } }", "found nothing"),
        ("jndi: { connection-factories: { F: { options: { jms.a: [1] } } } }", "expected a single value"),
        (
            "jndi: { replications: { corp: { enabled: true } } }",
            "`jndi.replications.corp`: give either `url`",
        ),
        ("trace: { queues: '*' }", "nearest valid key is `queue`"),
        ("trace: { jndi: true }", "expected a name filter"),
        ("trace: { jndi: * }", "needs quotes"),
    ] {
        let files = [("hq.yaml", "router: hq\ninclude: [more.yaml]"), ("more.yaml", &format!("\n\n{keys}"))];
        check(&files, &[]).fails(1, &["more.yaml:3: ", phrase]);
    }
}

#[test]
fn a_password_is_neither_printed_nor_quoted_in_an_error() {
    let with = |replication: &str| {
        let file = format!("router: hq\njndi:\n  replications:\n    {replication}");
        check(&[("hq.yaml", &file)], &[("SECRET", "s3cret")])
    };
    let corp =
        |password: &str| format!("corp: {{ url: 'ldap://127.0.0.1/dc=org', bind-dn: cn=a, {password} }}");
    for password in ["password: s3cret", "password: '${SECRET}'"] {
        let printed = with(&corp(password)).succeeds();
        assert!(printed.contains("password: (hidden)") && !printed.contains("s3cret"), "{printed}");
    }
    with(&corp("password: '${UNSET}'")).fails(1, &["`UNSET` is not set"]);

    let slips = [
        "password:s3cret",
        "password s3cret",
        "password: a,s3cret",
        "password: [s3cret]",
        "password: {s3cret}",
        "password: {s3cret: '${'}",
        "password: 'a${s3cret}'",
        "password: *s3cret",
        "password: !s3cret",
        "password: !!int s3cret",
        "password: 's3cret",
        "pasword: s3cret",
    ];
    let misplaced =
        ["password: s3cret", "corp: password=s3cret", "corp: { url: 'ldap://a:s3cret@127.0.0.1' }"];
    for replication in slips.map(corp).into_iter().chain(misplaced.map(String::from)) {
        let ended = with(&replication);
        assert!(!ended.stderr.contains("s3cret"), "{replication}: {ended:?}");
        ended.fails(1, &["hq.yaml:4: "]);
    }
}

#[test]
fn a_password_beside_a_user_s_name_or_in_a_connector_s_url_is_not_quoted() {
    for slip in [
        "auth: { users: 'till:s3cret' }",
        "auth: { users: { till:s3cret } }",
        "routing: { connectors: { shop: 'http://hq:s3cret@127.0.0.1:7' } }",
    ] {
        let ended = check(&[("hq.yaml", &format!("router: hq\n{slip}"))], &[]);
        assert!(!ended.stderr.contains("s3cret"), "{slip}: {ended:?}");
        ended.fails(1, &["hq.yaml:2: "]);
    }
}
