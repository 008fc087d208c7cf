"""Queues as a Qpid JMS application sees them."""

import pytest

from harness.java import LINES
from harness.ledger import assert_delivered, assert_nothing_left, numbers, receipts
from harness.waiting import wait_until


def test_competing_consumers_share_a_queue_and_each_message_goes_to_one(network, hq):
    consumers = [
        network.java("Consumer", hq, url_options="?jms.prefetchPolicy.all=10", destination="orders") for _ in range(3)
    ]
    for consumer in consumers:
        consumer.wait_for("consuming")

    network.java("Producer", hq, destination="orders", count=900, bytes=10).finish()

    assert_nothing_left(hq)
    shares = [numbers(consumer.finish()) for consumer in consumers]
    assert sorted(number for share in shares for number in share) == list(range(900))
    for share in shares:
        assert share
        assert share == sorted(share)


def test_what_a_dead_consumer_had_not_acknowledged_comes_again_marked(network, hq):
    network.java("Producer", hq, destination="orders", count=10).finish()
    doomed = network.java("Consumer", hq, destination="orders", acknowledge=4).wait_for("received", 10)
    hq.wait_for_depth("orders", 6)
    assert hq.queue("orders")["in_flight"] == 6

    doomed.process.close()
    heir = network.java("Consumer", hq, destination="orders").wait_for("received", 6)

    assert_nothing_left(hq)
    assert receipts(heir.finish()) == [
        receipt._replace(redelivered=True, delivery_count=2) for receipt in receipts(doomed)[4:]
    ]


@pytest.mark.parametrize("line", LINES)
def test_a_reply_finds_a_temporary_queue_on_another_router(network, shop, hq, line):
    responder = network.java("Responder", hq, line, destination="orders", count=20)
    requester = network.java("Requester", shop, line, destination="orders")

    for number in range(20):
        assert requester.ask(f"order {number}") == [f"ORDER {number}", "true"]

    responder.finish()
    ((reply_to,),) = requester.finish().events("reply-to")
    assert reply_to.endswith("@shop")
    assert reply_to.removesuffix("@shop") not in [queue["name"] for queue in shop.show("queues")]


@pytest.mark.parametrize("limit", [{"max-messages": 5}, {"max-bytes": "50KiB"}], ids=["max-messages", "max-bytes"])
def test_a_full_queue_blocks_a_producer_until_there_is_room(network, limit):
    hq = network.router("hq", queues={"orders": limit}).start()
    producer = network.java("Producer", hq, destination="orders", count=50, bytes=10_000)
    producer.wait_for("confirmed", 5)
    wait_until(lambda: hq.queue("orders")["full"], "the queue is full")

    # A producer without a destination shares its link between queues, so it is refused instead.
    error, message = network.java("Attempts", hq, destination="orders").ask("relay orders")
    assert error == "ResourceAllocationException"
    assert "`orders` is full" in message
    assert producer.count("confirmed") == hq.queue("orders")["messages"] == 5

    consumer = network.java("Consumer", hq, destination="orders").wait_for("received", 50)
    assert_nothing_left(hq)
    assert_delivered(producer.finish(), consumer.finish())


def test_messages_of_many_megabytes_cross_a_link_whole(network, shop, hq):
    producer = network.java("Producer", shop, destination="orders@hq", count=3, bytes=12_000_000).finish()
    consumer = network.java("Consumer", hq, destination="orders").wait_for("received", 3)

    assert_nothing_left(shop, hq)
    assert_delivered(producer, consumer.finish())
    assert "bytes 12000000:" in receipts(consumer)[0].description


def test_each_subscriber_of_a_topic_gets_every_message(network):
    hq = network.router("hq", topics={"news": {}}, jndi={"aliases": {"headlines": "topic:news"}}).start()
    subscribers = [network.java("Consumer", hq, line, destination="headlines").wait_for("consuming") for line in LINES]

    producer = network.java("Producer", hq, destination="headlines", count=60).finish()

    for subscriber in subscribers:
        assert_delivered(producer, subscriber.wait_for("received", 60).finish())


def test_an_unknown_queue_or_router_is_refused_by_name_and_the_connection_lives_on(network, hq):
    attempts = network.java("Attempts", hq, destination="orders")

    for attempt, culprit in [
        ("send odrers", "`odrers`"),
        ("relay odrers", "`odrers`"),
        ("consume odrers", "`odrers`"),
        ("send orders@nowhere", "`nowhere`"),
        ("relay orders@nowhere", "`nowhere`"),
    ]:
        error, message = attempts.ask(attempt)
        assert error == "InvalidDestinationException", attempt
        assert culprit in message, attempt

    assert attempts.ask("send orders") == ["done", ""]
    assert hq.receive("orders", 1) == ["send"]
    assert_nothing_left(hq)


@pytest.mark.parametrize("line", LINES)
def test_without_prefetch_every_poll_of_an_empty_queue_returns_and_the_next_gets_the_message(network, hq, line):
    # Each call is a drain, and one that went unanswered would block for a minute and then throw.
    poller = network.java("Poller", hq, line, url_options="?jms.prefetchPolicy.all=0", destination="orders")

    assert poller.ask(1000) == ["[]"]
    hq.send("orders", ["first", "second"])
    assert poller.ask(1) == ["[first]"]
    assert poller.ask(1) == ["[second]"]
    assert poller.ask(1) == ["[]"]

    poller.finish()
    assert_nothing_left(hq)
