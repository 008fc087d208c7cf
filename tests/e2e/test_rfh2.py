"""RFH2 headers, checked against IBM's own class com.ibm.mq.headers.MQRFH2."""

import json
import os
import subprocess
from base64 import b64decode, b64encode

from harness import built
from harness.java import JVM_OPTIONS
from harness.waiting import PATIENCE

ENCODINGS = {"big-endian": 273, "little-endian": 546}
ASCII, EBCDIC = 1208, 500


def ask_ibm(questions):
    class_path = os.pathsep.join([str(built("rfh2/classes")), str(built("rfh2/lib") / "*")])
    command = ["java", *JVM_OPTIONS, "-cp", class_path, "Oracle"]
    result = subprocess.run(command, input="\n".join(questions), capture_output=True, text=True, timeout=2 * PATIENCE)
    assert result.returncode == 0, result.stderr
    answers = result.stdout.splitlines()
    assert len(answers) == len(questions)
    return answers


def take(router, count, *options):
    lines = router.command("receive", "orders", "--json", "--count", count, *options).stdout.splitlines()
    return [json.loads(line) for line in lines]


def test_ibm_reads_what_apus_writes_in_both_byte_orders(hq):
    # Each as Apus is given it, and with the class and the text that Java has for it.
    text = " a<b&\"c' ]]> \t\né😀 "
    values = {
        "string": (text, "String", text.encode()),
        "empty": ("", "String", b""),
        "nothing": (None, "null", b"null"),
        "boolean": (True, "Boolean", b"true"),
        "byte": ({"byte": -8}, "Byte", b"-8"),
        "short": ({"short": -16}, "Short", b"-16"),
        "int": (32, "Integer", b"32"),
        "long": (2**63 - 1, "Long", b"9223372036854775807"),
        "float": ({"float": 0.1}, "Float", b"0.1"),
        "double": (1e300, "Double", b"1.0E300"),
        "nan": ({"double": "NaN"}, "Double", b"NaN"),
        "infinite": ({"float": "-inf"}, "Float", b"-Infinity"),
        "binary": ({"binary": "Aas="}, "byte[]", b"\x01\xab"),
        "char": ({"char": "c"}, "Character", b"c"),
    }
    properties = {"topic": "sales.eu"} | {name: value for name, (value, *_) in values.items()}
    record = {"body": "café", "properties": properties, "type": "order", "reply_to": "replies@hq"}
    for order in ENCODINGS:
        hq.command("send", "orders", "--json", "--rfh2", "--byte-order", order, lines=[json.dumps(record)])
    sent = list(zip(ENCODINGS.values(), take(hq, 2), strict=True))

    answers = ask_ibm([f"read {encoding} {message['body']}" for encoding, message in sent])
    for encoding, answer in zip(ENCODINGS.values(), answers, strict=True):
        fields, data, *elements = answer.split(" ")
        assert (fields, b64decode(data).decode()) == (f"MQSTR/{encoding}/1208", "café")
        read = {name: (kind, b64decode(text)) for name, kind, text in (element.split(":") for element in elements)}
        assert read == {
            "psc.Command": ("String", b"Publish"),
            "psc.Topic": ("String", b"sales/eu"),
            "mcd.Msd": ("String", b"jms_text"),
            "mcd.Type": ("String", b"order"),
            "jms.Rto": ("String", b"queue://hq/replies"),
        } | {f"usr.{name}": (kind, text) for name, (_, kind, text) in values.items()}


def test_apus_reads_what_ibm_writes_in_each_byte_order_and_character_set(network):
    hq = network.router("hq", queues={"orders": {}}, topics={"sales.>": {}}).start()
    registration = ["--client-id", "c", "--name", "n", "--topic", "sales.eu", "--queue", "orders"]
    hq.command("subscription", "register", *registration)
    questions = [
        f"write {encoding} {header_charset} {folder_charset}"
        for encoding in ENCODINGS.values()
        for header_charset in [ASCII, EBCDIC]
        for folder_charset in [1208, 1200, 13488, 17584]
    ]
    bodies = [b64encode(b64decode(header) + "café".encode()).decode() for header in ask_ibm(questions)]
    records = [json.dumps({"body": body, "body_type": "bytes"}) for body in bodies]

    hq.command("send", "sys$publish", "--json", lines=records)
    published = take(hq, len(records), "--selector", "Root.MQRFH2.usr.int = 32")
    hq.command("send", "orders", "--json", lines=records)
    unwrapped = take(hq, len(records), "--rfh2")

    assert [message["properties"].pop("topic") for message in unwrapped] == ["sales.eu"] * len(records)
    for message in published + unwrapped:
        assert (message["body"], message["type"], message["correlation_id"]) == ("café", "order", "c-1")
        assert message["reply_to"].removeprefix("queue:") == "replies"
        assert message["properties"] == {
            "string": " a<b&\"c' é😀 ",
            "boolean": True,
            "byte": -8,
            "short": -16,
            "int": 32,
            "long": -(2**63),
            "float": 1.5,
            "double": 1e300,
            "infinite": {"double": "-inf"},
            "binary": {"binary": "Aas="},
            "char": "c",
        }
        named = {kind: kind for kind in ["byte", "short", "float", "double", "char"]}
        assert message["property_types"] == named | {"long": f"long:{-(2**63)}"}
