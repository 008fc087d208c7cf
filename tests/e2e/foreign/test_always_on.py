"""Bridges that move everything between an ordinary destination and a foreign one."""

import pytest

from harness.jms import send, take, texts
from harness.waiting import wait_until


def test_queues_are_emptied_both_ways_without_any_demand(site, broker, local):
    there, back = broker.new("queue"), broker.new("queue")
    site.router.config["queues"] = {"orders": {}, "receipts": {}}
    site.bridge("out", there, mode="out", local_name="orders").bridge("in", back, mode="in", local_name="receipts")
    router = site.start()
    session = local.session(router)

    order = send(session, session.createQueue("orders"), "order")
    ids = broker.send(back, "first", "second")

    assert [broker.original_id(message) for message in broker.take(there, 1)] == [order.getJMSMessageID()]
    router.wait_for_depth("orders", 0)
    router.wait_for_depth("receipts", 2)
    broker.wait_for_depth(back, 0)
    receipts = take(session.createConsumer(session.createQueue("receipts")), 2)
    assert [message.getJMSMessageID() for message in receipts] == ids


def test_a_full_queue_leaves_the_rest_with_the_broker(site, broker):
    queue = broker.new("queue")
    site.router.config["queues"] = {"orders": {"max-messages": 5}}
    router = site.bridge("in", queue, mode="in", local_name="orders").start()

    broker.send(queue, *range(30))

    site.wait_for_trouble("in", "is full")
    assert router.queue("orders")["messages"] == 5
    wait_until(lambda: (broker.depth(queue) or 0) >= 25, "what is not stored is not acknowledged")
    assert router.receive("orders", 30) == list(map(str, range(30)))
    broker.wait_for_depth(queue, 0)


@pytest.mark.joram
def test_a_topic_that_is_bridged_both_ways_does_not_echo(site, broker, local):
    topic = broker.new("topic")
    site.router.config["topics"] = {"prices": {}}
    for mode in "in", "out":
        site.bridge(mode, topic, mode=mode, kind="topic", local_name="prices")
    router = site.start()
    wait_until(lambda: broker.subscriptions(topic), "the bridge has subscribed")
    session = local.session(router)
    prices = session.createTopic("prices")
    listeners = [session.createConsumer(prices), broker.listen(topic)]

    # An echo of one message would have to come before the next one that goes the same way.
    for number in range(3):
        send(session, prices, f"here{number}")
        assert [texts(take(listener, 1)) for listener in listeners] == 2 * [[f"here{number}"]]
        broker.send(topic, f"there{number}")
        assert [texts(take(listener, 1)) for listener in listeners] == 2 * [[f"there{number}"]]

    site.wait_for("out", waiting=0, sent=3)
    site.wait_for("in", fetched=3)


@pytest.mark.parametrize("kind", ["queue", "topic"])
@pytest.mark.brokers("artemis", "activemq")
def test_a_message_that_cannot_be_taken_in_is_rolled_back_and_the_rest_pass(site, broker, kind):
    """RabbitMQ is left out, as the test ends in the broker's own dead-letter queue or a browser."""
    foreign = broker.new(kind)
    site.router.config |= {"max-message-size": "4KiB", "queues": {"orders": {}}}
    router = site.bridge("in", foreign, mode="in", local_name="orders").start()
    if kind == "topic":
        wait_until(lambda: broker.subscriptions(foreign), "the bridge has subscribed")
    huge = f"{foreign}-" + "x" * 5000

    broker.send(foreign, "before", huge, *range(20))

    assert router.receive("orders", 21) == ["before", *map(str, range(20))]
    wait_until(lambda: any("max-message-size" in line for line in router.process.log), "the cause is logged")
    # The broker's limit on redeliveries ends it.
    assert texts(broker.take(broker.dead_letters, 1)) == [huge]
    broker.wait_for_depth(broker.dead_letters, 0)
    site.wait_for("in", state="running", fetched=21)
