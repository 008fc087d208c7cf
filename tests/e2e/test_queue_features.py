"""Which message of a queue goes to which Qpid JMS consumer, and when."""

import time

import pytest

from harness.jms import NO_PREFETCH, JavaError, browse, send, take, texts
from harness.ledger import assert_nothing_left


@pytest.fixture
def hq(network):
    queues = {
        "orders": {},
        "offers": {"dead-letter-expired": True, "dead-letter-queue": "stale"},
        "stale": {},
        "sole": {"consumer-mode": "exclusive"},
        "paired": {"consumer-mode": "active-standby"},
    }
    return network.router("hq", queues=queues).start()


@pytest.fixture
def orders(jms, hq):
    return jms.lookup(hq, "orders")


def test_a_selector_finds_its_messages_behind_a_backlog_on_disk_and_leaves_the_rest(jms, hq, orders):
    backlog = [f"{number:01000}" for number in range(2000)]
    hq.send("orders", backlog)
    session = jms.session(hq)
    send(session, orders, "small", amount=5, region="eu")
    send(session, orders, "large", amount=500, region="eu")
    wanted = send(session, orders, "by-id").getJMSMessageID()

    session = jms.session(hq.stop().start())
    large = session.createConsumer(orders, "amount * 1.5 > 100 AND region IN ('eu', 'uk')")
    assert jms.drain(large) == ["large"]
    assert jms.drain(session.createConsumer(orders, f"JMSMessageID = '{wanted}'")) == ["by-id"]
    send(session, orders, "later", amount=70, region="uk")
    assert jms.drain(large) == ["later"]

    assert hq.receive("orders", 2001) == [*backlog, "small"]
    assert_nothing_left(hq)


def test_higher_priorities_go_first_and_a_browser_shows_that_order_without_consuming(jms, hq, orders):
    session = jms.session(hq)
    assert browse(session, orders) == []
    for text, priority in ("low", 0), ("normal", 4), ("urgent", 9), ("normal-too", 4):
        send(session, orders, text, priority=priority)

    session = jms.session(hq.kill().start())

    in_order = ["urgent", "normal", "normal-too", "low"]
    assert texts(browse(session, orders)) == in_order
    assert texts(browse(session, orders, "JMSPriority < 4")) == ["low"]
    assert jms.drain(session.createConsumer(orders)) == in_order
    assert_nothing_left(hq)


def test_an_expired_message_is_counted_or_dead_lettered_and_never_delivered(jms, hq, orders):
    # With its own check on, Qpid JMS would hide an expired message that the router delivered.
    session = jms.session(hq, options="jms.localMessageExpiry=false")
    offers = session.createQueue("offers")
    for queue in orders, offers:
        send(session, queue, "lasting", lifetime_ms=600_000)
        send(session, queue, "fleeting", lifetime_ms=200)

    (dead,) = take(session.createConsumer(session.createQueue("stale")), 1)

    assert dead.getText() == "fleeting"
    assert "expired" in dead.getStringProperty("ApusDeadLetterReason")
    for queue in orders, offers:
        assert jms.drain(session.createConsumer(queue)) == ["lasting"]
    assert_nothing_left(hq, drops={"expired": 1})


def test_a_delayed_message_waits_for_its_time_across_a_restart_and_holds_no_other_up(jms, hq, orders):
    session = jms.session(hq)
    send(session, orders, "tomorrow", delay_ms=86_400_000)
    send(session, orders, "now")
    due = send(session, orders, "soon", delay_ms=1500).getJMSDeliveryTime()

    session = jms.session(hq.kill().start())
    consumer = session.createConsumer(orders)

    assert texts(take(consumer, 2)) == ["now", "soon"]
    assert time.time() * 1000 >= due
    assert jms.drain(consumer) == []
    assert browse(session, orders) == []
    assert hq.queue("orders")["messages"] == 1


def test_a_group_stays_with_one_consumer_in_order_and_moves_when_that_one_leaves(jms, hq, orders):
    session = jms.session(hq)
    consumers = [jms.session(hq).createConsumer(orders) for _ in range(2)]
    for consumer in consumers:
        # The answer shows that the router has this consumer's credit.
        assert jms.drain(consumer) == []
    for number in range(3):
        for group in "abc":
            send(session, orders, f"{group}{number}", JMSXGroupID=group)

    shares = [jms.drain(consumer) for consumer in consumers]
    assert all(shares)
    for group in "abc":
        parts = [[text for text in share if text.startswith(group)] for share in shares]
        assert sorted(parts) == [[], [f"{group}{number}" for number in range(3)]]

    group = shares[0][0][0]
    send(session, orders, "prefetched", JMSXGroupID=group)
    assert jms.drain(consumers[1]) == []
    consumers[0].close()
    send(session, orders, "next", JMSXGroupID=group)
    assert jms.drain(consumers[1]) == ["prefetched", "next"]


def test_an_exclusive_queue_refuses_a_second_consumer_but_no_browser(jms, hq):
    one, other = jms.session(hq, options=NO_PREFETCH), jms.session(hq)
    sole = one.createQueue("sole")
    first = one.createConsumer(sole)
    send(one, sole, "waiting")

    with pytest.raises(JavaError, match=r"sole.*exclusive|exclusive.*sole"):
        other.createConsumer(sole)
    assert texts(browse(other, sole)) == ["waiting"]

    first.close()
    assert jms.drain(other.createConsumer(sole)) == ["waiting"]


def test_a_standby_gets_nothing_until_the_active_consumer_is_gone(network, jms, hq):
    proxy = network.proxy(hq, "amqp")
    session = jms.session(hq)
    paired = session.createQueue("paired")
    active = jms.session(network.through(proxy)).createConsumer(paired)
    standby = session.createConsumer(paired)
    send(session, paired, *"abcd")

    assert texts(take(active, 2)) == list("ab")
    assert jms.drain(standby) == []
    hq.wait_for_depth("paired", 2)

    proxy.sever()
    assert texts(take(standby, 2)) == list("cd")
    assert_nothing_left(hq)
