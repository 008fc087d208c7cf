"""A router with foreign bridges to one broker."""

import contextlib
import itertools
import json
import signal
from pathlib import Path

from .brokers import PASSWORD, USER
from .proxy import Proxy
from .waiting import wait_until

_numbers = itertools.count()


class Site:
    """Its router has a name of its own, since a broker remembers subscriptions from one test to the next."""

    def __init__(self, network, broker):
        self.bridges = {}
        self.router = network.router(f"site{next(_numbers)}", bridges={"foreign": self.bridges})
        self._network = network
        self._broker = broker

    def proxy(self):
        return self._network.enter_context(contextlib.closing(Proxy(self._broker.endpoint)))

    def bridge(self, name, destination, via=None, **keys):
        """Configures a bridge. A key that is None is left out."""
        keys = {
            **self._broker.bridge(destination, via.address if via else self._broker.endpoint),
            "user-name": USER,
            "password": PASSWORD,
            "reconnect": [{"every": "200ms"}],
            **{key.replace("_", "-"): value for key, value in keys.items()},
        }
        self.bridges[name] = {key: value for key, value in keys.items() if value is not None}
        return self

    def start(self):
        """Returns the router once all its bridges run."""
        self.router.start()
        self.wait_until_running()
        return self.router

    def reload(self):
        self.router._file.write_text(json.dumps(self.router.config))
        self.router.process.send_signal(signal.SIGHUP)

    def status(self, name):
        return {bridge["name"]: bridge for bridge in self.router.show("bridges")}.get(name)

    def wait_for(self, name, **fields):
        wait_until(lambda: fields.items() <= self.status(name).items(), f"bridge {name} has {fields}")

    def wait_until_running(self):
        for name in self.bridges:
            self.wait_for(name, state="running")

    def wait_for_trouble(self, name, words=""):
        """Returns the cause, once it is in the status and the log."""

        def cause():
            status = self.status(name)
            return status["state"] == "degraded" and words in status["cause"] and status["cause"]

        found = wait_until(cause, f"bridge {name} is degraded, and the cause has `{words}`")
        log = self.router.process.log
        wait_until(lambda: any("WARN" in line and name in line and words in line for line in log), "that is logged")
        return found

    def connectors(self):
        """The ids of the router's child processes."""
        tasks = Path(f"/proc/{self.router.process.pid}/task").glob("*/children")
        return [int(pid) for task in tasks for pid in _read(task).split()]


def is_alive(pid):
    return _read(Path(f"/proc/{pid}/stat")).rpartition(") ")[2][:1] not in ("", "Z")


def _read(path):
    """A thread or process may end at any time."""
    try:
        return path.read_text()
    except (FileNotFoundError, ProcessLookupError):
        return ""
