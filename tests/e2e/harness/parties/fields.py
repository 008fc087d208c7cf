"""The names that the gRPC API and JSON Lines both have for headers and JMSX properties."""

from . import NO_PREFIX, as_jms_message_id, without_none

HEADERS = {
    "JMSDestination": "destination",
    "JMSMessageID": "message_id",
    "JMSTimestamp": "timestamp_ms",
    "JMSCorrelationID": "correlation_id",
    "JMSReplyTo": "reply_to",
    "JMSType": "type",
    "JMSExpiration": "expiration_ms",
    "JMSPriority": "priority",
}
JMSX = {
    "JMSXDeliveryCount": ("int", "delivery_count"),
    "JMSXGroupID": ("string", "group_id"),
    "JMSXGroupSeq": ("int", "group_sequence"),
    "JMSXUserID": ("string", "user_id"),
}


def write(message):
    """Returns those fields, and the remaining properties."""
    properties = dict(message["properties"])
    fields = {field: message.get(header) for header, field in HEADERS.items()}
    fields["message_id"] = fields["message_id"].removeprefix(NO_PREFIX)
    fields |= {field: properties.pop(name)[1] for name, (_, field) in JMSX.items() if name in properties}
    return without_none(fields), properties


def read(fields, properties):
    headers = without_none({header: fields.get(field) for header, field in HEADERS.items()})
    jmsx = {name: (kind, fields[field]) for name, (kind, field) in JMSX.items() if fields.get(field) is not None}
    return headers | {
        "JMSMessageID": as_jms_message_id(fields["message_id"]),
        "JMSExpiration": fields.get("expiration_ms") or 0,
        "properties": properties | jmsx,
    }
