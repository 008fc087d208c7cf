"""Whatever breaks, nothing is lost, and the status says what is wrong."""

import os
import signal
import time
from itertools import pairwise

import pytest

from harness.brokers import PASSWORD
from harness.jms import take, texts
from harness.waiting import wait_until

BODIES = list(map(str, range(100)))


def kill_broker(site, broker):
    broker.kill()
    return broker.start


def kill_router(site, broker):
    return site.router.kill().start


def kill_connector(site, broker):
    for pid in site.connectors():
        os.kill(pid, signal.SIGKILL)
    return lambda: None


def crash(victim, site, broker, proxy):
    """Nothing that the frozen proxy holds gets through."""
    revive = victim(site, broker)
    proxy.sever()
    proxy.thaw()
    revive()


def send_and_crash(victim, site, broker):
    queue, proxy = broker.new("queue"), site.proxy()
    router = site.bridge("legacy", queue, via=proxy).start()
    router.send("legacy", ["first"])
    assert texts(broker.take(queue, 1)) == ["first"]
    broker.wait_for_depth(queue, 0)
    site.wait_for("legacy", sent=1)
    proxy.freeze(["to-dialler"])
    router.send("legacy", BODIES)
    wait_until(lambda: broker.depth(queue), "the broker has messages that it cannot confirm")
    assert site.status("legacy")["waiting"] == len(BODIES)

    crash(victim, site, broker, proxy)

    router.send("legacy", ["last"])
    site.wait_for("legacy", state="running", waiting=0)
    consumer, ids = broker.listen(queue), {}
    while (message := take(consumer, 1)[0]).getText() != "last":
        assert ids.setdefault(message.getText(), broker.original_id(message)) == broker.original_id(message)
    assert list(ids) == BODIES
    assert len(set(ids.values())) == len(BODIES)


def fetch_and_crash(victim, site, broker):
    queue, proxy = broker.new("queue"), site.proxy()
    site.router.config["queues"] = {"orders": {}}
    router = site.bridge("in", queue, via=proxy, mode="in", local_name="orders").start()
    broker.send(queue, "first")
    assert router.receive("orders", 1) == ["first"]
    broker.wait_for_depth(queue, 0)
    proxy.freeze(["from-dialler"])
    broker.send(queue, *BODIES)
    wait_until(lambda: router.queue("orders")["messages"], "the router has messages that it cannot acknowledge")
    broker.wait_for_depth(queue, len(BODIES))

    crash(victim, site, broker, proxy)

    broker.wait_for_depth(queue, 0)
    router.wait_for_depth("orders", len(BODIES))
    assert sorted(router.receive("orders", len(BODIES))) == sorted(BODIES)


@pytest.mark.parametrize("victim", [kill_broker, kill_router])
@pytest.mark.parametrize("flow", [send_and_crash, fetch_and_crash])
def test_killing_either_side_mid_flow_loses_nothing(site, broker, flow, victim):
    flow(victim, site, broker)


@pytest.mark.brokers("activemq")
@pytest.mark.parametrize("flow", [send_and_crash, fetch_and_crash])
def test_killing_the_connector_mid_flow_loses_nothing(site, broker, flow):
    flow(kill_connector, site, broker)


def test_a_deleted_queue_shows_in_the_status_and_flow_resumes_once_it_is_back(site, broker):
    there, back = broker.new("queue"), broker.new("queue")
    site.router.config["queues"] = {"receipts": {}}
    router = site.bridge("out", there).bridge("in", back, mode="in", local_name="receipts").start()
    wait_until(lambda: broker.consumers(back), "the bridge consumes")

    for queue in there, back:
        broker.delete(queue)
    router.send("out", ["order"])
    for name in site.bridges:
        assert site.wait_for_trouble(name)
    assert site.status("out")["waiting"] == 1

    for queue in there, back:
        broker.create(queue)
    broker.send(back, "receipt")
    assert texts(broker.take(there, 1)) == ["order"]
    assert router.receive("receipts", 1) == ["receipt"]
    site.wait_until_running()


def test_a_wrong_password_shows_in_the_status_until_a_reload_corrects_it(site, broker):
    queue = broker.new("queue")
    router = site.bridge("legacy", queue, password="open barley").router.start()
    router.send("legacy", ["order"])

    cause = site.wait_for_trouble("legacy", "`password`")
    assert "barley" not in cause + "".join(router.process.log)

    site.bridges["legacy"]["password"] = PASSWORD
    site.reload()
    assert texts(broker.take(queue, 1)) == ["order"]


def test_a_broker_that_falls_silent_is_given_up_and_dialled_again(site, broker):
    queue, proxy = broker.new("queue"), site.proxy()
    router = site.bridge("legacy", queue, via=proxy, timeout="10s").start()

    proxy.freeze()
    router.send("legacy", ["order"])
    site.wait_for_trouble("legacy")
    proxy.thaw()

    assert texts(broker.take(queue, 1)) == ["order"]
    site.wait_for("legacy", state="running", waiting=0)


@pytest.mark.brokers("artemis")
def test_attempts_to_reconnect_follow_the_schedule(site, broker):
    """The schedule is the same code for every driver and broker."""
    proxy = site.proxy()
    proxy.silent = True
    schedule = [{"times": 2, "every": "10ms"}, {"every": "500ms"}]
    site.bridge("legacy", broker.new("queue"), via=proxy, reconnect=schedule).router.start()

    cuts = []
    for attempt in range(5):
        wait_until(lambda attempt=attempt: len(proxy.connections) > attempt, "it dials")
        cuts.append(time.monotonic())
        proxy.connections[attempt].cut()

    assert all(later - earlier >= 0.5 for earlier, later in pairwise(cuts[2:]))
