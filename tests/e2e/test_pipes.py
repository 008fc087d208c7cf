"""The pipe commands on a terminal, and on the destinations of a foreign bridge."""

import contextlib
import json
import os
import pty
import subprocess

from harness.router import PORTS, binary
from harness.waiting import PATIENCE


def on_a_terminal(router, *arguments):
    ours, theirs = pty.openpty()
    command = [binary(), *map(str, arguments), "--url", f"http://{router.host}:{PORTS['grpc']}"]
    with open(ours, "rb", buffering=0) as screen:
        with open(theirs, "wb") as terminal:
            environment = {**os.environ, "TERM": "xterm"}
            subprocess.run(command, stdout=terminal, stderr=terminal, env=environment, check=True, timeout=PATIENCE)
        shown = b""
        # A terminal reports its end as an error.
        with contextlib.suppress(OSError):
            while chunk := screen.read(4096):
                shown += chunk
    return shown.decode()


def test_a_terminal_shows_progress_and_no_control_characters_of_a_body(hq, tmp_path):
    file = tmp_path / "input"
    file.write_text("\x1b[2Jtea\ncoffee\n")
    assert "15 B of 15 B, 2 confirmed" in on_a_terminal(hq, "send", "orders", "--file", file)
    assert hq.command("send", "orders", "--file", file).stderr == ""
    assert on_a_terminal(hq, "receive", "orders", "--count", 1) == "\\u{1b}[2Jtea\r\n"


def test_a_foreign_queue_is_sent_to_and_received_from_by_its_local_name(network, hq):
    bridge = {"url": hq.amqp_url, "destination": "queue:orders"}
    shop = network.router("shop", queues={"local": {}}, bridges={"foreign": {"legacy": bridge}}).start()
    records = [{"body": {"n": number}, "properties": {"n": number}} for number in range(6)]
    shop.command("send", "legacy", "--json", "--batch", 2, lines=map(json.dumps, records[:4]))
    shop.command("send", "legacy", "--json", "--batch", 0, lines=map(json.dumps, records[4:]))
    hq.wait_for_depth("orders", 6)

    assert shop.receive("legacy", 2) == ['{"n":0}', '{"n":1}']
    shop.command("receive", "legacy", "--to", "local", "--count", 4)
    moved = map(json.loads, shop.command("browse", "local", "--json").stdout.splitlines())
    assert [{"body": message["body"], "properties": message["properties"]} for message in moved] == records[2:]
    hq.wait_for_depth("orders", 0)
