"""Every kind of client sends to every other, with every header, property type and body type."""

import math

import pytest

from harness.native import Native, api
from harness.network import Network
from harness.parties.cli import Cli
from harness.parties.grpcio import Grpcio, GrpcioProperties
from harness.parties.qpid_jms import QpidJms
from harness.parties.qpid_proton import QpidProton
from harness.waiting import wait_until

PARTIES = {
    "jakarta": lambda network, router: QpidJms(network, router, "jakarta"),
    "javax": lambda network, router: QpidJms(network, router, "javax"),
    "proton": QpidProton,
    "grpcio": Grpcio,
    "grpcio_properties": GrpcioProperties,
    "cli": Cli,
}
JMS = {"jakarta", "javax"}

PROPERTIES = {
    "aString": ("string", 'Grüße 🐦 "a=b"'),
    "anEmptyString": ("string", ""),
    "aBoolean": ("boolean", False),
    "aByte": ("byte", -128),
    "aShort": ("short", 32767),
    "anInt": ("int", -(2**31)),
    "aLong": ("long", 2**63 - 1),
    "aSmallLong": ("long", 1),
    "aFloat": ("float", 1.5),
    "aDouble": ("double", 0.1),
    "aWholeDouble": ("double", 2.0),
    "anInfinity": ("double", -math.inf),
    "aNull": ("null", None),
}
# JMS has these in maps and streams, but not as properties.
BEYOND_PROPERTIES = {"aChar": ("char", "é"), "someBytes": ("binary", b"\0\xff")}
ELEMENTS = PROPERTIES | BEYOND_PROPERTIES
BODIES = [
    ("text", "Liebe Kundin № 1 🐦"),
    ("text", ""),
    ("bytes", bytes(range(256))),
    ("bytes", b""),
    ("map", ELEMENTS),
    ("map", {}),
    ("stream", list(ELEMENTS.values())),
    ("stream", []),
    ("object", b"\xac\xed\x00\x05t\x00\x03tea"),
    ("none", None),
]
MESSAGE_IDS = [
    "ID:till-1",
    "ID:AMQP_NO_PREFIX:order-17",
    "ID:AMQP_UUID:0a1b2c3d-0000-4000-8000-00000000abcd",
    "ID:AMQP_ULONG:18446744073709551615",
    "ID:AMQP_BINARY:00FE",
    "ID:AMQP_STRING:ID:AMQP_ULONG:7",
]
CORRELATION_IDS = ["order-17", *(text for text in MESSAGE_IDS if "NO_PREFIX" not in text)]


def samples(with_jms):
    """Their priorities fall, so that they arrive in order. The last sets no header that it need not."""
    jmsx = {"JMSXGroupID": ("string", "till"), "JMSXGroupSeq": ("int", 2), "JMSXUserID": ("string", "ann")}
    for index, body in enumerate(BODIES):
        is_full = index < len(BODIES) - 1
        optional = {
            "JMSCorrelationID": CORRELATION_IDS[index % len(CORRELATION_IDS)],
            "JMSReplyTo": ["receipts@shop", "topic:sales.eu"][index % 2],
            "JMSType": "order",
        }
        yield {
            "JMSDeliveryMode": 1 + index % 2,
            "JMSMessageID": MESSAGE_IDS[index] if index < len(MESSAGE_IDS) else f"ID:till-{index}",
            "JMSTimestamp": 1_700_000_000_000,
            "JMSExpiration": 4_000_000_000_000 if is_full else 0,
            "JMSPriority": 9 - index,
            **(optional if is_full else {}),
            "properties": (PROPERTIES if with_jms else ELEMENTS) | jmsx if is_full else {},
            "body": body,
        }


def as_delivered(message, queue, count):
    properties = message["properties"] | {"JMSXDeliveryCount": ("int", count)}
    return message | {"JMSDestination": queue, "JMSRedelivered": count > 1, "properties": properties}


@pytest.fixture(scope="module")
def shared_network(tmp_path_factory):
    with Network(tmp_path_factory.mktemp("mapping")) as network:
        yield network


@pytest.fixture(scope="module")
def router(shared_network):
    return shared_network.router("hq", auto_create=True, ad_hoc_topic_prefixes=["REPLY_"]).start()


@pytest.fixture(scope="module")
def parties(shared_network, router):
    return {name: start(shared_network, router) for name, start in PARTIES.items()}


@pytest.mark.parametrize("receiver", PARTIES)
@pytest.mark.parametrize("sender", PARTIES)
def test_nothing_is_lost_in_translation(router, parties, sender, receiver):
    queue, messages = f"{sender}.{receiver}", list(samples(with_jms=bool({sender, receiver} & JMS)))

    set_by_sender = parties[sender].send(queue, messages)
    # JMS does not wait for the router to take a message that is not persistent.
    wait_until(lambda: router.queue(queue)["messages"] == len(messages), "all have arrived")
    received = parties[receiver].receive(queue, len(messages))

    for message, own, actual in zip(messages, set_by_sender, received, strict=True):
        assert actual == as_delivered(message | own, queue, 1)


@pytest.mark.parametrize("receiver", PARTIES)
def test_a_redelivery_is_marked_and_counted(network, router, parties, receiver):
    queue, message = f"again.{receiver}", next(samples(with_jms=True))
    parties["grpcio"].send(queue, [message])
    consumer = Native(network, router).consumer(queue)
    consumer.take(api.OUTCOME_FAILED)
    consumer.close()

    assert parties[receiver].receive(queue, 1) == [as_delivered(message, queue, 2)]


def test_a_message_from_ultra_messaging_reaches_jms_as_text_with_a_reply_topic(network, router, parties):
    carried = {"LBMMessageType": ("int", 0), "JMSReplyToType": ("int", 1), "JMSTopicType": ("string", "UME")}
    properties = {name: {kind: value} for name, (kind, value) in carried.items()}
    properties["JMSReplyToName"] = {"string": "REPLY_17"}

    Native(network, router).send("lbm", {"untyped": "Grüße".encode(), "properties": properties})

    [message] = parties["jakarta"].receive("lbm", 1)
    assert (message["body"], message["JMSReplyTo"]) == (("text", "Grüße"), "topic:REPLY_17")
    assert message["properties"] == carried | {"JMSXDeliveryCount": ("int", 1)}
