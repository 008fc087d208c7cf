"""Networks of real routers under the faults that other brokers' users have met, and JMS across them."""

import re
from pathlib import Path

import pytest
from proton import Message
from proton.reactor import Container

from harness.jms import send, take, texts
from harness.ledger import assert_nothing_left
from harness.replication import reload
from harness.waiting import wait_until

NEWS = {"news": {}}


def bodies(count, bytes=0):
    return [f"{number:x<{bytes}}" for number in range(count)]


def chain(network, names, **sections):
    routers = [network.router(name, **sections) for name in names]
    for previous, router in zip([None, *routers], routers, strict=False):
        (router.dial(previous) if previous else router).start()
    routers[0].wait_for_route(routers[-1])
    return routers


def wait_for_interest(publisher, *subscribers):
    expected = sorted(router.name for router in subscribers)
    wait_until(
        lambda: [entry["router"] for entry in publisher.show("interest")] == expected,
        f"{publisher.name} publishes to {expected}",
    )


def data_bytes(*routers):
    return sum(link["sent"] - link["control_sent"] for router in routers for link in router.show("links"))


def resident_mebibytes(router):
    status = Path(f"/proc/{router.process.pid}/status").read_text()
    return int(status.split("VmHWM:")[1].split()[0]) / 1024


@pytest.mark.parametrize("dialler", ["hub", "spokes"])
def test_nine_spokes_that_freeze_while_they_connect_do_not_delay_the_tenth(network, dialler):
    # No time-out comes to the rescue: whatever waits for a frozen spoke fails the test.
    sections = {"routing": {"idle-timeout": "10m"}, "queues": {"orders": {}}}
    hub = network.router("hub", **sections)
    spokes = [network.router(f"spoke{number}", **sections) for number in range(10)]
    proxies = [network.proxy(spoke if dialler == "hub" else hub) for spoke in spokes]
    # Some get no byte through, and some hear no answer.
    for number, proxy in enumerate(proxies[:9]):
        proxy.freeze([["from-dialler"], ["to-dialler"]][number % 2])
    if dialler == "hub":
        for spoke in spokes:
            spoke.start()
        hub.dial(*proxies[:9]).start()
    else:
        hub.start()
        for spoke, proxy in zip(spokes[:9], proxies, strict=False):
            spoke.dial(proxy).start()
    wait_until(lambda: all(proxy.connections for proxy in proxies[:9]), "nine links are being made")

    tenth = spokes[9]
    if dialler == "hub":
        reload(hub.dial(proxies[9]))
    else:
        tenth.dial(proxies[9]).start()
    tenth.wait_for_route(hub)
    tenth.send("orders@hub", bodies(500))
    hub.send("orders@spoke9", bodies(500))
    assert hub.receive("orders", 500) == tenth.receive("orders", 500) == bodies(500)
    assert not any(spoke.reaches(hub) and hub.reaches(spoke) for spoke in spokes[:9])

    for proxy in proxies:
        proxy.thaw()
    for spoke in spokes[:9]:
        spoke.wait_for_route(tenth)


@pytest.mark.parametrize("restarted", "ABC")
def test_interest_does_not_feed_itself_in_a_ring(network, restarted):
    a, b, c = ring = [network.router(name, topics=NEWS) for name in "ABC"]
    for router, peer in zip(ring, (b, c, a), strict=True):
        router.dial(peer).start()
    subscriber = network.proton(b).create_receiver("news")
    for publisher in a, c:
        wait_for_interest(publisher, b)
    subscriber.close()
    for publisher in a, c:
        wait_for_interest(publisher)

    ring["ABC".index(restarted)].kill().start()
    wait_until(lambda: all(len(router.show("links")) == 2 for router in ring), "the ring is closed")
    a.wait_for_route(b)
    a.send("topic:news", bodies(1000))

    assert data_bytes(*ring) == 0
    assert [router.show("lanes") + router.show("interest") for router in ring] == [[], [], []]
    assert a.drops() == {"no-subscriber": 1000}


def test_a_remote_subscriber_that_does_not_read_is_named_and_holds_up_nobody(network):
    a = network.router("A", topics=NEWS).start()
    b = network.router("B", topics={"news": {"max-messages": 90}}).dial(a).start()
    network.proton(b, container=named("laggard")).create_receiver("news", credit=0)
    quick = [network.proton(router).create_receiver("news", credit=5) for router in (a, b)]
    wait_for_interest(a, b)

    def publish(rounds):
        for _ in range(rounds):
            a.send("topic:news", bodies(20, 1_000_000))
            for subscriber in quick:
                for body in bodies(20, 1_000_000):
                    assert subscriber.receive().body == body
                    subscriber.accept()

    publish(2)
    before = resident_mebibytes(b)
    publish(3)

    (slow,) = [subscription for subscription in b.show("subscriptions") if subscription["slow"]]
    assert (slow["client_id"], slow["topic"], slow["consumers"]) == ("laggard", "news", 1)
    wait_until(lambda: b.drops() == {"slow-subscriber": 10}, "its oldest messages have made way")
    assert any("laggard" in line for line in b.process.log)
    # Its backlog has grown by 47 MiB since.
    assert resident_mebibytes(b) - before < 30


def named(client_id):
    container = Container()
    container.container_id = client_id
    return container


def test_both_ends_of_a_link_warn_of_a_clock_that_is_ten_minutes_ahead(network):
    a = network.router("A").start()
    b = network.router("B", queues={"orders": {}}).dial(a)
    (library,) = Path("/usr/lib").glob("*/faketime/libfaketimeMT.so.1")
    b.environment = {"LD_PRELOAD": library, "FAKETIME": "+10m", "FAKETIME_DONT_FAKE_MONOTONIC": 1}
    b.start().wait_for_route(a)

    for router, words, skew in (a, "`B` is .* ahead of", 600_000), (b, "`A` is .* behind", -600_000):
        wait_until(
            lambda log=router.process.log, words=words: re.search(f"clock skew: router {words}", str(log)), words
        )
        assert router.show("links")[0]["skew_ms"] == pytest.approx(skew, abs=30_000)

    sender = network.proton(a).create_sender("orders@B")
    sender.send(Message(body="short-lived", durable=True, ttl=60))
    sender.send(Message(body="long-lived", durable=True, ttl=3600))
    assert b.receive("orders", 1) == ["long-lived"]
    wait_until(lambda: b.drops() == {"expired": 1}, "the loss is counted")


def test_jms_replies_find_temporary_destinations_three_hops_away(network, jms):
    first, *_, last = routers = chain(network, "ABCD", queues={"orders": {}})
    requester, responder = jms.session(first), jms.session(last)
    requests = responder.createConsumer(responder.createQueue("orders"))
    producer = requester.createProducer(requester.createQueue("orders@D"))

    for temporary, listeners in (requester.createTemporaryQueue(), 1), (requester.createTemporaryTopic(), 2):
        consumers = [requester.createConsumer(temporary) for _ in range(listeners)]
        for text in "abc":
            request = requester.createTextMessage(text)
            request.setJMSReplyTo(temporary)
            producer.send(request)
        for request in take(requests, 3):
            send(responder, request.getJMSReplyTo(), request.getText().upper())
        for consumer in consumers:
            assert texts(take(consumer, 3)) == ["A", "B", "C"]
    assert_nothing_left(*routers)


def test_a_durable_jms_subscriber_misses_nothing_while_its_router_and_the_publisher_are_killed(network, jms):
    a, _, c = chain(network, "ABC", topics=NEWS)
    session = jms.session(c, client_id="billing")
    session.createDurableConsumer(session.createTopic("news"), "large", "amount > 100", False).close()
    wait_for_interest(a, c)
    assert a.show("interest") == [
        {
            "router": "C",
            "topic": "news",
            "selector": "amount > 100",
            "durable": True,
            "static": False,
            "link_selectors": [],
        }
    ]

    c.kill()
    for text in "before", "after":
        session = jms.session(a)
        send(session, session.createTopic("news"), "small", amount=100)
        send(session, session.createTopic("news"), text, amount=101)
        a.kill().start()
    assert a.backlog() == 2

    session = jms.session(c.start(), client_id="billing")
    consumer = session.createDurableConsumer(session.createTopic("news"), "large", "amount > 100", False)
    assert texts(take(consumer, 2)) == ["before", "after"]
    consumer.close()
    session.unsubscribe("large")
    wait_for_interest(a)
