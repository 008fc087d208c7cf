"""The brokers, each syncing before it confirms. A `Course` says how `apus bench` gets through one."""

import itertools
import os
from dataclasses import dataclass

from harness import built
from harness.brokers import PASSWORD, PORT, USER
from harness.java import JavaProgram
from harness.rabbitmq import RabbitMq

from .measuring import cpu_seconds, load

SUBSCRIBERS = 100


@dataclass
class Course:
    processes: list
    arguments: list

    def timed(self, *arguments):
        return lambda seconds: load(self.processes, *self.arguments, *arguments, "--duration", f"{seconds}s")

    def timed_by_jms(self, network):
        queue, _, endpoint, *_ = self.arguments
        jndi = {
            "java.naming.factory.initial": "org.apache.qpid.jms.jndi.JmsInitialContextFactory",
            "java.naming.provider.url": f"amqp://{endpoint}",
        }
        directory = network._new_directory("jms")
        program = JavaProgram("Throughput", "jakarta", jndi, {"queue": queue}, directory, network.spawn, jvm_options=[])

        def run(seconds):
            before = cpu_seconds(self.processes)
            messages, nanoseconds = map(int, program.ask(seconds))
            cpu_us = (cpu_seconds(self.processes) - before) * 1e6 / messages
            return {"per_second": round(messages * 1e9 / nanoseconds), "cpu_us": round(cpu_us, 2)}

        return run


def amqp(router):
    return "{}:{}".format(*router.address("amqp"))


def router(network, name, **sections):
    """With the default settings."""
    return network.router(name, **{"store": {}, "queues": {"bench": {}}, "topics": {"news": {}}, **sections})


def through(*routers):
    """Starts a chain, and sends from its first router to its last."""
    for each in reversed(routers):
        each.start()
    first, last = routers[0], routers[-1]
    if first is not last:
        first.wait_for_route(last)
    arguments = [f"bench@{last.name}", "--amqp", amqp(first), "--at", amqp(last)]
    return Course([each.process for each in routers], arguments)


class Apus:
    name = "Apus"

    def __init__(self, network, _disk):
        self._network = network
        self._router = router(network, "hq")
        self._queue = through(self._router)

    def queue(self):
        return self._queue

    def native(self):
        return Course([self._router.process], ["bench", "--url", "http://{}:{}".format(*self._router.address("grpc"))])

    def topic(self):
        return Course([self._router.process], ["news", "--amqp", amqp(self._router), "--subscribers", SUBSCRIBERS])

    def link(self, hops=1):
        chain = [router(self._network, f"site{number}") for number in range(hops + 1)]
        for dialler, listener in itertools.pairwise(chain):
            dialler.dial(listener)
        return through(*chain)


class Artemis:
    name = "Artemis"

    def __init__(self, network, disk, buffer_timeout_us=None):
        self._network, self._buffer_timeout_us = network, buffer_timeout_us or disk.sync_us
        self._process, self._endpoint = self._start()

    def _start(self, *bridge_to):
        endpoint, home = f"{self._network._claim_host()}:{PORT}", built("brokers/artemis")
        class_path = os.pathsep.join([f"{home}/classes", f"{home}/lib/*"])
        # Those of the script that `artemis create` writes.
        java = ["java", "-XX:+UseG1GC", "-XX:+UseStringDeduplication", "-Xms512M", "-Xmx2G"]
        java += [f"-Djava.library.path={home}/native/lib/linux-{os.uname().machine}", "-cp", class_path]
        arguments = [endpoint, self._network._new_directory("artemis"), str(1000 * self._buffer_timeout_us), *bridge_to]
        process = self._network.spawn(self.name, [*java, "Contender", *arguments])
        process.wait_until(lambda: "ready" in process.output, "Artemis is ready")
        return process, endpoint

    def queue(self):
        return Course([self._process], ["bench", "--amqp", self._endpoint])

    def topic(self):
        return Course([self._process], ["news", "--amqp", self._endpoint, "--subscribers", SUBSCRIBERS])

    def link(self):
        process, endpoint = self._start(self._endpoint)
        return Course([process, self._process], ["bench", "--amqp", endpoint, "--at", self._endpoint])


class PatientArtemis(Artemis):
    """Artemis ignores its time-out for good if most of its first 20 sleeps last too long, as they can under load. It
    may then sync a few dozen messages at a time, and lose a third of its rate. This one takes them unloaded."""

    name = "Artemis, 1 ms"

    def __init__(self, network, disk):
        super().__init__(network, disk, buffer_timeout_us=1000)
        self._settle(self.queue())

    def link(self):
        return self._settle(super().link())

    @staticmethod
    def _settle(course):
        load(course.processes, *course.arguments, "--rate", 50, "--messages", 100)
        rate = course.timed("--window", 1)(1)["per_second"]
        assert rate < 1100, f"Artemis ignores its time-out: it has synced {rate} times a second"
        return course


class _Rabbit(RabbitMq):
    """Without what hurries it for the tests."""

    plugins = "rabbitmq_management, rabbitmq_shovel"
    statistics_ms = 5000
    erlang_arguments = ""


class Rabbit:
    name = "RabbitMQ"

    def __init__(self, network, _disk):
        self._network = network
        self._node = self._start()

    def _start(self):
        node = _Rabbit(self._network).start()
        node.create("queue:bench")
        return node

    def queue(self):
        return Course([self._node.process], ["/queues/bench", "--amqp", f"{self._node.host}:{PORT}"])

    def topic(self):
        """A durable subscription is a queue of its own there."""
        for number in range(SUBSCRIBERS):
            self._node.create(f"queue:news{number}")
            self._node._ask("POST", f"bindings/%2F/e/amq.fanout/q/news{number}", {"routing_key": ""})
        arguments = ["--from", "/queues/news{n}", "--subscribers", SUBSCRIBERS, "--amqp", f"{self._node.host}:{PORT}"]
        return Course([self._node.process], ["/exchanges/amq.fanout", *arguments])

    def link(self):
        near, far = self._start(), f"{self._node.host}:{PORT}"
        shovel = {
            "src-uri": "amqp://",
            "src-queue": "bench",
            "dest-uri": f"amqp://{USER}:{PASSWORD.replace(' ', '%20')}@{far}",
            "dest-queue": "bench",
            "dest-predeclared": True,
            "src-predeclared": True,
            "ack-mode": "on-confirm",
        }
        near._ask("PUT", "parameters/shovel/%2F/link", {"value": shovel})
        return Course(
            [near.process, self._node.process], ["/queues/bench", "--amqp", f"{near.host}:{PORT}", "--at", far]
        )


PEERS = [Artemis, PatientArtemis, Rabbit]
