use std::fs;
use std::io::Read;

use rustix::process::Signal;
use serde_json::{Value, json};

use crate::harness::{DEADLINE, Router, eventually};

fn named(list: &Value, name: &str) -> Vec<Value> {
    list.as_array().unwrap().iter().filter(|row| row["name"] == name).cloned().collect()
}

#[test]
fn a_name_is_flagged_only_if_routers_disagree_on_it() {
    let keys = "queues: { orders: {} }\ntopics: { news: {} }\namqp: { listen: 127.0.0.1:0 }\n\
                jndi: { aliases: { mail: mailout@far } }";
    let (hq, shop) = Router::linked(keys, keys);

    let local = shop.json(&["jndi", "list"]);
    assert_eq!(
        named(&local, "mail"),
        [json!({
            "name": "mail", "type": "queue", "address": "mailout@far", "router": "shop", "source": "alias",
            "conflict": false, "claimants": []
        })]
    );
    assert_eq!(named(&local, "orders").len(), 1);

    let network = shop.json(&["jndi", "list", "--network"]);
    let flags = |name| -> Vec<_> {
        named(&network, name)
            .iter()
            .map(|row| json!([row["router"], row["conflict"], row["claimants"]]))
            .collect()
    };
    assert_eq!(flags("orders"), [json!(["hq", true, ["hq", "shop"]]), json!(["shop", true, ["hq", "shop"]])]);
    for name in
        ["mail", "news", "dlq", "ConnectionFactory", "QueueConnectionFactory", "TopicConnectionFactory"]
    {
        assert_eq!(flags(name), [json!(["hq", false, []]), json!(["shop", false, []])], "{name}");
    }
    let table = shop.run(&["jndi", "list", "--network"]);
    let row = table.stdout.lines().find(|line| line.starts_with("orders")).unwrap();
    assert_eq!(
        Vec::from_iter(row.split_whitespace()).join(" "),
        "orders queue orders@hq hq own yes hq, shop"
    );
    assert_eq!(table.stderr, "");

    hq.process.signal(Signal::KILL);
    eventually("the outage", || shop.json(&["show", "routes"])[0]["reachable"] == false);
    let partial = shop.run(&["jndi", "list", "--network", "--json"]);
    assert!(partial.stderr.ends_with("did not answer: hq\n"), "{partial:?}");
    assert_eq!(serde_json::from_str::<Value>(&partial.succeeds()).unwrap(), local);
}

#[test]
fn a_list_may_be_larger_than_a_grpc_message() {
    let name = |number| format!("an-alias-with-a-name-of-some-length-{number:06}");
    let aliases: String = (0..100_000).map(|number| format!("    {}: orders@far\n", name(number))).collect();
    let (_hq, shop) =
        Router::linked(&format!("jndi:\n  aliases:\n{aliases}"), "jndi: { lookup-timeout: 60s }");

    let table = shop.run(&["jndi", "list", "--network"]);
    assert_eq!(table.stderr, "");
    let listed =
        table.stdout.lines().filter_map(|line| line.split(' ').next()).filter(|it| it.starts_with("an-"));
    assert!(listed.eq((0..100_000).map(name)));
}

#[test]
fn replications_are_shown_and_their_paths_start_at_their_own_file() {
    let router = Router::start("hq", "");
    assert_eq!(router.json(&["show", "replications"]), json!([]));

    let site = router.config.with_file_name("site");
    fs::create_dir(&site).unwrap();
    let replications =
        "{ copy: { enabled: true, file: jndi.properties }, spare: { file: spare.properties } }";
    fs::write(site.join("copies.yaml"), format!("jndi: {{ replications: {replications} }}")).unwrap();
    router.reload("include: [site/copies.yaml]\nqueues: { orders: {} }\njndi: { lookup-timeout: 1s }");

    let row = |name, file, state, entries| {
        json!({
            "name": name, "target": site.join(file), "state": state, "entries": entries,
            "last_error": null, "clashes": []
        })
    };
    let expected =
        json!([row("copy", "jndi.properties", "up", 4), row("spare", "spare.properties", "disabled", 0)]);
    eventually("the file", || router.json(&["show", "replications"]) == expected);
    assert!(fs::read_to_string(site.join("jndi.properties")).unwrap().contains("orders@hq"));
}

#[test]
fn a_reload_that_changes_only_a_password_binds_with_the_new_one() {
    let directory = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    directory.set_nonblocking(true).unwrap();
    let url = format!("ldap://{}/dc=org", directory.local_addr().unwrap());
    let keys = |password| {
        format!(
            "trace: {{ jndi: '*' }}\n\
             jndi: {{ replications: {{ corp: {{ enabled: true, url: '{url}', bind-dn: cn=a, password: {password} }} }} }}"
        )
    };
    let is_sent = |password: &str| {
        let Ok((mut socket, _)) = directory.accept() else { return false };
        socket.set_read_timeout(Some(DEADLINE)).unwrap();
        let mut request = [0; 512];
        let length = socket.read(&mut request).unwrap_or(0);
        request[..length].ends_with(password.as_bytes())
    };
    let mut router = Router::start("hq", &keys("s3cret-one"));
    eventually("the first bind", || is_sent("s3cret-one"));
    router.process.logs("replication corp is down");
    let status = router.json(&["show", "replications"]);
    assert!(status[0]["last_error"].is_string(), "{status}");

    router.reload(&keys("s3cret-two"));
    eventually("the second bind", || is_sent("s3cret-two"));
    let shown = format!("{status} {}", router.process.stderr());
    assert!(!shown.contains("s3cret"), "{shown}");
}
