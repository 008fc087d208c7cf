"""RabbitMQ as a real process, administered through its HTTP API."""

import base64
import contextlib
import http.client
import json
import os
import socket

from . import built
from .brokers import PASSWORD, PORT, USER, AmqpBroker
from .waiting import PATIENCE

HTTP_PORT = 21617


class RabbitMq(AmqpBroker):
    name = "rabbitmq"
    plugins = "rabbitmq_management"
    statistics_ms = 100
    erlang_arguments = "-rabbit quorum_tick_interval 200"

    def __init__(self, network):
        super().__init__(network)
        self._home = built("brokers/rabbitmq")
        (self.directory / "plugins").write_text(f"[{self.plugins}].\n")
        settings = {
            "listeners.tcp.default": f"{self.host}:{PORT}",
            "management.tcp.ip": self.host,
            "management.tcp.port": HTTP_PORT,
            "distribution.listener.interface": "127.0.0.1",
            "collect_statistics_interval": self.statistics_ms,
            "default_user": USER,
            "default_pass": PASSWORD,
            "anonymous_login_user": USER,
            "anonymous_login_pass": PASSWORD,
        }
        (self.directory / "rabbitmq.conf").write_text("".join(f"{key} = {value}\n" for key, value in settings.items()))
        # Erlang would otherwise leave a name server behind, on every interface.
        self._epmd_port = _free_port()
        network.spawn("epmd", [self._home / "bin/epmd", "-address", "127.0.0.1", "-port", str(self._epmd_port)])

    def start(self):
        environment = {
            "PATH": f"{self._home}/bin:{os.environ['PATH']}",
            "HOME": self.directory,
            "ERL_EPMD_ADDRESS": "127.0.0.1",
            "ERL_EPMD_PORT": self._epmd_port,
            "RABBITMQ_NODENAME": "rabbit@localhost",
            "RABBITMQ_DIST_PORT": _free_port(),
            "RABBITMQ_CONFIG_FILE": self.directory / "rabbitmq.conf",
            "RABBITMQ_ENABLED_PLUGINS_FILE": self.directory / "plugins",
            "RABBITMQ_MNESIA_BASE": self.directory / "data",
            "RABBITMQ_LOG_BASE": self.directory,
            "RABBITMQ_LOGS": "-",
            # With this the script becomes the server, so that a kill reaches it.
            "RABBITMQ_ALLOW_INPUT": "true",
            "RABBITMQ_SERVER_ADDITIONAL_ERL_ARGS": f"-noinput {self.erlang_arguments}",
        }
        variables = [f"{key}={value}" for key, value in environment.items()]
        command = ["env", *variables, self._home / "lib/rabbitmq/sbin/rabbitmq-server"]
        process = self.process = self._network.spawn(self.name, command)
        process.wait_until(
            lambda: any("Server startup complete" in line for line in process.output), "it is ready", 3 * PATIENCE
        )
        return self

    def address(self, destination):
        kind, _, name = destination.partition(":")
        return f"/queues/{name}" if kind == "queue" else f"/exchanges/amq.topic/{name}"

    def create(self, destination):
        """A topic is only a routing key."""
        if destination.startswith("queue:"):
            self._ask("PUT", _path(destination), {"durable": True, "arguments": {"x-queue-type": "quorum"}})
        return destination

    def delete(self, queue):
        self._ask("DELETE", _path(queue))

    def listen(self, destination):
        if destination.startswith("queue:"):
            return super().listen(destination)
        queue = self.new("queue")
        binding = f"bindings/%2F/e/amq.topic/q/{queue.removeprefix('queue:')}"
        self._ask("POST", binding, {"routing_key": destination.removeprefix("topic:")})
        return super().listen(queue)

    def depth(self, queue):
        """As of its last statistics, and None before the first."""
        return self._ask("GET", _path(queue)).get("messages")

    def consumers(self, queue):
        return len(self._ask("GET", _path(queue)).get("consumer_details", []))

    def subscriptions(self, topic):
        bindings = self._ask("GET", "exchanges/%2F/amq.topic/bindings/source")
        return [binding["destination"] for binding in bindings if f"topic:{binding['routing_key']}" == topic]

    def _ask(self, method, path, body=None):
        login = base64.b64encode(f"{USER}:{PASSWORD}".encode()).decode()
        headers = {"Authorization": f"Basic {login}", "Content-Type": "application/json"}
        with contextlib.closing(http.client.HTTPConnection(self.host, HTTP_PORT, timeout=PATIENCE)) as connection:
            connection.request(method, f"/api/{path}", body and json.dumps(body), headers)
            response = connection.getresponse()
            answer = response.read()
        assert response.status < 300, f"{method} {path}: {answer}"
        return json.loads(answer or "{}")


def _path(queue):
    return f"queues/%2F/{queue.removeprefix('queue:')}"


def _free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]
