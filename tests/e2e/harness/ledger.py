"""Accounts for every message that a producer sent."""

from collections import Counter
from itertools import pairwise
from typing import NamedTuple

from .waiting import wait_until


class Receipt(NamedTuple):
    number: int
    description: str
    redelivered: bool
    delivery_count: int
    connection: int


def receipts(consumer):
    return [
        Receipt(int(number), description, redelivered == "true", int(count), int(connection))
        for number, description, redelivered, count, connection in consumer.events("received")
    ]


def numbers(consumer):
    return [receipt.number for receipt in receipts(consumer)]


def assert_nothing_left(*routers, drops=None):
    """Once the lanes are empty nothing more can arrive, so empty queues then prove that no copy is left."""
    for router in routers:
        wait_until(lambda router=router: router.backlog() == 0, f"the lanes of {router.name} are empty")
    for router in routers:
        wait_until(
            lambda router=router: not any(queue["messages"] for queue in router.show("queues")),
            f"the queues of {router.name}, dlq included, are empty",
        )
        assert router.drops() == (drops or {})


def assert_accounted_for(confirmed, **fates):
    """Each confirmed body met exactly one of the fates, such as `consumed` or `dead_lettered`, and met it once."""
    found = Counter(body for bodies in fates.values() for body in bodies)
    expected = Counter(map(str, confirmed))
    assert list(expected - found) == [], "confirmed messages were lost"
    assert list(found - expected) == [], "messages were repeated, or never sent"


def assert_delivered(producer, consumer, consumer_was_cut_off=False):
    """Every confirmed message arrived unchanged and in order, and one in doubt arrived or did not.

    Nothing arrived twice, unless the consumer's router died before an acknowledgement was synced.
    Then the message comes again on a later connection, and says so.
    """
    confirmed = {int(number): description for number, description in producer.events("confirmed")}
    in_doubt = {int(number) for (number,) in producer.events("in-doubt")}
    received = receipts(consumer)

    first = {}
    for receipt in received:
        if receipt.number in first:
            assert consumer_was_cut_off, f"message {receipt.number} arrived twice"
            assert receipt.redelivered, f"message {receipt.number} came again, not marked as redelivered"
        first.setdefault(receipt.number, receipt)
        if receipt.number in confirmed:
            assert receipt.description == confirmed[receipt.number]

    assert sorted(confirmed.keys() - first.keys()) == [], "confirmed messages were lost"
    assert sorted(first.keys() - confirmed.keys() - in_doubt) == [], "messages arrived that nobody sent"
    assert [(a, b) for a, b in pairwise(first) if a > b] == [], "messages overtook others"
    backwards = [
        (a.number, b.number) for a, b in pairwise(received) if a.connection == b.connection and a.number >= b.number
    ]
    assert backwards == [], "one connection got messages twice or out of order"
