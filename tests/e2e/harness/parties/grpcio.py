"""Python's grpcio, with the headers as fields or as properties."""

from ..native import Native
from . import fields, map_body

HEADER_TYPES = {"JMSDeliveryMode": "int", "JMSPriority": "int", "JMSTimestamp": "long", "JMSExpiration": "long"}


def to_proto(value):
    kind, content = value
    return {} if kind == "null" else {kind: content}


def from_proto(value):
    kind = value.WhichOneof("kind")
    return (kind, getattr(value, kind)) if kind else ("null", None)


def write(properties, body):
    kind, content = map_body(body, to_proto)
    bodies = {"none": {}, "map": {"map": {"entries": content}}, "stream": {"stream": {"items": content}}}
    return {"properties": {name: to_proto(value) for name, value in properties.items()}} | bodies.get(
        kind, {kind: content}
    )


def read(message):
    """Returns the properties and the body."""
    kind = message.WhichOneof("body")
    content = {"map": message.map.entries, "stream": message.stream.items}.get(kind, kind and getattr(message, kind))
    properties = {name: from_proto(value) for name, value in message.properties.items()}
    return properties, map_body((kind or "none", content), from_proto)


class Grpcio:
    OPTIONS = ()

    def __init__(self, network, router):
        self._client = Native(network, router)

    def send(self, queue, messages):
        self._client.send(queue, *map(self._write, messages))
        return [{}] * len(messages)

    def receive(self, queue, count):
        return [self._read(message) for message in self._client.receive(queue, count, **dict(self.OPTIONS))]

    def _write(self, message):
        headers, properties = fields.write(message)
        return {**headers, "delivery_mode": message["JMSDeliveryMode"], **write(properties, message["body"])}

    def _read(self, message):
        properties, body = read(message)
        return fields.read({field.name: value for field, value in message.ListFields()}, properties) | {
            "JMSDeliveryMode": message.delivery_mode,
            "JMSRedelivered": message.delivery_count > 1,
            "body": body,
        }


class GrpcioProperties(Grpcio):
    """Uses no field for a header, as a program from Ultra Messaging would."""

    OPTIONS = (("headers_as_properties", True),)

    def _write(self, message):
        names = [name for name in message if name.startswith("JMS")]
        headers = {name: (HEADER_TYPES.get(name, "string"), message[name]) for name in names}
        return write(message["properties"] | headers, message["body"])

    def _read(self, message):
        properties, body = read(message)
        headers = {}
        for name in [name for name in properties if name.startswith("JMS") and not name.startswith("JMSX")]:
            kind, headers[name] = properties.pop(name)
            assert kind == {**HEADER_TYPES, "JMSRedelivered": "boolean"}.get(name, "string"), name
        if headers.get("JMSReplyTo", "").startswith("topic:"):
            assert headers.pop("JMSReplyToName") == headers["JMSReplyTo"].removeprefix("topic:")
        return headers | {"properties": properties, "body": body}
