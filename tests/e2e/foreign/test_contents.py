"""Bodies, headers and properties, compared between real JMS clients on both sides."""

import re

import pytest

from harness.ledger import receipts

COUNT = 12
BODIES = ["text", "bytes", "map", "stream", "object", "none"]
BIRD = "🐦"
# A broker or a bridge has the right to set these.
INCIDENTAL = ("JMSDestination", "JMSDeliveryTime", "JMSXUserID", "JMS_")
OBJECTS = ["java.math.*", "java.lang.Number"]
# Each provider rounds the lifetime that is left, and counts it from its own send.
EXPIRY_SLACK_MS = 60_000


def fields(description):
    found = dict(field.split("=", 1) for field in description.split("|"))
    for header, carrier in [("JMSMessageID", "ApusMessageId"), ("JMSTimestamp", "ApusTimestamp")]:
        if carrier in found:
            found[header] = found.pop(carrier).partition(":")[2]
    found["JMSReplyTo"] = re.search(r"Queue:.*?(\w+@\w+)", found["JMSReplyTo"])[1]
    return {name: value for name, value in found.items() if not name.startswith(INCIDENTAL)}


def bird_as_carried(broker, queue):
    """ActiveMQ's own clients garble a character beyond 16 bits in a property or a map, with no bridge between."""
    broker.send(queue, "", bird=BIRD)
    return broker.take(queue, 1)[0].getStringProperty("bird")


def assert_same(producer, consumer, bird, count=COUNT):
    sent = [fields(description) for _, description in producer.finish().events("confirmed")]
    received = [fields(receipt.description) for receipt in receipts(consumer.wait_for("received", count).finish())]
    for one, other in zip(sent, received, strict=True):
        assert abs(int(one.pop("JMSExpiration")) - int(other.pop("JMSExpiration"))) < EXPIRY_SLACK_MS
        if not one["body"].startswith("stream"):
            one["body"] = one["body"].replace(BIRD, bird)
        assert other == one | {"aString": one["aString"].replace(BIRD, bird)}
    assert {message["body"].split()[0] for message in received} == set(BODIES[:count])


@pytest.mark.joram
def test_every_kind_of_message_survives_both_ways(network, site, broker):
    queue = broker.new("queue")
    router = site.bridge("legacy", queue, allowed_classes=OBJECTS if broker.driver == "jms" else None).start()
    there = {"network": network, "destination": broker.lookup_name(queue)}
    here = {"router": router, "destination": "legacy"}
    bird = bird_as_carried(broker, queue)

    assert_same(network.java("Producer", count=COUNT, **here), broker.java("Consumer", **there), bird)
    # RabbitMQ refuses Qpid JMS's own message without a body.
    count = BODIES.index("none") if broker.name == "rabbitmq" else COUNT
    assert_same(broker.java("Producer", count=count, **there), network.java("Consumer", **here), bird, count)


def test_a_large_message_survives_both_ways(site, broker):
    router = site.bridge("legacy", broker.new("queue")).start()
    body = "".join(map(str, range(500_000)))

    router.send("legacy", [body, "small"])

    assert router.receive("legacy", 2) == [body, "small"]
