"""`apus send --json` and `apus receive --json`."""

import json
import math
from base64 import b64decode, b64encode

from ..waiting import PATIENCE
from . import fields, map_body

UNLISTED_TYPES = {str: "string", bool: "boolean", int: "int", type(None): "null"}


def encode(content):
    return b64encode(content).decode() if isinstance(content, bytes) else content


def to_json(value):
    kind, content = value
    if kind in UNLISTED_TYPES.values():
        return content
    return {kind: str(content) if isinstance(content, float) and math.isinf(content) else encode(content)}


def from_json(content, listed):
    if isinstance(content, dict):
        [(kind, text)] = content.items()
        return kind, b64decode(text) if kind == "binary" else float(text)
    return (listed.partition(":")[0] if listed else UNLISTED_TYPES[type(content)]), content


def typed(values, types):
    return {name: from_json(value, (types or {}).get(name)) for name, value in values.items()}


def write(message):
    record, properties = fields.write(message)
    kind, body = map_body(message["body"], to_json)
    return record | {
        "persistent": message["JMSDeliveryMode"] == 2,
        "properties": {name: to_json(value) for name, value in properties.items()},
        "body_type": None if kind == "none" else kind,
        "body": encode(body),
    }


def read(record):
    kind, body, types = record["body_type"] or "none", record["body"], record.get("body_types")
    if kind in ("bytes", "object"):
        body = b64decode(body)
    elif kind == "map":
        body = typed(body, types)
    elif kind == "stream":
        body = list(map(from_json, body, types or [None] * len(body)))
    return fields.read(record, typed(record["properties"], record.get("property_types"))) | {
        "JMSDeliveryMode": 2 if record["persistent"] else 1,
        "JMSRedelivered": record["redelivered"],
        "body": (kind, body),
    }


class Cli:
    def __init__(self, _network, router):
        self._router = router

    def send(self, queue, messages):
        self._router.command("send", queue, "--json", lines=[json.dumps(write(message)) for message in messages])
        return [{}] * len(messages)

    def receive(self, queue, count):
        result = self._router.command("receive", queue, "--json", "--count", count, "--idle-timeout", f"{PATIENCE}s")
        return [read(json.loads(line)) for line in result.stdout.splitlines()]
