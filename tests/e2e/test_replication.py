"""What a router writes into a real OpenLDAP server or a file, and what Java makes of it."""

import pytest

from harness.java import LINES
from harness.replication import file_client, ldap_client, reload, replicating, status, wait_for
from harness.router import binary
from harness.slapd import ADMIN, BASE, CONTEXT, PASSWORD, Slapd
from harness.waiting import wait_until

ODD_NAMES = ["a,b", "a+b=c", "#1", "x#y", "two  spaces", "café 東京", "jms/orders", "back\\slash", 'q"<;(', "a:b!"]


@pytest.fixture
def slapd(network):
    return Slapd(network).start()


@pytest.mark.parametrize("line", LINES)
def test_java_sends_to_a_remote_queue_with_only_the_jdk_and_qpid(network, slapd, line):
    depot = network.router("depot", queues={"mailout": {}}).start()
    jndi = {
        "aliases": {"mailqueue": "mailout@depot"},
        "connection-factories": {"Billing": {"client-id": "billing & más"}},
    }
    routing = {"connectors": {"depot": {"url": depot.routing_url}}}
    hq = replicating(network, slapd.replication(), jndi=jndi, routing=routing, topics={"news": {}})
    hq.wait_for_route(depot)
    java = ldap_client(network, slapd, line)

    assert java.ask("send\tcn=Billing\tcn=mailqueue\thello") == ["sent", "billing & más"]
    assert depot.receive("mailout", 1) == ["hello"]
    assert java.ask("lookup\tcn=orders@hq") == ["queue", "orders@hq"]
    assert java.ask("lookup\tcn=news") == ["topic", "news"]
    assert java.ask("lookup\tcn=nothing") == ["NameNotFoundException"]


def test_entries_are_plain_references_in_a_context_given_as_a_dn(network, slapd):
    context = f"ou=jms,{BASE}"
    replication = slapd.replication(url=slapd.url, bind_dn=ADMIN, destination_context=context, name_prefix="cn=hq-")
    hq = replicating(network, replication, trace={"jndi": "orders"})

    entries = slapd.entries(context)
    orders = entries["hq-orders"]
    assert sorted(orders.pop("objectClass")) == ["javaContainer", "javaNamingReference", "javaObject", "top"]
    assert orders.pop("description")[0].startswith("apus:hq:")
    del orders["dn"], orders["entryCSN"]
    assert orders == {
        "cn": ["hq-orders"],
        "javaClassName": ["org.apache.qpid.jms.JmsQueue"],
        "javaFactory": ["org.apache.qpid.jms.jndi.JNDIReferenceFactory"],
        "javaReferenceAddress": ["#0#address#orders@hq"],
    }
    assert {"hq-ConnectionFactory", "hq-ConnectionFactory@hq", "hq-orders@hq"} <= entries.keys()
    assert status(hq) == {
        "name": "corp",
        "target": slapd.url,
        "state": "up",
        "entries": len(entries),
        "last_error": None,
        "clashes": [],
    }
    step = f"trace jndi orders: replication corp: added `cn=hq-orders,{context}`"
    hq.process.wait_until(lambda: any(step in line for line in hq.process.log), step)


def test_another_naming_attribute_can_be_the_prefix(network, slapd):
    replicating(network, slapd.replication(name_prefix="ou="))

    assert slapd.entries()["orders"]["dn"] == [f"ou=orders,{CONTEXT}"]


def test_odd_names_come_back_unchanged_and_are_not_rewritten(network, slapd):
    hq = replicating(network, slapd.replication(), queues=ODD_NAMES, topics={"#news": {}})
    java = ldap_client(network, slapd)

    assert status(hq)["clashes"] == []
    assert set(ODD_NAMES) <= set(java.ask("list"))
    for name in ODD_NAMES:
        assert java.ask(f"lookup-cn\t{name}") == ["queue", f"{name}@hq"]
    assert java.ask("lookup-cn\t#news") == ["topic", "#news"]
    assert java.ask("lookup\tcn=jms\\/orders") == ["queue", "jms/orders@hq"]
    assert java.ask("lookup\tcn=a\\,b") == ["queue", "a,b@hq"]

    before = slapd.entries()
    wait_for(hq.stop().start(), "up")
    assert slapd.entries() == before


def test_without_java_factory_the_applications_own_factory_resolves_entries(network, slapd):
    hq = replicating(network, slapd.replication())
    hq.config["jndi"]["replications"]["corp"]["omit-java-factory"] = True
    reload(hq)
    wait_until(lambda: not any("javaFactory" in entry for entry in slapd.entries().values()), "javaFactory is gone")
    java = ldap_client(network, slapd, object_factory="apus.jndi.QpidObjectFactory")

    assert java.ask("send\tcn=ConnectionFactory\tcn=orders\thello")[0] == "sent"
    assert hq.receive("orders", 1) == ["hello"]


def test_names_that_the_directory_cannot_tell_apart_are_reported(network, slapd):
    # Only the directory knows that it takes the ligature for two letters.
    aliases = {"mail": "orders", "file": "orders"}
    hq = replicating(network, slapd.replication(), jndi={"aliases": aliases})
    aliases.update({"Mail": "dlq", "\ufb01le": "dlq"})
    reload(hq)

    case, ligature = wait_until(lambda: status(hq)["clashes"], "the clashes show")
    assert case.startswith("Mail: the directory cannot tell it from `mail`")
    assert ligature.startswith("\ufb01le: the directory cannot tell it from `file`")
    assert [slapd.addresses().get(name) for name in aliases] == ["orders@hq", "orders@hq", None, None]

    del aliases["mail"]
    reload(hq)
    wait_until(lambda: slapd.addresses().get("Mail") == "dlq@hq", "the other name takes the entry")


def test_routers_share_a_context_and_leave_the_entries_of_others_alone(network, slapd):
    hq = replicating(network, slapd.replication(), jndi={"aliases": {"mail": "orders"}})
    slapd.add(f"cn=printer,{CONTEXT}", "objectClass: device", "cn: printer")
    before = slapd.entries()
    aliases = {"mail": "till", "printer": "till"}
    shop = replicating(network, slapd.replication(keepalive_interval="200ms"), "shop", ["till"], {"aliases": aliases})

    clashes = status(shop)["clashes"]
    assert "mail: the entry belongs to router `hq`" in clashes
    assert "printer: an entry of that name exists that no router made" in clashes
    after = slapd.entries()
    assert {name: after[name] for name in before} == before
    assert {"till", "ConnectionFactory@shop"} <= after.keys()
    assert status(shop)["entries"] == len(after) - len(before)

    hq.config["jndi"]["aliases"] = {}
    reload(hq)
    wait_until(lambda: slapd.addresses().get("mail") == "till@shop", "shop takes the free name")


def test_an_entry_that_someone_has_taken_over_is_neither_changed_nor_removed(network, slapd):
    aliases = {"changed": "orders", "removed": "orders"}
    hq = replicating(network, slapd.replication(), jndi={"aliases": aliases})
    for name in aliases:
        change = f"dn: cn={name},{CONTEXT}\nchangetype: modify\nreplace: description\ndescription: mine\n"
        slapd.tool("ldapmodify", ldif=change)
    before = slapd.entries()

    hq.config["jndi"]["aliases"] = {"changed": "dlq"}
    reload(hq)

    wait_until(lambda: status(hq)["clashes"], "the clash shows")
    assert slapd.entries() == before


def test_a_reload_enables_changes_and_disables_one_of_two_directories(network, slapd):
    second = Slapd(network).start()
    replications = {"corp": slapd.replication(), "lab": second.replication()}
    del replications["lab"]["enabled"]
    aliases = {"moved": "orders", "gone": "orders"}
    hq = replicating(network, None, jndi={"replications": replications, "aliases": aliases})
    assert (status(hq, "lab")["state"], second.entries()) == ("disabled", {})

    replications["lab"]["enabled"] = True
    reload(hq)
    wait_for(hq, "up", "lab")
    assert second.addresses() == slapd.addresses()

    untouched = slapd.entries()["orders"]
    hq.config["jndi"]["aliases"] = {"moved": "dlq"}
    hq.config["queues"]["new"] = {}
    reload(hq)
    for directory in [slapd, second]:
        wait_until(
            lambda d=directory: (
                [d.addresses().get(name) for name in ["moved", "gone", "new"]] == ["dlq@hq", None, "new@hq"]
            ),
            "the changes arrive",
        )
    assert slapd.entries()["orders"] == untouched
    assert sum("replication corp is up" in line for line in hq.process.log) == 1

    replications["lab"]["enabled"] = False
    hq.config["jndi"]["aliases"] = {}
    reload(hq)
    wait_until(lambda: "moved" not in slapd.entries(), "the alias goes")
    assert status(hq, "lab")["state"] == "disabled"
    assert "moved" in second.entries()


def test_entries_stay_when_the_router_stops_and_stale_ones_go_when_it_is_back(network, slapd):
    hq = replicating(network, slapd.replication(), jndi={"aliases": {"mail": "orders"}})
    before = slapd.entries()

    hq.stop()
    assert slapd.entries() == before

    hq.config["jndi"]["aliases"] = {}
    wait_for(hq.start(), "up")
    del before["mail"]
    assert slapd.entries() == before


def test_qpids_own_context_reads_the_properties_file(network):
    hq = replicating(network, {"enabled": True, "file": "out/jndi.properties"}, queues=["orders", *ODD_NAMES])
    file = hq.data_dir.parent / "out/jndi.properties"
    hq.config["jndi"]["aliases"] = {"mail": "orders"}
    with file.open() as old:
        reload(hq)
        wait_until(lambda: "queue.mail=orders@hq\n" in file.read_text(), "the alias arrives")
        assert "queue.mail=" not in old.read()
    java = file_client(network, file)

    assert java.ask("send\tConnectionFactory\tmail\thello")[0] == "sent"
    assert hq.receive("orders", 1) == ["hello"]
    for name in ODD_NAMES:
        assert java.ask(f"lookup\t{name}") == ["queue", f"{name}@hq"]
    assert list(file.parent.iterdir()) == [file]
    assert status(hq)["entries"] == len(file.read_text().splitlines()) - 2


def test_the_password_shows_nowhere(network, slapd):
    hq = replicating(network, slapd.replication(), trace={"jndi": "*"})
    check = network.spawn("check", [binary(), "check", "--config", hq.data_dir.parent / "apus.yaml", "--print"])

    assert check.wait() == 0
    assert any("bind-dn" in line for line in check.output)
    assert PASSWORD not in str([check.output, check.log, status(hq), hq.stop().process.log, slapd.entries()])
