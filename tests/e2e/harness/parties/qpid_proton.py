"""Qpid Proton, which writes and reads the AMQP fields that docs/clients.md names."""

import uuid

import proton

from . import NO_PREFIX, as_jms_message_id, map_body, without_none

BODIES = ["none", "object", "map", "bytes", "stream", "text"]
SERIALIZED = "application/x-java-serialized-object"
TYPES = {
    "string": str,
    "boolean": bool,
    "byte": proton.byte,
    "short": proton.short,
    "int": proton.int32,
    "long": int,
    "float": proton.float32,
    "double": float,
    "char": proton.char,
    "binary": bytes,
}
NAMES = {type(None): "null", memoryview: "binary", **{python: name for name, python in TYPES.items()}}
IDS = {"ID:AMQP_UUID:": uuid.UUID, "ID:AMQP_ULONG:": int, "ID:AMQP_BINARY:": bytes.fromhex, "ID:AMQP_STRING:": str}


def to_amqp(value):
    kind, content = value
    return None if kind == "null" else TYPES[kind](content)


def plain(content):
    return bytes(content) if isinstance(content, memoryview) else content


def from_amqp(content):
    return NAMES[type(content)], plain(content)


def id_to_amqp(text):
    for mark, convert in {**IDS, NO_PREFIX: str}.items():
        if text and text.startswith(mark):
            return convert(text.removeprefix(mark))
    return text


def id_from_amqp(identifier):
    match plain(identifier):
        case uuid.UUID():
            return f"ID:AMQP_UUID:{identifier}"
        case int():
            return f"ID:AMQP_ULONG:{int(identifier)}"
        case bytes():
            return f"ID:AMQP_BINARY:{identifier.hex().upper()}"
        case str() if identifier.startswith("ID:AMQP_"):
            return f"ID:AMQP_STRING:{identifier}"
    return identifier


def write(queue, message):
    properties = {name: to_amqp(value) for name, value in message["properties"].items()}
    kind, body = map_body(message["body"], to_amqp)
    reply_to = message.get("JMSReplyTo")
    annotations = {"x-opt-jms-msg-type": BODIES.index(kind)}
    if reply_to:
        annotations["x-opt-jms-reply-to"] = int(reply_to.startswith("topic:"))
    fields = {
        "address": queue,
        "durable": message["JMSDeliveryMode"] == 2,
        "id": id_to_amqp(message["JMSMessageID"]),
        "creation_time": message["JMSTimestamp"] / 1000,
        "correlation_id": id_to_amqp(message.get("JMSCorrelationID")),
        "reply_to": reply_to and reply_to.removeprefix("topic:"),
        "subject": message.get("JMSType"),
        "expiry_time": message["JMSExpiration"] / 1000 or None,
        "priority": message["JMSPriority"],
        "group_id": properties.pop("JMSXGroupID", None),
        "group_sequence": properties.pop("JMSXGroupSeq", None),
        "user_id": properties.pop("JMSXUserID", "").encode() or None,
        "content_type": SERIALIZED if kind == "object" else None,
        "annotations": {proton.symbol(name): proton.byte(number) for name, number in annotations.items()},
    }
    return proton.Message(body=body, inferred=True, properties=properties, **without_none(fields))


def read(message):
    jmsx = {
        "JMSXDeliveryCount": ("int", message.delivery_count + 1),
        "JMSXGroupID": message.group_id and ("string", message.group_id),
        "JMSXGroupSeq": ("int", message.group_sequence) if message.group_sequence else None,
        "JMSXUserID": ("string", bytes(message.user_id).decode()) if message.user_id else None,
    }
    kind = BODIES[message.annotations["x-opt-jms-msg-type"]]
    empty = {"bytes": b"", "map": {}, "stream": []}.get(kind)
    is_topic = message.annotations.get("x-opt-jms-reply-to") == 1
    headers = {
        "JMSDestination": message.address,
        "JMSDeliveryMode": 2 if message.durable else 1,
        "JMSMessageID": as_jms_message_id(id_from_amqp(message.id)),
        "JMSTimestamp": round(message.creation_time * 1000),
        "JMSCorrelationID": id_from_amqp(message.correlation_id),
        "JMSReplyTo": f"topic:{message.reply_to}" if is_topic else message.reply_to,
        "JMSRedelivered": message.delivery_count > 0,
        "JMSType": message.subject,
        "JMSExpiration": round(message.expiry_time * 1000),
        "JMSPriority": message.priority,
    }
    properties = {name: from_amqp(value) for name, value in (message.properties or {}).items()}
    body = map_body((kind, empty if message.body is None else plain(message.body)), from_amqp)
    return without_none(headers) | {"properties": properties | without_none(jmsx), "body": body}


class QpidProton:
    def __init__(self, network, router):
        self._connection = network.proton(router)

    def send(self, queue, messages):
        sender = self._connection.create_sender(queue)
        for message in messages:
            sender.send(write(queue, message))
        sender.close()
        return [{}] * len(messages)

    def receive(self, queue, count):
        receiver = self._connection.create_receiver(queue)
        messages = []
        for _ in range(count):
            messages.append(read(receiver.receive()))
            receiver.accept()
        receiver.close()
        return messages
