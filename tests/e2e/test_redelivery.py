"""Acknowledgement, and what becomes of the messages of a consumer that fails."""

import contextlib
import time

import pytest

from harness.jms import (
    AUTO_ACKNOWLEDGE,
    CLIENT_ACKNOWLEDGE,
    DUPS_OK_ACKNOWLEDGE,
    TRANSACTED,
    JavaError,
    marks,
    take,
    texts,
)
from harness.ledger import assert_accounted_for, assert_nothing_left
from harness.waiting import wait_until

# Qpid JMS has these two beside the modes of JMS.
NO_ACKNOWLEDGE, INDIVIDUAL_ACKNOWLEDGE = 100, 101


def test_each_acknowledgement_mode_consumes_what_it_should_and_no_more(jms, hq):
    orders = jms.lookup(hq, "orders")
    # Three of four are received, and the second is acknowledged by hand.
    for mode, left in {
        AUTO_ACKNOWLEDGE: [("d", 1)],
        DUPS_OK_ACKNOWLEDGE: [("d", 1)],
        CLIENT_ACKNOWLEDGE: [("c", 2), ("d", 1)],
        # In this mode Qpid JMS closes without saying which messages the application has seen.
        INDIVIDUAL_ACKNOWLEDGE: [("a", 1), ("c", 1), ("d", 1)],
        TRANSACTED: [("a", 2), ("b", 2), ("c", 2), ("d", 1)],
        NO_ACKNOWLEDGE: [],
    }.items():
        hq.send("orders", "abcd")
        connection = jms.connect(hq)
        consumer = connection.createSession(mode).createConsumer(orders)
        take(consumer, 2)[1].acknowledge()
        take(consumer, 1)
        if mode == NO_ACKNOWLEDGE:
            hq.wait_for_depth("orders", 0)
        connection.close()

        assert hq.queue("orders")["messages"] == len(left), mode
        heir = jms.connect(hq)
        assert marks(take(heir.createSession().createConsumer(orders), len(left))) == left, mode
        heir.close()
    assert_nothing_left(hq)


@pytest.mark.parametrize("end", ["stop", "kill"])
def test_what_was_received_and_not_acknowledged_is_marked_after_a_restart(jms, hq, end):
    hq.send("orders", "ab")
    orders = jms.lookup(hq, "orders")
    take(jms.session(hq, CLIENT_ACKNOWLEDGE).createConsumer(orders), 2)

    getattr(hq, end)().start()

    assert marks(take(jms.session(hq).createConsumer(orders), 2)) == [("a", 2), ("b", 2)]


def test_recover_delivers_the_unacknowledged_again_in_order(jms, hq):
    hq.send("orders", "abc")
    session = jms.session(hq, CLIENT_ACKNOWLEDGE)
    consumer = session.createConsumer(session.createQueue("orders"))
    take(consumer, 1)[0].acknowledge()
    take(consumer, 1)

    session.recover()

    received = take(consumer, 2)
    assert marks(received) == [("b", 2), ("c", 1)]
    received[0].acknowledge()
    assert_nothing_left(hq)


def test_after_three_failures_a_message_backs_off_and_at_the_limit_ends_in_dlq(network, jms):
    hq = network.router("hq", queues={"orders": {"max-deliveries": 4}}).start()
    hq.send("orders", ["poison", "sound"])
    session = jms.session(hq, TRANSACTED)
    consumer = session.createConsumer(session.createQueue("orders"))
    for count in 1, 2, 3:
        assert marks(take(consumer, 1)) == [("poison", count)]
        failed_at = time.time()
        session.rollback()

    # On a slow machine the pause may be over before the next receive.
    for _ in range(2):
        ((text, count),) = marks(take(consumer, 1))
        if text == "poison":
            assert count == 4
            assert time.time() - failed_at >= 0.99
            session.rollback()
        else:
            assert (text, count) == ("sound", 1)
            session.commit()

    assert hq.receive("dlq", 1) == ["poison"]
    assert_nothing_left(hq)


def test_a_frozen_client_keeps_its_id_only_until_the_idle_time_out_and_then_yields_its_messages(network, jms):
    hq = network.router("hq", queues={"orders": {}}, amqp={"idle-timeout": "3s"}).start()
    hq.send("orders", range(5))
    orders, proxy = jms.lookup(hq, "orders"), network.proxy(hq, "amqp")
    frozen = jms.session(network.through(proxy), CLIENT_ACKNOWLEDGE, client_id="billing")
    take(frozen.createConsumer(orders), 5)

    proxy.freeze()
    with pytest.raises(JavaError, match=r"InvalidClientIDException.*billing"):
        jms.connect(hq, "billing")
    assert hq.queue("orders")["in_flight"] == 5

    def connect():
        with contextlib.suppress(JavaError):
            return jms.session(hq, client_id="billing")

    received = take(wait_until(connect, "the client id is free").createConsumer(orders), 5)
    assert marks(received) == [(str(number), 2) for number in range(5)]
    assert_accounted_for(range(5), consumed=texts(received))
    assert_nothing_left(hq)


@pytest.mark.parametrize("acknowledges", [False, True], ids=["before-acknowledging", "after-acknowledging"])
def test_crashes_never_use_up_the_deliveries_of_messages_that_were_only_prefetched(network, jms, acknowledges):
    hq = network.router("hq", queues={"orders": {"max-deliveries": 10}}).start()
    hq.send("orders", range(100))
    orders, proxy = jms.lookup(hq, "orders"), network.proxy(hq, "amqp")
    taken, consumed = [], []

    for _ in range(20):
        session = jms.session(network.through(proxy, "&jms.prefetchPolicy.all=50"), CLIENT_ACKNOWLEDGE)
        consumer = session.createConsumer(orders)
        wait_until(lambda: hq.queue("orders")["in_flight"] == 50, "50 are prefetched")
        (message,) = take(consumer, 1)
        taken.append(message.getText())
        if acknowledges:
            message.acknowledge()
            consumed.append(taken[-1])
            hq.wait_for_depth("orders", 100 - len(consumed))
        proxy.sever()
        wait_until(lambda: hq.queue("orders")["consumers"] == 0, "the router notices the crash")

    dead = hq.receive("dlq", count) if (count := hq.queue("dlq")["messages"]) else []
    assert [text for text in dead if taken.count(text) < 10] == []
    held = hq.receive("orders", hq.queue("orders")["messages"])
    assert_accounted_for(range(100), consumed=consumed, held=held, dead_lettered=dead)
    assert_nothing_left(hq)
