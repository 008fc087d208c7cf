"""Objects that are made by the API: they work, last, have one owner, and pass the file's checks."""

import json
import os
import shutil
import subprocess

import grpc
import pytest
from apus.admin.v1 import admin_pb2, admin_pb2_grpc

from harness.network import Network
from harness.router import binary
from harness.secured import PASSWORD, apus, basic, logged, output, queues, show
from harness.waiting import PATIENCE

USERS = {
    "users": {name: {"password": PASSWORD, "groups": [name]} for name in ("root", "local", "watcher")},
    "groups": {"root": {"administer": [">@*"]}, "local": {"administer": [">"]}, "watcher": {"monitor": [">"]}},
}


def made(router, **login):
    objects = show(router, "objects", **login)
    return {(it["kind"], it["name"]): it for it in objects if it["owner"] == "api"}


def refusal(router, *arguments, status=1):
    return router.command(*arguments, status=status).stderr


def create_by_api(router, kind, name, settings, user=None):
    request = admin_pb2.CreateObjectRequest(object={"kind": kind, "name": name, "settings": settings})
    with grpc.insecure_channel("{}:{}".format(*router.address("grpc"))) as channel:
        metadata = [("authorization", basic(user))] if user else []
        admin_pb2_grpc.AdminStub(channel).CreateObject(request, PATIENCE, metadata)


def test_every_kind_works_after_a_kill_and_from_a_backup_and_goes_when_deleted(network, hq, tmp_path):
    shop = network.router("shop").start()
    objects = [
        ["queue", "audit", "max-messages=1"],
        ["topic", "sales.>"],
        ["route", "ServerB", f"url={hq.routing_url}", "cost=3"],
        ["static-route", "depot", "via=hq", "subscriptions.news.>={}"],
        ["bridge", "topic:sales.>", "to=queue:audit", "selector=region = 'eu'"],
        ["foreign-bridge", "legacy", f"url={hq.amqp_url}", "destination=queue:orders"],
        ["alias", "007", "to=orders@hq"],
        ["remote-queue", "stock@depot"],
        ["connection-factory", "Billing", "client-id=${HOME}", "options.jms.prefetchPolicy.all=1"],
        ["replication", "corp", f"url=ldap://{shop.host}:21389/dc=org"],
    ]
    for arguments in objects:
        shop.command("create", *arguments)
    shop.command("backup", tmp_path / "copy")
    before = made(shop)
    assert before.keys() == {(kind, name) for kind, name, *_ in objects}
    assert before["route", "ServerB"]["settings"] == {"url": hq.routing_url, "cost": 3}
    assert made(shop.kill().start()) == before
    shutil.rmtree(shop.stop().data_dir)
    shutil.copytree(tmp_path / "copy", shop.data_dir)
    assert made(shop.start()) == before

    for region in "us", "eu":
        shop.command("send", "sales.tea", region, "--property", f"region={region}")
    assert (shop.queue("audit")["full"], shop.receive("audit", 1)) == (True, ["eu"])
    shop.wait_for_route(hq)
    for address in "007", "legacy":
        shop.send(address, [address])
        assert hq.receive("orders", 1) == [address]
    assert "stock@depot" in shop.command("lookup", "stock@depot").stdout
    assert "jms.clientID=%24%7BHOME%7D&jms.prefetchPolicy.all=1" in shop.command("lookup", "Billing").stdout
    assert [it["topic"] for it in shop.show("interest")].count("news.>") == 1
    assert [it["state"] for it in shop.show("replications")] == ["disabled"]

    for kind, name, *_ in reversed(objects):
        shop.command("delete", kind, name)
    hq.wait_for_outage(shop)
    assert (made(shop.kill().start()), queues(shop)) == ({}, {"dlq": 0})


@pytest.fixture(scope="module")
def unchanged(tmp_path_factory):
    with Network(tmp_path_factory.mktemp("unchanged")) as network:
        router = network.router("hq", queues={"orders": {}}, jndi={"aliases": {"a": "b"}}).start()
        router.command("create", "queue", "audit")
        yield router


JMS = ["driver=jms", "connection-factory-name=f", "destination-name=d", "jms-mode=ptp"]
REFUSALS = [
    (["create", "queue", "orders"], "belongs to the configuration file"),
    (["delete", "queue", "orders", "--force"], "belongs to the configuration file"),
    (["create", "queue", "queue:audit", "max-messages=1"], "belongs to the API"),
    (["create", "queue", "x", "max-mesages=1"], "the nearest valid key is `max-messages`"),
    (["create", "queue", "x", "max-bytes=many"], "`queues.x.max-bytes`"),
    (["create", "queue", "sys$x"], "the router's own"),
    (["create", "route", "x"], "the key `url` is missing"),
    (["create", "route", "two\nlines"], "no control character"),
    (["create", "static-route", "hq"], "`hq` is this router"),
    (["create", "alias", "b", "to=a"], "leads round in a cycle"),
    (["create", "bridge", "orders", "to=queue:audit"], "needs its kind"),
    (["create", "bridge", "queue:orders", "to=queue:audt"], "has no queue `audt`"),
    (["create", "remote-queue", "stock"], "names no router"),
    (["create", "replication", "x", "file=names.properties"], "`file` concerns the files"),
    (["create", "foreign-bridge", "x", "key=hq.key"], "`key` concerns the files"),
    (["create", "foreign-bridge", "x", *JMS], "the `jms` driver runs a program"),
    (["create", "user", "x", "password-file=apus.yaml"], "`password-file` concerns the files"),
    (["create", "group", "x"], "this router has no logins"),
    (["delete", "queue", "dlq", "--force"], "every router has it"),
    (["delete", "alias", "x"], "has no alias `x`"),
    (["delete", "thing", "x"], "no kind of object"),
]


@pytest.mark.parametrize(("command", "words"), REFUSALS, ids=[" ".join(command[:4]) for command, _ in REFUSALS])
def test_a_refusal_says_why_and_changes_nothing(unchanged, command, words):
    assert words in refusal(unchanged, *command)
    assert list(made(unchanged)) == [("queue", "audit")]


@pytest.mark.parametrize("settings", [["s3cret"], ["password=s3cret"], ["a=1", "a=s3cret"], ["a=[s3cret"]])
def test_a_malformed_setting_is_a_wrong_call_and_is_not_repeated(unchanged, settings):
    assert "s3cret" not in refusal(unchanged, "create", "user", "x", *settings, status=2)


def test_messages_go_only_with_force_whoever_made_their_queue(network):
    hq = network.router("hq", queues={"jobs.>": {}, "left": {}}).start()
    hq.command("create", "queue", "made")
    for name in "made", "jobs.a", "left":
        hq.send(name, ["one", "two"])
    del hq.config["queues"]["left"]
    hq.stop().start()

    for name in "made", "jobs.a", "left":
        assert "holds 2 messages" in refusal(hq, "delete", "queue", name)
        assert queues(hq)[name] == 2
        assert "discarded 2 messages" in hq.command("delete", "queue", name, "--force").stderr
    assert hq.drops() == {"purged": 6}
    assert (queues(hq.kill().start()), made(hq)) == ({"dlq": 0}, {})


def test_a_bridge_keeps_its_target_and_names_one_that_is_missing(hq):
    hq.command("create", "queue", "audit@hq")
    hq.command("create", "bridge", "queue:orders", "to=queue:audit")
    assert "the bridge from `queue:orders` copies to queue `audit`" in refusal(hq, "delete", "queue", "audit")
    hq.command("delete", "bridge", "queue:orders")
    hq.command("delete", "queue", "audit@hq")

    hq.config["bridges"] = {"local": [{"source": "queue:orders", "targets": [{"to": "queue:audit"}]}]}
    assert "has no bridge target `audit`" in refusal(hq.stop().start(), "send", "orders", "tea")


def test_a_queue_that_outlives_its_entry_is_not_called_deleted(hq):
    hq.command("create", "queue", "dlq", "max-messages=5")
    assert "the queue stays: every router has it" in refusal(hq, "delete", "queue", "dlq", "--force")
    assert made(hq) == {}


def test_an_alias_takes_no_dead_letter_to_another_router(network, hq):
    shop = network.router("shop").dial(hq).start()
    shop.wait_for_route(hq)
    shop.command("create", "queue", "brief", "dead-letter-queue=exit", "dead-letter-expired=true")
    shop.command("create", "alias", "exit", "to=orders@hq")
    shop.command("send", "brief", "tea", "--property", "JMSExpiration=1")
    shop.wait_for_depth("dlq", 1)
    assert "write `orders@hq` as `dead-letter-queue`" in shop.command("peek", "dlq", "--json").stdout


def test_a_topic_takes_its_subscriptions_along(hq):
    hq.command("create", "topic", "news")
    hq.command("receive", "topic:news", "--durable", "all", "--idle-timeout", "1ms")
    hq.send("topic:news", ["one"])
    assert "holds 1 messages" in refusal(hq, "delete", "topic", "news")
    hq.command("delete", "topic", "news", "--force")
    assert [it for it in hq.show("subscriptions") if it["topic"] == "news"] == []
    assert "no topic `news`" in refusal(hq, "send", "topic:news", "two")


def test_an_object_that_no_longer_fits_is_kept_and_shown_and_stops_no_start(hq):
    hq.command("create", "alias", "a", "to=b")
    hq.command("create", "alias", "fine", "to=orders")
    hq.command("create", "queue", "audit")
    hq.send("audit", ["kept"])
    hq.config["jndi"], hq.config["queues"]["audit"] = {"aliases": {"b": "a"}}, {"max-messages": 1}
    hq.stop().start()

    problems = {name: it["problem"] for (_, name), it in made(hq).items()}
    assert "cycle" in problems["a"]
    assert "the configuration file has" in problems["audit"]
    assert not problems["fine"]
    logged(hq, "the stored alias `a` is not in effect")
    hq.command("delete", "queue", "audit")
    assert (hq.queue("audit")["full"], hq.receive("audit", 1)) == (True, ["kept"])

    del hq.config["jndi"]
    hq.write_config()
    hq.command("reload")
    assert [it["problem"] for it in made(hq).values()] == [None, None]


def test_users_log_in_and_their_passwords_are_nowhere(network):
    hq = network.router("hq", auth=USERS, queues={"orders": {}}).start()
    assert "no `administer` grant for `>@*`" in apus(hq, "create", "group", "x", "administer=>@*", user="local").stderr
    assert "there is no group" in apus(hq, "create", "user", "x", "groups=shop", user="root").stderr
    output(hq, "create", "group", "shop", "send=queue:orders, topic:sales.>", user="root")
    create_by_api(hq, "user", "till", json.dumps({"password": "t1ll-s3cret", "groups": ["shop"]}), user="root")
    with pytest.raises(grpc.RpcError) as mistake:
        create_by_api(hq, "user", "x", json.dumps({"pasword": "l0st-s3cret"}), user="root")
    login = {"APUS_URL": "http://{}:{}".format(*hq.address("grpc")), "APUS_USER": "root", "APUS_PASSWORD": PASSWORD}
    command = [binary(), "create", "user", "clerk", "groups=shop", "--ask-password"]
    subprocess.run(command, env=os.environ | login, input=b"cl3rk-s3cret\r\n", check=True, timeout=PATIENCE)

    log = hq.process.log
    hq.stop().start()
    for user, password in ("till", "t1ll-s3cret"), ("clerk", "cl3rk-s3cret"):
        output(hq, "send", "orders", "tea", user=user, password=password)
    listing = output(hq, "show", "objects", user="local")
    assert "till" in listing
    assert "till" not in output(hq, "show", "objects", user="watcher")
    told = "\n".join([*log, listing, mistake.value.details()])
    assert "s3cret" not in told
    assert "$argon2" not in told
    assert not any(b"s3cret" in file.read_bytes() for file in (hq.data_dir / "journal").iterdir())

    assert "needs group `shop`" in apus(hq, "delete", "group", "shop", user="root").stderr
    output(hq, "delete", "user", "till", user="root")
    assert "is wrong" in apus(hq, "send", "orders", "tea", user="till", password="t1ll-s3cret").stderr


def test_a_change_by_the_api_does_not_read_the_file(hq):
    hq.config["queues"]["unfinished"] = {"max-messages": "soon"}
    hq.write_config()
    hq.command("create", "queue", "audit")
    assert [queue["name"] for queue in hq.show("queues")] == ["audit", "dlq", "orders"]
