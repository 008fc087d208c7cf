"""A reload is all or nothing, keeps what is live and what the API has made, and deletes no message."""

import itertools
import json
import signal
import socket
import ssl
import threading

import pytest

from harness.authority import Authority
from harness.router import binary
from harness.secured import PASSWORD, apus, logged, output, queues, show
from harness.waiting import PATIENCE, wait_until


def reload(router, *options, **login):
    """The changes, by key."""
    router.write_config()
    return {change["key"]: change for change in json.loads(output(router, "reload", "--json", *options, **login))}


def refused(router, *options):
    router.write_config()
    return router.command("reload", *options, status=1).stderr


def served_certificate(router, authority):
    with socket.create_connection(router.address("amqp"), PATIENCE) as plain:
        context = ssl.create_default_context(cafile=authority.pem)
        context.verify_flags &= ~ssl.VERIFY_X509_STRICT
        with context.wrap_socket(plain, server_hostname=router.host) as secured:
            return secured.getpeercert()["serialNumber"]


def test_reloads_under_load_disconnect_nobody_and_an_invalid_file_changes_nothing(network, tmp_path):
    authority = Authority(tmp_path / "authority")
    hq, shop, depot = network.router("hq", queues={"orders": {}}), network.router("shop"), network.router("depot")
    for router in hq, shop:
        router.config["tls"] = authority.issue(router.name, router.host)
    hq.config["routing"]["tls"] = hq.config["amqp"]["tls"] = True
    hq.routing_url = hq.routing_url.replace("http:", "https:")
    shop.dial(hq.start()).start().wait_for_route(hq)
    depot.start()

    def client(router, *arguments):
        return network.spawn(
            arguments[0], [binary(), *arguments, "--url", "http://{}:{}".format(*router.address("grpc"))]
        )

    receiver, sender = client(hq, "receive", "orders"), client(shop, "send", "orders@hq", "--batch", "0")
    numbers, done = itertools.count(), threading.Event()

    def produce():
        while not done.wait(0.001):
            sender.tell(next(numbers))

    def keep_flowing():
        goal = len(receiver.output) + 50
        receiver.wait_until(lambda: len(receiver.output) >= goal, "more messages have arrived")

    producer = threading.Thread(target=produce)
    producer.start()
    try:
        keep_flowing()
        marks = [len(router.process.log) for router in (hq, shop)]
        assert reload(hq) == reload(shop) == {}
        keep_flowing()

        assert list(reload(hq.dial(depot))) == ["routing.connectors.link0"]
        shop.wait_for_route(depot)
        keep_flowing()

        old = served_certificate(hq, authority)
        authority.issue("hq", hq.host)
        assert reload(hq)["tls.cert"]["note"] == "new connections see the new certificate"
        assert served_certificate(hq, authority) != old
        keep_flowing()

        hq.config["queues"] = {"audit": {}, "orders": {"max-mesages": 1}}
        error = refused(hq)
        lines = (hq.data_dir.parent / "apus.yaml").read_text().splitlines()
        place = f"apus.yaml:{next(number for number, line in enumerate(lines, 1) if 'max-mesages' in line)}: "
        assert place in error
        assert "nothing has changed" in error
        hq.process.send_signal(signal.SIGHUP)
        hq.process.wait_until(lambda: sum(place in line for line in hq.process.log) == 2, "it refuses that too")
        assert list(queues(hq)) == ["dlq", "orders"]
        keep_flowing()
    finally:
        done.set()
        producer.join()

    assert sender.wait() == 0
    sent = [str(number) for number in range(next(numbers))]
    receiver.wait_until(lambda: len(receiver.output) >= len(sent), "all have arrived")
    assert receiver.output == sent
    assert [line for line in receiver.log + sender.log if "reconnect" in line] == []
    for router, mark, peer in zip((hq, shop), marks, ("`shop`", "`hq`"), strict=True):
        assert any(peer in line for line in router.process.log[:mark]), "a link is logged when it comes or goes"
        assert [line for line in router.process.log[mark:] if peer in line] == []


def test_the_api_s_bridge_stays_and_a_queue_taken_out_of_the_file_keeps_its_messages(network):
    hq = network.router("hq", queues={"orders": {}, "audit": {}, "old": {}, "unused": {}}).start()
    hq.command("create", "bridge", "queue:orders", "targets=[{ to: 'queue:audit' }]")
    hq.send("old", ["one", "two"])
    del hq.config["queues"]["old"], hq.config["queues"]["unused"]

    changes = reload(hq, "--dry-run")
    assert changes.keys() == {"queues.old", "queues.unused"}
    assert (changes["queues.old"]["old"], changes["queues.old"]["new"]) == ({}, None)
    assert "stays, with its 2 messages" in changes["queues.old"]["note"]
    assert "is deleted" in changes["queues.unused"]["note"]
    assert "queues.old" in hq.command("reload", "--dry-run").stdout
    assert hq.queue("unused")

    assert reload(hq) == changes
    for moment in "reloaded", "restarted":
        hq.send("orders", [moment])
        assert hq.receive("audit", 1) == [moment]
        assert queues(hq).keys() == {"dlq", "orders", "audit", "old"}
        hq.stop().start()
    assert hq.receive("old", 2) == ["one", "two"]


def test_what_outlives_its_entry_is_not_opened_to_other_routers_and_keeps_what_expires(network):
    private = {"global": False, "dead-letter-expired": True}
    hq = network.router("hq", queues={"kept": private}, topics={"gossip": private, "news": {}}).start()
    shop = network.router("shop").dial(hq).start()
    hq.command("receive", "topic:gossip", "--durable", "gossip", "--idle-timeout", "1ms")
    hq.send("kept", ["private"])
    del hq.config["queues"]["kept"], hq.config["topics"]["gossip"]
    reload(hq)

    for number, moment in enumerate(["reloaded", "restarted"], start=1):
        shop.wait_for_route(hq)
        hq.command("receive", "topic:news", "--durable", moment, "--selector", f"n = {number}", "--idle-timeout", "1ms")
        wait_until(
            lambda n=number: f"n = {n}" in str(shop.show("interest")), "shop has heard of the latest subscription"
        )
        assert "gossip" not in [interest["topic"] for interest in shop.show("interest")]
        assert "not `global`" in shop.command("receive", "kept@hq", "--count", 1, status=1).stderr
        hq.command("send", "kept", moment, "--property", "JMSExpiration=1")
        hq.wait_for_depth("dlq", number)
        hq.stop().start()


def test_lower_limits_and_removed_entries_delete_no_message(network):
    routing = {"static-routes": {"depot": {}}}
    hq = network.router("hq", queues={"orders": {}}, topics={"news": {}, "gone": {}}, routing=routing).start()
    for topic in "news", "gone":
        hq.command("receive", f"topic:{topic}", "--durable", topic, "--idle-timeout", "1ms")
    for address in "orders", "topic:news", "topic:gone", "stock@depot":
        hq.send(address, ["one", "two", "three"])
    hq.config |= {"queues": {"orders": {"max-messages": 1}}, "topics": {"news": {"max-messages": 1}}}
    hq.config["routing"] |= {"static-routes": {}, "outbox": {"max-messages": 1}}

    notes = {key: change["note"] for key, change in reload(hq).items()}
    for key in "queues.orders.max-messages", "topics.gone", "routing.static-routes.depot":
        assert "3 messages" in notes[key]
    for _ in "reloaded", "restarted":
        held = [it["messages"] for it in hq.show("subscriptions") if it["durable"]]
        assert (hq.queue("orders")["messages"], held, hq.backlog(), hq.drops()) == (3, [3, 3], 3, {})
        hq.stop().start()

    hq.send("topic:news", ["four"])
    assert hq.receive("dlq", 1) == ["one"]
    news = hq.command("receive", "topic:news", "--durable", "news", "--count", 3)
    assert news.stdout.split() == ["two", "three", "four"]
    hq.send("topic:news", ["five", "six"])
    assert hq.receive("dlq", 1) == ["five"]


def test_a_limit_that_would_push_publications_out_of_an_outbox_is_refused(network):
    routing = {"static-routes": {"depot": {"subscriptions": {"news": {}}}}}
    hq = network.router("hq", topics={"news": {}}, routing=routing).start()
    hq.send("topic:news", ["one", "two", "three"])
    hq.config["routing"]["outbox"] = {"max-messages": 2}
    assert "3 publications waiting for router `depot`" in refused(hq)
    hq.config["routing"]["outbox"] = {"max-messages": 3}
    assert list(reload(hq)) == ["routing.outbox.max-messages"]
    assert hq.backlog() == 3


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ({"queues": {"audit": {}}}, "queue `audit` belongs to the API"),
        ({"jndi": {"aliases": {"b": "a"}}}, "does not go with alias `a`"),
        ({"max-message-size": "1MiB"}, "only a restart can change `max-message-size`"),
    ],
    ids=["clash", "cycle", "restart"],
)
def test_a_file_that_cannot_be_applied_is_refused_whole(hq, keys, words):
    hq.command("create", "queue", "audit")
    hq.command("create", "alias", "a", "to=b")
    before = hq.show("objects")
    hq.config |= {"topics": {"news": {}}, **keys}
    assert words in refused(hq, "--dry-run")
    assert words in refused(hq)
    assert hq.show("objects") == before


def test_the_difference_shows_that_a_secret_changes_and_never_the_secret(network):
    def configure(secret):
        users = {"ops": {"password": PASSWORD, "groups": ["all"]}, "till": {"password": secret}}
        groups, routers = {"all": {"administer": [">"]}}, {"shop": {"secret": f"{secret} of some length"}}
        replication = {"url": f"ldap://{hq.host}:21389/dc=org", "bind-dn": "cn=a", "password": secret}
        hq.config["auth"] = {"users": users, "groups": groups, "routers": routers}
        hq.config["jndi"] = {"replications": {"corp": replication}}

    hq = network.router("hq")
    configure("0ld-s3cret")
    hq.start()
    configure("n3w-s3cret")
    hq.config["auth"]["users"]["clerk"] = {"password": "cl3rk-s3cret"}

    changes = reload(hq, "--dry-run", user="ops")
    secrets = ["auth.routers.shop.secret", "auth.users.till.password", "jndi.replications.corp.password"]
    assert changes.keys() == {"auth.users.clerk", *secrets}
    assert "connections are closed" in changes["auth.users.till.password"]["note"]
    assert apus(hq, "show", "queues", user="till", password="0ld-s3cret").returncode == 0
    assert reload(hq, user="ops") == changes
    logged(hq, "asks for ReloadRequest { dry_run: false }")
    assert "s3cret" not in json.dumps([changes, show(hq, "objects", user="ops"), hq.process.log])
    assert apus(hq, "show", "queues", user="till", password="n3w-s3cret").returncode == 0
