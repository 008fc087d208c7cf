"""`apus bench` counts and checks. How fast anything is, is for `make bench` to say."""

import json
import signal

import pytest

from harness.waiting import wait_until
from harness.why import begin


@pytest.fixture
def hq(network):
    return network.router("hq", queues={"orders": {}}, topics={"news": {}}).start()


@pytest.fixture(params=["grpc", "amqp"])
def protocol(request, hq):
    return ["--amqp", "{}:{}".format(*hq.address("amqp"))] if request.param == "amqp" else []


def bench(router, *arguments):
    (figures,) = json.loads(router.command("bench", "--json", *arguments).stdout)
    return figures


def counts(router, *arguments):
    figures = bench(router, *arguments)
    return figures["sent"], figures["received"]


def test_it_receives_all_that_it_sends_and_leaves_nothing(hq, protocol):
    assert counts(hq, "orders", *protocol, "--messages", 1501, "--producers", 3, "--size", "24B") == (1501, 1501)
    assert counts(hq, "orders", *protocol, "--messages", 3, "--size", "300KiB", "--non-persistent") == (3, 3)
    assert counts(hq, "topic:news", *protocol, "--messages", 20, "--subscribers", 3, "--window", 1) == (20, 60)
    sent, received = counts(hq, "orders", *protocol, "--duration", "50ms", "--window", 10)
    assert sent == received
    assert (hq.queue("orders")["messages"], hq.queue("orders")["enqueued"]) == (0, 1504 + sent)
    assert hq.show("subscriptions") == []


def test_a_gap_and_a_stranger_s_message_fail_the_run(hq, protocol):
    backlog = ["bench", "orders", *protocol, "--messages", 5, "--only"]
    hq.command(*backlog, "send")
    hq.command("purge", "orders", "--limit", 1)
    assert "message 1 of producer 0 has come in place of 0" in hq.command(*backlog, "receive", status=1).stderr

    hq.send("dlq", ["tea"])
    assert "this run has not sent" in hq.command(*backlog, "receive", "--from", "dlq", status=1).stderr
    assert "has no queue" in hq.command("bench", "queue:order", *protocol, status=1).stderr


def test_an_interrupted_run_ends_its_subscriptions(network, hq, protocol):
    run = begin(network, hq, "bench", "topic:news", *protocol, "--subscribers", "2", "--rate", "50", "--duration", "1h")
    wait_until(lambda: any(it["dequeued"] for it in hq.show("subscriptions")), "it has begun")
    run.send_signal(signal.SIGINT)
    assert (run.wait(), hq.show("subscriptions")) == (1, [])


def test_it_consumes_at_another_router(network, hq, protocol):
    shop = network.router("shop", queues={"stock": {}}).dial(hq).start()
    hq.wait_for_route(shop)
    at = "{}:{}".format(*shop.address("amqp")) if protocol else "http://{}:{}".format(*shop.address("grpc"))
    assert counts(hq, "stock@shop", *protocol, "--from", "stock", "--at", at, "--messages", 50) == (50, 50)


def test_a_stall_counts_against_the_messages_that_could_not_be_sent(network, hq):
    """Only the first fits into the queue, so a clock that started at each send would find most of them quick."""
    hq.command("create", "queue", "narrow", "max-messages=1")
    hq.command("pause", "narrow")
    run = begin(network, hq, "bench", "narrow", "--json", "--rate", "1000", "--messages", "20", "--window", "1")
    wait_until(lambda: (hq.queue("narrow")["oldest_age_ms"] or 0) > 600, "all are long overdue")
    hq.command("resume", "narrow")
    assert run.wait() == 0
    (figures,) = json.loads(run.output[0])
    assert 500_000 < figures["p50_us"] <= figures["p99_us"] <= figures["max_us"]
