//! Files as people save them, files that are wrong, and text that must stay text.

use serde_json::json;

use super::{Imported, directory_with, import_in};

#[test]
fn the_way_in_which_a_file_was_saved_does_not_matter() {
    let plain = Imported::ems(&[
        ("tibemsd.conf", "server=A\n"),
        ("queues.conf", "q global,maxbytes=10MB\nr\n"),
        ("bridges.conf", "[queue:q]\nqueue=r selector=\"a > 1\"\n"),
    ]);
    let untidy = Imported::ems(&[
        (
            "TIBEMSD.CONF",
            "\u{feff}# A\r\n  SERVER\t= \"A\"  # ours\r\npassword =\r\nqueues = C:\\ems\\mine.conf",
        ),
        ("mine.conf", "\r\r  \"q\"\tGLOBAL , MaxBytes = 10 mb,  # big\rr   "),
        ("Bridges.conf", "[ Queue : q ] \r\n\n\t# why\n\tQUEUE = r  \n selector = \"a > 1\" "),
    ]);
    assert_eq!(plain.yaml["queues"]["q"], json!({"global": true, "max-bytes": "10MiB", "max-deliveries": 0}));
    assert_eq!(untidy.yaml, plain.yaml);
    assert_eq!(untidy.notes.len(), plain.notes.len(), "{:#?}", untidy.notes);
}

#[test]
fn a_limit_that_cannot_be_read_is_not_guessed() {
    let imported =
        Imported::ems(&[("queues.conf", "a maxmsgs=1,000\nb maxbytes=99999999999GB\nc maxmsgs=-1")]);
    let unlimited = json!({"max-deliveries": 0});
    assert_eq!(imported.yaml["queues"], json!({"a": unlimited, "b": unlimited, "c": unlimited}));
    imported.has_notes(&[
        ("conf:1", "no valid number"),
        ("conf:2", "no valid number"),
        ("conf:3", "no valid number"),
    ]);
}

#[test]
fn text_stays_text() {
    let selector = "a = '${HOME} $${x} # \\ \"\nauth: {}\u{2028}b:\u{a0}'";
    let written = selector.replace('\n', "&#10;").replace('"', "&quot;");
    let xml = format!(
        r#"<swiftlet name="sys$queuemanager"><queues><queue name="null"/><queue name="007"/><queue name="a: #b"/>
           <queue name="${{site}}"/>
           <queue name="&lt;&lt;"/>
           <queue name="x&#10;auto-create: true"/></queues><composite-queues><composite-queue name="c"><queue-bindings>
           <queue-binding name="007" message-selector="{written}"/></queue-bindings></composite-queue></composite-queues></swiftlet>"#
    );
    let imported = Imported::swiftmq("hq", &xml);
    let config = apus::Config::from_text(&imported.text, imported.directory.path()).unwrap();
    let effective: serde_json::Value = serde_yaml::from_str(&config.to_yaml()).unwrap();
    assert_eq!(effective["queues"].as_object().unwrap().keys().collect::<Vec<_>>(), ["007", "a: #b", "null"]);
    assert_eq!(effective["bridges"]["local"][0]["targets"][0]["selector"], selector.replace("${", "$${"));
    assert_eq!(effective["auto-create"], false);
    imported.has_notes(&[("xml:2", "variable"), ("xml:3", "YAML"), ("xml:4", "may not hold")]);
}

#[test]
fn no_secret_is_printed() {
    let ems = Imported::ems(&[
        (
            "tibemsd.conf",
            "server=A\npassword=s3cret\nldap_credential = a s3cret=\ns3cret\nauthorization=enabled\nrouting=on",
        ),
        ("routes.conf", "[B]\nurl=tcp://me:s3cret@b:7222\nssl_password=a s3cret=b\ns3cret"),
        ("factories.conf", "[F]\nssl_password = \"s3cret"),
        ("users.conf", "ann:s3cret:Ann\ns3cret"),
        (
            "setup.sh",
            "tibemsadmin -password s3cret <<EOF\nconnect a admin s3cret\ncreate user bob password=a s3cret\nset password bob s3cret\nset server password=s3cret\ncreate factory G generic ssl_password=a s3cret\ns3cret\nEOF",
        ),
    ]);
    let swiftmq = Imported::swiftmq(
        "hq",
        r#"<swiftlet name="sys$routing"><connectors><connector name="a" hostname="me:s3cret@b" port="1" password="s3cret"/>
             <connector name="b" hostname="b" port="1" password="s3cret"/></connectors></swiftlet>
           <swiftlet name="sys$jndi"><jndi-replications><jndi-replication name="r"><environment-properties>
             <environment-property name="java.naming.provider.url" value="ldap://me:s3cret@b/o=x"/>
             <environment-property name="java.naming.security.credentials" value="s3cret"/>
           </environment-properties></jndi-replication></jndi-replications></swiftlet><other password="s3cret"/>"#,
    );
    for imported in [&ems, &swiftmq] {
        assert!(!imported.text.contains("s3cret"), "{}", imported.text);
    }
    ems.has_notes(&[("tibemsd.conf:2", "secret"), ("routes.conf:2", "URL"), ("users.conf:2", "left out")]);
    swiftmq.has_notes(&[("xml:2", "the password of connector `b`"), ("xml:3", "holds credentials")]);

    let broken = directory_with(&[("r.xml", "<router name='a'><user password='a&s3cret;'/></router>")]);
    let ended = import_in(&broken, &["swiftmq", "r.xml"]);
    assert!(!ended.stderr.contains("s3cret"));
    ended.fails(1, &["r.xml:1", "&amp;"]);
}

#[test]
fn a_wrong_input_is_refused_with_its_cause() {
    for (content, cause) in [
        (b"".to_vec(), "holds no XML"),
        (b"<beans/>".to_vec(), "no routerconfig.xml"),
        (b"<router name='a'>\n<swiftlet name='b'>".to_vec(), "r.xml:2: swiftlet `b` is never closed"),
        (b"<router name='a'>\n\n</swiftlet>".to_vec(), "r.xml:3: this is not well-formed"),
        (b"<router><queue _op='add'/></router>".to_vec(), "overlay"),
        (b"<router name='a b'/>".to_vec(), "--name"),
        (b"<router name='a'>\n<!-- \xa9 -->".to_vec(), "r.xml:2: this is not UTF-8"),
        (b"<a>".repeat(100), "nested deeper"),
        (vec![b' '; (8 << 20) + 1], "limit of 8 MiB"),
    ] {
        import_in(&directory_with(&[("r.xml", content)]), &["swiftmq", "r.xml"]).fails(1, &[cause]);
    }
    for (files, path, cause) in [
        (&[("notes.txt", "hello")][..], ".", "no tibemsd.conf"),
        (&[("tibemsd.json", "{}")], "tibemsd.json", "JSON"),
        (&[("tibemsd-1.conf", "server=A"), ("tibemsd-2.conf", "server=B")], ".", "name one"),
        (&[], "absent", "cannot read"),
    ] {
        import_in(&directory_with(files), &["ems", path]).fails(1, &[cause]);
    }
}
