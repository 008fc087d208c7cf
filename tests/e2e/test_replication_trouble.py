"""Replication into OpenLDAP servers that are away, frozen, refusing, encrypted or limited."""

import signal
import socket

import pytest

from harness.replication import reload, replicating, status, wait_for
from harness.slapd import BASE, Slapd
from harness.waiting import PATIENCE, wait_until


def test_the_content_returns_after_a_wipe(network):
    slapd = Slapd(network).start()
    hq = replicating(network, slapd.replication(), jndi={"aliases": {"mail": "orders"}})
    before = slapd.addresses()

    slapd.stop()
    assert wait_for(hq, "down")["last_error"]
    slapd.wipe().start()

    assert wait_for(hq, "up")["entries"] == len(before)
    assert slapd.addresses() == before


def test_a_context_that_is_deleted_returns_at_the_next_keepalive(network):
    slapd = Slapd(network).start()
    hq = replicating(network, slapd.replication(keepalive_interval="200ms"))
    before = slapd.addresses()

    # The router would refill the tree before all of it is deleted.
    hq.process.send_signal(signal.SIGSTOP)
    slapd.tool("ldapdelete", "-r", f"cn=comp,{BASE}")
    hq.process.send_signal(signal.SIGCONT)

    wait_until(lambda: slapd.addresses() == before, "the content returns")


def test_what_changed_during_an_outage_is_made_good(network):
    slapd = Slapd(network).start()
    hq = replicating(network, slapd.replication(), jndi={"aliases": {"gone": "orders", "moved": "orders"}})
    slapd.stop()
    wait_for(hq, "down")
    hq.config["jndi"]["aliases"] = {"moved": "dlq", "new": "orders"}
    reload(hq)

    slapd.start()

    wait_for(hq, "up")
    expected = {"gone": None, "moved": "dlq@hq", "new": "orders@hq"}
    wait_until(lambda: {name: slapd.addresses().get(name) for name in expected} == expected, "the changes arrive")


def test_the_keepalive_takes_not_found_for_up_and_silence_for_down(network):
    slapd = Slapd(network).start(log="stats")
    hq = replicating(network, slapd.replication(keepalive_interval="100ms", keepalive_lookup_name="ping", timeout="2s"))
    wait_until(lambda: sum('SRCH base="cn=ping,' in line for line in slapd.process.log) >= 3, "three keepalives")
    assert (status(hq)["state"], status(hq)["last_error"]) == ("up", None)

    slapd.process.send_signal(signal.SIGSTOP)
    assert "no answer within 2s" in wait_for(hq, "down")["last_error"]

    slapd.process.send_signal(signal.SIGCONT)
    wait_for(hq, "up")


def test_a_frozen_directory_delays_neither_messages_nor_other_directories_nor_a_stop(network):
    frozen, other = Slapd(network).start(), Slapd(network).start()
    # Longer than any test waits, so nothing below can be the result of a time-out.
    replications = {"corp": frozen.replication(timeout="10m"), "lab": other.replication()}
    hq = replicating(network, None, jndi={"replications": replications}, auto_create=True)
    frozen.process.send_signal(signal.SIGSTOP)

    for queue in ["first", "second"]:
        hq.send(f"queue:{queue}", ["hello"])
        assert hq.receive(queue, 1) == ["hello"]
        hq.command("lookup", queue)
    wait_until(lambda: "second" in other.entries(), "the other directory follows")
    hq.stop().start().send("first", ["again"])
    assert status(hq)["state"] == "connecting"

    frozen.process.send_signal(signal.SIGCONT)
    wait_for(hq, "up")
    assert "orders" in frozen.entries()


def test_ten_thousand_names_are_pushed_and_pruned_past_the_size_limit(network):
    slapd = Slapd(network, settings="sizelimit size.soft=500 size.hard=500 size.prtotal=unlimited").start(log="stats")
    aliases = {f"name{number}": "orders" for number in range(10_000)}
    hq = replicating(network, slapd.replication(), jndi={"aliases": aliases})
    before = slapd.entries()
    assert aliases.keys() <= before.keys()
    assert status(hq)["entries"] == len(before)

    assert_pruned_at_restart(hq, slapd, aliases, before)
    searches = [line for line in slapd.stop().process.log if 'filter="(description=' in line]
    assert len(searches) > 10_000 / 500
    assert all("apus:hq:*" in line for line in searches), "paging alone must do where the directory allows it"


def test_stale_entries_are_found_even_if_the_size_limit_covers_all_pages(network):
    slapd = Slapd(network, settings="sizelimit 20").start()
    aliases = {f"name{number}": "orders" for number in range(400)}
    hq = replicating(network, slapd.replication(), jndi={"aliases": aliases})

    assert_pruned_at_restart(hq, slapd, aliases, slapd.entries())


def assert_pruned_at_restart(router, slapd, aliases, entries):
    router.stop()
    for name in list(aliases)[::20]:
        del aliases[name], entries[name]
    assert wait_for(router.start(), "up")["entries"] == len(entries)
    assert slapd.entries() == entries


def test_a_wrong_password_is_named_and_a_reload_corrects_it(network):
    slapd = Slapd(network).start()
    hq = replicating(network, slapd.replication(password="wrong-horse"), state="down")
    assert "invalid credentials; check `bind-dn` and `password`" in status(hq)["last_error"]
    wait_until(lambda: any("invalid credentials" in line for line in hq.process.log), "the log names the cause")
    assert "wrong-horse" not in str([status(hq), hq.process.log])

    hq.config["jndi"]["replications"]["corp"] = slapd.replication()
    reload(hq)
    wait_for(hq, "up")


def test_a_referral_is_named_and_not_followed(network):
    slapd, other = Slapd(network).start(), Slapd(network).start()
    slapd.add(BASE, "objectClass: organization", "objectClass: dcObject", "o: example")
    slapd.add(f"cn=comp,{BASE}", "objectClass: referral", "objectClass: extensibleObject", f"ref: {other.url}/{BASE}")

    hq = replicating(network, slapd.replication(), state="down")

    assert f"referral to {other.url}" in status(hq)["last_error"]
    assert other.entries(BASE) == {}


@pytest.mark.parametrize("context", ["java:/comp/env/jms", "ou=jms"])
def test_a_missing_java_schema_is_named(network, context):
    slapd = Slapd(network, schemas=["core"]).start()
    hq = replicating(network, slapd.replication(destination_context=context), state="down")
    assert "lacks the Java schema" in status(hq)["last_error"]

    slapd.schemas = ["core", "java"]
    slapd.stop().start()
    wait_for(hq, "up")


def test_missing_rights_a_foreign_tree_and_missing_tls_are_named(network):
    slapd = Slapd(network, access="read").start()
    causes = {
        "corp": (slapd.replication(), "insufficient access"),
        "tree": (slapd.replication(url=f"{slapd.url}/dc=elsewhere"), "check that it holds `destination-context`"),
        "tls": (slapd.replication(start_tls=True), "refuses StartTLS"),
    }
    replications = {name: replication for name, (replication, _) in causes.items()}
    hq = replicating(network, None, jndi={"replications": replications}, state="down")

    for name, (_, cause) in causes.items():
        assert cause in wait_for(hq, "down", name)["last_error"]


@pytest.mark.parametrize("scheme", ["ldaps", "ldap"], ids=["ldaps", "start-tls"])
def test_tls_is_used_and_the_certificate_is_checked(network, scheme):
    slapd = Slapd(network, settings="security update_tls=1")
    trusted, (stranger, _) = slapd.serve_tls(), slapd.certify("stranger")
    tls = slapd.start().replication(url=f"{slapd.url_for(scheme)}/{BASE}", start_tls=scheme == "ldap")
    replications = {
        "corp": {**tls, "ca": str(trusted)},
        "stranger": {**tls, "ca": str(stranger)},
        "system": tls,
        "plain": slapd.replication(destination_context="plain"),
    }
    hq = replicating(network, None, jndi={"replications": replications})

    assert slapd.addresses()["orders"] == "orders@hq"
    assert "TLS failed: invalid peer certificate" in wait_for(hq, "down", "stranger")["last_error"]
    assert "TLS failed: invalid peer certificate" in wait_for(hq, "down", "system")["last_error"]
    assert "use ldaps:// or `start-tls`" in wait_for(hq, "down", "plain")["last_error"]


def test_a_server_that_speaks_no_ldap_does_not_stop_the_router(network):
    with socket.create_server(("127.0.0.1", 0)) as server:
        server.settimeout(PATIENCE)
        url = f"ldap://127.0.0.1:{server.getsockname()[1]}/{BASE}"
        hq = replicating(network, {"enabled": True, "url": url, "timeout": "10m"}, state="connecting")
        with server.accept()[0] as connection:
            connection.recv(1024)
            connection.sendall(b"HTTP/1.1 400 Bad Request\r\n" * 10)
            assert "connection to the directory broke" in wait_for(hq, "down")["last_error"]

    hq.send("orders", ["hello"])
