"""The log as JSON."""

import json
import signal

from harness.deployed import apus


def test_every_line_is_an_object_and_a_message_stays_text(network):
    router = network.router("hq", queues={'say "tea"': {}}, trace={"queue": "*"})
    router.environment["APUS_LOG_FORMAT"] = "json"
    router.start().send('say "tea"', ["two"])
    router.process.send_signal(signal.SIGHUP)
    router.stop()

    lines = [json.loads(line) for line in router.process.log]
    assert all({"timestamp", "level", "message", "target"} <= line.keys() for line in lines)
    assert any(line["message"].startswith("router hq is ready") and line["level"] == "INFO" for line in lines)
    assert any(line["target"].startswith("apus_trace") and "tea" in json.dumps(line) for line in lines)


def test_the_reason_for_a_failed_start_is_json_at_any_level(tmp_path):
    result = apus("run", "--log-format", "json", "--config", tmp_path / "absent.yaml", status=1, APUS_LOG="off")
    line = json.loads(result.stderr)
    assert line["level"] == "ERROR"
    assert "absent.yaml" in line["message"]
