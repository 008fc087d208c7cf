"""A router as a real process, driven through its configuration file and its commands."""

import json
import os
import signal
import subprocess

from . import built
from .waiting import PATIENCE, wait_until

# Below the range from which the kernel picks ports, so that none is taken during a restart.
PORTS = {"amqp": 21672, "grpc": 21001, "routing": 21100}


def binary():
    """Set APUS_TEST_BINARY to test another build."""
    return os.environ.get("APUS_TEST_BINARY") or built("debug/apus")


class Router:
    def __init__(self, name, host, directory, spawn, sections):
        self.name = name
        self.host = host
        self.data_dir = directory / "data"
        self.process = None
        self.kills = 0
        # Further variables, from the next start on.
        self.environment = {}
        self.config = {"router": name, "data-dir": "data", "store": {"segment-size": "4MiB"}, **sections}
        for section, port in PORTS.items():
            self.config[section] = {"listen": f"{host}:{port}", **sections.get(section, {})}
        self.amqp_url = f"amqp://{host}:{PORTS['amqp']}"
        self.routing_url = f"http://{host}:{PORTS['routing']}"
        self._file = directory / "apus.yaml"
        self._spawn = spawn

    def address(self, section):
        return self.host, PORTS[section]

    def dial(self, *peers):
        """Adds a connector to each router or proxy, from the next start on."""
        connectors = self.config["routing"].setdefault("connectors", {})
        for peer in peers:
            connectors[f"link{len(connectors)}"] = {"url": peer.routing_url}
        return self

    def write_config(self):
        self._file.write_text(json.dumps(self.config, indent=2))

    def launch(self):
        """Starts the process without waiting for it."""
        self.write_config()
        variables = [f"{name}={value}" for name, value in self.environment.items()]
        self.process = self._spawn(f"router {self.name}", ["env", *variables, binary(), "run", "--config", self._file])
        return self.process

    def start(self):
        ready = f"router {self.name} is ready"
        process = self.launch()
        process.wait_until(lambda: any(ready in line for line in process.log), ready)
        return self

    def kill(self):
        self.process.send_signal(signal.SIGKILL)
        self.process.wait()
        self.kills += 1
        return self

    def stop(self):
        self.process.send_signal(signal.SIGTERM)
        assert self.process.wait() == 0
        return self

    def command(self, *arguments, lines=(), status=0):
        result = subprocess.run(
            [binary(), *map(str, arguments), "--url", f"http://{self.host}:{PORTS['grpc']}"],
            input="".join(f"{line}\n" for line in lines),
            capture_output=True,
            encoding="utf-8",
            timeout=2 * PATIENCE,
        )
        assert result.returncode == status, f"apus {arguments} on {self.name}: {result.stderr}"
        return result

    def send(self, address, bodies):
        self.command("send", address, "--batch", 250, lines=bodies)

    def receive(self, address, count):
        return self.command("receive", address, "--count", count, "--idle-timeout", f"{PATIENCE}s").stdout.splitlines()

    def show(self, subject):
        return json.loads(self.command("show", subject, "--json").stdout)

    def queue(self, name):
        return {queue["name"]: queue for queue in self.show("queues")}[name]

    def drops(self):
        """How many messages it has discarded since it started, by reason."""
        return {drop["reason"]: drop["messages"] for drop in self.show("drops") if drop["messages"]}

    def backlog(self):
        """How many messages wait here for other routers."""
        return sum(lane["messages"] for lane in self.show("lanes"))

    def reaches(self, other):
        return any(route["router"] == other.name and route["reachable"] for route in self.show("routes"))

    def wait_for_route(self, other):
        wait_until(lambda: self.reaches(other) and other.reaches(self), f"{self.name} reaches {other.name}")

    def wait_for_outage(self, other):
        wait_until(lambda: not self.reaches(other), f"{self.name} misses {other.name}")

    def wait_for_depth(self, queue, messages):
        wait_until(lambda: self.queue(queue)["messages"] == messages, f"{queue}@{self.name} holds {messages} messages")
