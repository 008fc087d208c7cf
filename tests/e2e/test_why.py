"""`apus why` at the end of the way: queues, subscriptions and bridges. The tests share two routers."""

import shlex
import time
from types import SimpleNamespace

import pytest
from proton import Delivery, Message, symbol

from harness.network import Network
from harness.waiting import wait_until
from harness.why import causes, consume, finding, obstacles, why

PLAIN = ["idle", "served", "paused", "picky", "held", "unasked", "later", "failing", "copied", "copies", "tied", "old"]
QUEUES = {
    **{name: {} for name in PLAIN},
    "nomad": {},
    "full": {"max-messages": 2},
    "private": {"global": False},
    "poisoned": {"dead-letter-queue": "morgue"},
    "morgue": {"max-messages": 1},
}
TOPICS = {"news.>": {}, "ticks": {"max-messages": 2}, "gossip": {"global": False}}


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    with Network(tmp_path_factory.mktemp("why")) as network:
        nowhere = network.router("nowhere")
        bridges = {
            "local": [{"source": "queue:copied", "targets": [{"to": "queue:copies", "selector": "amount > 1"}]}],
            "foreign": {"legacy": {"url": nowhere.amqp_url, "destination": "queue:old"}},
        }
        hq = network.router("hq", queues=QUEUES, topics=TOPICS, bridges=bridges).start()
        outbox = {"outbox": {"max-messages": 3}}
        shop = network.router("shop", topics=TOPICS, jndi={"aliases": {"mail": "idle@hq"}}, routing=outbox)
        shop.config["bridges"] = {"foreign": {"working": {"url": hq.amqp_url, "destination": "queue:old"}}}
        shop.dial(hq).start().wait_for_route(hq)
        # A standstill takes time to tell from work in progress, so these begin together.
        hq.send("held", ["a", "b", "c"])
        hq.send("unasked", ["a"])
        client = network.proton(hq)
        stuck = [client.create_receiver("held", credit=2), client.create_receiver("unasked", credit=0)]
        stuck[0].receive()
        yield SimpleNamespace(network=network, hq=hq, shop=shop, stuck=stuck)


def test_nothing_is_in_the_way_of_a_queue_that_is_served(site):
    consumer = consume(site.network, site.hq, "served")
    site.shop.send("served@hq", ["tea"])
    consumer.wait_until(lambda: consumer.output == ["tea"], "it has the message")

    finding(site.shop, "served@hq", "ok", on=site.hq, words="has 1 consumer and is empty")
    assert causes(why(site.shop, "served@hq")) == [("shop", "ok"), ("hq", "ok")]
    assert site.shop.command("why", "served@hq").stdout.startswith("queue:served@hq: nothing is in the way\n")
    local = site.shop.command("why", "served@hq", "--local").stdout
    assert "as far as can be seen" in local
    assert "hq: ok" not in local


def test_an_alias_is_followed_to_a_queue_without_a_consumer(site):
    site.shop.send("mail", ["a", "b"])
    found = finding(site.shop, "mail", "no-consumer", on=site.hq, words="holds 2 messages")
    assert (found["messages"], found["oldest_age_ms"] is None) == (2, False)
    assert causes(why(site.shop, "mail")) == [("shop", "alias"), ("shop", "ok"), ("hq", "no-consumer")]
    assert site.shop.command("why", "mail").stdout.startswith("queue:idle@hq: no consumer on hq\n")


def test_a_full_target_is_named_from_both_ends_and_so_is_a_full_outbox(site):
    site.shop.send("full@hq", list("abcde"))
    for asked, address in (site.shop, "full@hq"), (site.hq, "full"):
        finding(asked, address, "target-full", on=site.shop, words="3 messages wait")
        assert obstacles(why(asked, address)) == [
            ("shop", "outbox-full"),
            ("shop", "target-full"),
            ("hq", "target-full"),
            ("hq", "no-consumer"),
        ]
    finding(site.hq, "full", "target-full", words="`max-messages` is 2")


def test_messages_for_a_misspelt_queue_are_found_in_dlq_and_the_advice_replays_them(site):
    site.shop.send("sreved@hq", ["a", "b"])
    letters = finding(site.shop, "sreved@hq", "dead-letters", on=site.hq, words="2 messages")
    missing = finding(site.shop, "sreved@hq", "no-such-queue", on=site.hq)
    assert "Did you mean `served`?" in missing["advice"]

    for advice in missing["advice"], letters["advice"]:
        site.shop.command(*shlex.split(advice.split("`apus ")[1].split("`")[0]))
    assert site.hq.receive("sreved", 2) == ["a", "b"]


def test_a_queue_that_is_not_global_says_so(site):
    assert ("hq", "not-global") in obstacles(why(site.shop, "private@hq"))
    assert obstacles(why(site.hq, "private")) == [("hq", "no-consumer")]


def test_a_paused_queue_is_named_with_the_command_that_resumes_it(site):
    site.hq.command("pause", "paused")
    advice = finding(site.shop, "paused@hq", "paused", on=site.hq)["advice"]
    site.shop.command(*shlex.split(advice.split("`apus ")[1].split("`")[0]))
    assert ("hq", "paused") not in causes(why(site.hq, "paused"))


def test_messages_that_no_selector_matches_are_counted(site):
    site.hq.send("picky", ["a", "b"])
    consume(site.network, site.hq, "picky", "--selector", "colour = 'red'")
    assert finding(site.hq, "picky", "no-selector-match", words="`colour = 'red'`")["messages"] == 2
    assert obstacles(why(site.hq, "picky")) == [("hq", "no-selector-match")]


def test_a_delayed_message_is_no_standstill(site):
    consume(site.network, site.hq, "later")
    delay = {symbol("x-opt-delivery-time"): int(time.time() + 7230) * 1000}
    site.network.proton(site.hq).create_sender("later").send(Message(body="a", durable=True, annotations=delay))
    finding(site.hq, "later", "delayed", words="in 2h 0m")
    assert obstacles(why(site.hq, "later")) == [("hq", "delayed")]


def test_a_message_that_keeps_failing_waits_for_its_next_attempt(site):
    site.hq.send("failing", ["a"])
    receiver = site.network.proton(site.hq).create_receiver("failing", credit=0)

    def fails_and_waits():
        """Each failure doubles the pause, so one is long enough to be seen however slow the machine is."""
        receiver.receive()
        receiver.fetcher.unsettled[0].local.failed = True
        receiver.settle(Delivery.MODIFIED)
        receiver.connection.create_sender("failing").close()
        return obstacles(why(site.hq, "failing")) == [("hq", "redelivering")]

    wait_until(fails_and_waits, "the message waits")


def test_dead_letters_are_found_in_a_queue_s_own_dead_letter_queue_and_behind_it(site):
    site.hq.send("poisoned", ["a", "b"])
    receiver = site.network.proton(site.hq).create_receiver("poisoned", credit=2)
    for _ in range(2):
        receiver.receive()
        receiver.reject()
    receiver.close()
    assert finding(site.hq, "poisoned", "dead-letters", words="in `morgue`")["messages"] == 1
    assert finding(site.hq, "poisoned", "dead-letter-queue-full")["messages"] == 1


def test_a_queue_s_dead_letters_are_not_those_of_a_topic_of_its_name(hq):
    assert finding(hq, "dlq", "ok")["messages"] == 0
    hq.command("create", "queue", "brief", "dead-letter-expired=true")
    hq.command("create", "topic", "brief")
    hq.command("send", "queue:brief", "tea", "--property", "JMSExpiration=1")
    assert finding(hq, "queue:brief", "dead-letters")["messages"] == 1
    assert obstacles(why(hq, "topic:brief")) == [("hq", "no-subscriber")]
    assert "apus replay" in finding(hq, "dlq", "dead-letters")["advice"]


def test_a_topic_without_subscribers_says_how_far_it_looked(site):
    finding(site.shop, "topic:news.none", "no-subscriber", words="nor on any router")
    finding(site.shop, "gossip", "no-subscriber", words="not `global`")
    assert obstacles(why(site.shop, "topic:unheard")) == [("shop", "no-such-topic")]


def test_an_unattended_subscription_is_found_on_another_router(site):
    site.hq.command("receive", "topic:news.eu.*", "--durable", "ledger", "--idle-timeout", "1ms")
    finding(site.shop, "topic:news.eu.fr", "routed", words="`hq`")
    site.shop.send("topic:news.eu.fr", ["a", "b"])
    found = finding(site.shop, "topic:news.eu.fr", "unattended-subscription", on=site.hq, words="holds 2 messages")
    assert "`ledger`" in found["text"]


def test_a_slow_subscriber_is_told_from_one_that_keeps_up(site):
    site.stuck.append(site.network.proton(site.hq).create_receiver("ticks", credit=0))
    consume(site.network, site.shop, "topic:ticks", "--selector", "amount > 1")
    finding(site.shop, "ticks", "routed")
    site.shop.send("topic:ticks", list("abcde"))
    finding(site.shop, "ticks", "slow-subscriber", on=site.hq, words="pushes its oldest out")
    finding(site.shop, "ticks", "ok", words="only what matches `amount > 1`")


def test_bridges_and_registered_subscriptions_are_followed(site):
    assert causes(why(site.hq, "copied")) == [("hq", "bridged"), ("hq", "no-consumer"), ("hq", "no-consumer")]
    finding(site.shop, "copied@hq", "no-consumer", on=site.hq, words="`copies`")
    site.hq.command(
        "subscription", "register", "--client-id", "c", "--name", "n", "--topic", "news.tied", "--queue", "tied"
    )
    finding(site.shop, "topic:news.tied", "no-consumer", on=site.hq, words="`tied`")


def test_a_foreign_bridge_reports_its_outbox_and_its_progress(site):
    site.hq.send("legacy", ["a", "b"])
    assert finding(site.shop, "legacy@hq", "bridge-degraded", on=site.hq, words="cannot connect")["messages"] == 2
    site.shop.send("working", ["a"])
    finding(site.shop, "working", "ok", words="The last message passed it")

    (broken,), (working,) = ([it for it in router.show("bridges") if it["driver"]] for router in (site.hq, site.shop))
    assert (broken["oldest_age_ms"] is None, broken["last_acknowledged_ms"]) == (False, None)
    assert abs(working["last_acknowledged_ms"] / 1000 - time.time()) < 600


def test_a_relocated_queue_is_followed_to_its_new_home(site):
    site.hq.send("nomad", ["a"])
    site.hq.command("relocate", "nomad", "--to", "shop")
    finding(site.shop, "nomad@hq", "no-consumer", words="1 message")
    assert ("hq", "relocated") in causes(why(site.shop, "nomad@hq"))


def test_consumers_that_hold_messages_are_told_from_those_that_ask_for_none(site):
    finding(site.shop, "held@hq", "unsettled", on=site.hq, words="delivered and not settled (client `")
    finding(site.hq, "unasked", "no-credit")


def test_asking_makes_no_queue_and_a_bad_address_is_a_wrong_call(network):
    router = network.router("lab", auto_create=True).start()
    assert obstacles(why(router, "fresh")) == [("lab", "no-such-queue")]
    assert "fresh" not in [queue["name"] for queue in router.show("queues")]
    router.command("why", "a@b@c", status=2)
    assert obstacles(why(router, "it's $HOME")) == [("lab", "no-such-queue")]
