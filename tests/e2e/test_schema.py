"""The JSON Schema, in an independent validator, agrees with `apus check`."""

import json
import os
import re
import subprocess
from pathlib import Path

import pytest
from jsonschema import Draft7Validator
from ruamel.yaml import YAML

from harness.router import binary
from harness.waiting import PATIENCE

TOP = Path(__file__).parents[2]
VARIABLES = {"ON": "true", "N": "5", "MODE": "block", "SITE": "shop"}
BRIDGE = "url: 'amqp://127.0.0.1', destination: 'queue:a'"

RIGHT = [
    "auto-create: ${ON}",
    "auto-create: 'True'",
    "duplicate-window: ${N}",
    "duplicate-window: '0'",
    "max-message-size: ${N}MiB",
    "max-message-size: 1.5 mb",
    "amqp: { listen: '127.0.0.1:${N}', idle-timeout: 1h 30min, advertise: 'amqps://[::1]:5671?a.b=c' }",
    "grpc: { listen: '[::1]:0' }",
    "topics: { a.*.>: { slow-subscriber: '${MODE}' } }",
    "queues:\n  audit:\n  007: {}\n  'bücher und mehr': { max-bytes: , global: }",
    "queues: { a: &a { max-messages: 1 }, b: { <<: *a, dead-letter-queue: 'queue:x@${SITE}' } }",
    "amqp:\nqueues:\nad-hoc-topic-prefixes:\ninclude:",
    "auth: { users: { a: { password: 1234, groups: [7] } }, groups: { 7: { send: ['>@*', 'topic:a.*', REPLY_*] } } }",
    "routing: { static-routes: { münchen: }, links: { '*': { accept: { include: }, max-bandwidth: 8KiB } } }",
    "routing: { connectors: { a: { url: 'https://${SITE}:4100' }, b: { url: 'http://[::1]:1/', cost: 2 } } }",
    "jndi: { aliases: { 1: 2, a: b@c, d: { to: e@f, type: connection-factory, shared: '${ON}' } } }",
    "jndi: { remote-queues: [a@b, a@b], connection-factories: { F: { options: { jms.a: 1, jms.b: true } } } }",
    "bridges: { local: [{ source: 'topic:a.>', targets: [{ to: 'queue:b', selector: }] }] }",
    f"bridges: {{ foreign: {{ a: {{ {BRIDGE}, selector: true, reconnect: [{{ every: 1s }}] }} }} }}",
    "trace: { jndi: '*', queue: 7, bridge: }",
]

WRONG = [
    "queus: {}",
    "queues: { a: { max-mesages: 1 } }",
    "queues: [a]",
    "queues: { a@b: {} }",
    "queues: { sys$x: {} }",
    "queues: { a: { max-messages: 0 } }",
    "queues: { a: { max-messages: '1,000' } }",
    "queues: { a: { consumer-mode: single } }",
    "topics: { a.>.b: {} }",
    "topics: { a: { dead-letter-queue: 'topic:a@b' } }",
    "auto-create: yes",
    "auto-create:",
    "auto-create: $${ON}",
    "duplicate-window: -1",
    "duplicate-window: 4294967296",
    "max-message-size: 100",
    "max-message-size: 0MiB",
    "max-message-size: 5 megabytes",
    "include: other.yaml",
    "amqp: { listen: 5672 }",
    "amqp: { listen: 'localhost:5672' }",
    "amqp: { listen: '127.0.0.1:65536' }",
    "amqp: { idle-timeout: 30 }",
    "amqp: { idle-timeout: 30S }",
    "amqp: { advertise: 'amqp://a:b@c' }",
    "auth: { users: { a: { password: [b] } } }",
    "auth: { groups: { a: { send: ['ord*ers'] } } }",
    "routing: { connectors: { a: } }",
    "routing: { connectors: { a: { cost: 1 } } }",
    "routing: { connectors: { a: { url: 'http://a' } } }",
    "routing: { static-routes: { a b: {} } }",
    "routing: { links: { a: { max-bandwidth: } } }",
    "jndi: { aliases: { a: } }",
    "jndi: { aliases: { a: { to: b, shard: true } } }",
    "jndi: { remote-queues: [a] }",
    "jndi: { replications: { a: { url: 'http://a' } } }",
    "bridges: { local: [{ source: 'queue:a', targets: [] }] }",
    f"bridges: {{ foreign: {{ a: {{ {BRIDGE}, reconnect: [] }} }} }}",
    "bridges: { foreign: { a: { url: 'amqp://127.0.0.1', destination: a } } }",
    "trace: { jndi: true }",
    "trace: { jndi: Off }",
]


def as_json(text):
    """Each document of a YAML 1.2 text as an editor validates it, with every key as text."""
    return [json.loads(json.dumps(document)) for document in YAML(typ="safe", pure=True).load_all(text)]


@pytest.fixture(scope="module")
def validator():
    printed = subprocess.run([binary(), "schema"], capture_output=True, check=True, timeout=PATIENCE)
    schema = json.loads(printed.stdout)
    Draft7Validator.check_schema(schema)
    return Draft7Validator(schema)


def check(directory, text, *options):
    (directory / "hq.yaml").write_text(text, encoding="utf-8")
    command = [binary(), "check", "--config", directory / "hq.yaml", *options]
    return subprocess.run(command, env=os.environ | VARIABLES, capture_output=True, encoding="utf-8", timeout=PATIENCE)


@pytest.mark.parametrize("keys", RIGHT)
def test_it_accepts_what_the_router_accepts_and_prints(validator, tmp_path, keys):
    checked = check(tmp_path, f"router: hq\n{keys}", "--print")
    assert checked.returncode == 0, checked.stderr
    for text in f"router: hq\n{keys}", checked.stdout:
        validator.validate(*as_json(text))


@pytest.mark.parametrize("keys", WRONG)
def test_it_refuses_what_the_router_refuses(validator, tmp_path, keys):
    assert check(tmp_path, f"router: hq\n{keys}").returncode == 1
    assert not validator.is_valid(*as_json(f"router: hq\n{keys}"))


@pytest.mark.parametrize("fragment", ["queues: { orders: {} }", "---\n# nothing yet"])
def test_it_accepts_a_file_that_is_only_included(validator, tmp_path, fragment):
    (tmp_path / "more.yaml").write_text(fragment)
    assert check(tmp_path, "router: hq\ninclude: [more.yaml]").returncode == 0
    validator.validate(*as_json(fragment))


def configurations(text, sections):
    """Those in a YAML text, which may be another tool's, or a Kubernetes ConfigMap that holds some."""
    for document in as_json(text):
        if isinstance(document, dict) and document.get("kind") == "ConfigMap":
            for name, content in document["data"].items():
                if name.endswith(".yaml"):
                    yield from configurations(content, sections)
        elif isinstance(document, dict) and sections & document.keys():
            yield document


def test_it_accepts_every_example(validator):
    texts = [(file, file.read_text()) for file in (TOP / "deploy").rglob("*.yaml")]
    for page in [TOP / "README.md", *(TOP / "docs").glob("*.md")]:
        texts += [(page, block) for block in re.findall(r"^```yaml\n(.*?)^```", page.read_text(), re.M | re.S)]
    # Prometheus and Compose have keys of these names too.
    sections = validator.schema["properties"].keys() - {"global", "include"}
    examples = [(file, example) for file, text in texts for example in configurations(text, sections)]
    faults = [(file.name, e.json_path, e.message) for file, example in examples for e in validator.iter_errors(example)]
    assert faults == []
    assert len(examples) > 20
