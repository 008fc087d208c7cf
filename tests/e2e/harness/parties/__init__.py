"""The clients of the mapping's matrix. Each translates between its own messages and one neutral form.

That is a dictionary with the ten headers under their JMS names, where they are set, then `properties` and `body`.
A value is a pair of its type and itself, and so is a body. Ids are written as Qpid JMS shows them.

`send(queue, messages)` returns, for each message, what the client insists on setting itself.
`receive(queue, count)` returns messages.
"""

NO_PREFIX = "ID:AMQP_NO_PREFIX:"


def as_jms_message_id(text):
    return text if text.startswith("ID:") else NO_PREFIX + text


def without_none(fields):
    return {name: value for name, value in fields.items() if value is not None}


def map_body(body, convert):
    """Converts the elements of a map or a stream, and leaves other bodies as they are."""
    kind, content = body
    if kind == "map":
        return kind, {name: convert(value) for name, value in content.items()}
    return kind, [convert(value) for value in content] if kind == "stream" else content
