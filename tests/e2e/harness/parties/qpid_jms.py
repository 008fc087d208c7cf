"""Qpid JMS, by way of the Java program Correspondent."""

from base64 import b64decode, b64encode

NUMBERS = ["JMSDeliveryMode", "JMSTimestamp", "JMSExpiration", "JMSPriority"]
SET_BY_SEND = ["JMSMessageID", "JMSTimestamp", "JMSExpiration"]
PARSERS = {
    **dict.fromkeys(["byte", "short", "int", "long"], int),
    **dict.fromkeys(["float", "double"], float),
    **dict.fromkeys(["binary", "bytes", "object"], b64decode),
    **dict.fromkeys(["string", "char", "text"], str),
    **dict.fromkeys(["null", "none", "map", "stream"], lambda _: None),
    "boolean": lambda text: text == "true",
}


def spell(value):
    kind, content = value
    if isinstance(content, bytes):
        content = b64encode(content).decode()
    return f"{kind}:{str(content).replace('inf', 'Infinity') if isinstance(content, float) else content}"


def parse(text):
    kind, content = text.split(":", 1)
    return kind, PARSERS[kind](content)


def group(fields, prefix):
    """Takes the values out whose names have the prefix."""
    return {name.removeprefix(prefix): parse(fields.pop(name)) for name in list(fields) if name.startswith(prefix)}


class QpidJms:
    def __init__(self, network, router, line):
        self._program = network.java("Correspondent", router, line)

    def send(self, queue, messages):
        return [self._send(queue, **message) for message in messages]

    def receive(self, queue, count):
        return [self._receive(queue) for _ in range(count)]

    def _ask(self, *words):
        fields = dict(field.split("=", 1) for field in self._program.ask("\t".join(words)))
        return fields | {name: int(fields[name]) for name in NUMBERS}

    def _send(self, queue, properties, body, **fields):
        kind, content = body
        elements = content.items() if kind == "map" else enumerate(content) if kind == "stream" else []
        fields["body"] = f"{kind}:" if kind in ("map", "stream") else spell(body)
        fields |= {f"property.{name}": spell(value) for name, value in properties.items()}
        fields |= {f"element.{name}": spell(value) for name, value in elements}
        sent = self._ask("send", queue, *(f"{name}={value}" for name, value in fields.items()))
        # Qpid JMS does not let an application name its user.
        kept = {name: value for name, value in properties.items() if name != "JMSXUserID"}
        return {name: sent[name] for name in SET_BY_SEND} | {"properties": kept}

    def _receive(self, queue):
        fields = self._ask("receive", queue)
        properties, elements = group(fields, "property."), group(fields, "element.")
        kind, content = parse(fields["body"])
        body = kind, {"map": elements, "stream": list(elements.values())}.get(kind, content)
        return fields | {"JMSRedelivered": fields["JMSRedelivered"] == "true", "properties": properties, "body": body}
