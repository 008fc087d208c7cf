"""Rates and latencies. Whatever is compared runs in turns, within one part."""

import contextlib

from harness.machine import Machine

from .contenders import PEERS, Apus, router, through
from .far_link import FarLink
from .measuring import Disk, alternate, load, network_for
from .relay import Relay

LINK_BYTES_PER_SECOND = 100_000_000 // 8


def _contenders(network, options):
    return [kind(network, options.disk) for kind in ([Apus] if options.without_peers else [Apus, *PEERS])]


def queues(options):
    with network_for(options) as network:
        contenders, relay = _contenders(network, options), Relay(options.directory)

        def race(**work):
            arguments = [f"--{key}={value}{'B' * (key == 'size')}" for key, value in work.items()]
            runs = {each.name: each.queue().timed(*arguments) for each in contenders}
            runs["Apus gRPC"] = contenders[0].native().timed(*arguments)
            return alternate(options, runs | {relay.name: relay.timed(**work)})

        yield "queue", race()
        yield "one synchronous", race(window=1)
        yield "fifty synchronous", race(window=1, producers=50)
        yield "latency", race(rate=10_000)
        yield "large", race(size=64 << 10, window=100) | {"disk": vars(Disk.measure(options.directory))}


def links(options):
    with network_for(options) as network:
        contenders = _contenders(network, options)
        runs = {each.name: each.link().timed() for each in contenders}
        runs[Relay.name] = Relay(options.directory).timed(nodes=2)
        yield "link", alternate(options, runs | {"three hops": contenders[0].link(hops=3).timed()})


def jms(options):
    with network_for(options) as network:
        runs = {each.name: each.queue().timed_by_jms(network) for each in _contenders(network, options)}
        yield "jms", alternate(options, runs)


def topics(options):
    with network_for(options) as network:
        runs = {each.name: each.topic().timed("--window", 100) for each in _contenders(network, options)}
        yield "topic", alternate(options, runs)


def slow_syncs(options):
    with network_for(options) as network:
        slowed, relay = router(network, "slowed"), Relay(options.directory)
        machine = Machine(slowed)
        machine.set(sync_delay_us=2000)
        runs = {
            "plain Apus": through(router(network, "hq")).timed(),
            "Apus": through(slowed).timed(),
            f"plain {relay.name}": relay.timed(),
            relay.name: relay.timed(environment=machine.environment),
        }
        yield "slow syncs", alternate(options, runs)


def far_link(options):
    with network_for(options) as network:
        hq = router(network, "hq")
        link = network.enter_context(contextlib.closing(FarLink(hq.address("routing"), LINK_BYTES_PER_SECOND, 0.05)))
        course = through(router(network, "shop").dial(link), hq)

        def run(_seconds):
            """A producer that sent for so long would leave a backlog of minutes."""
            messages = options.long_seconds * LINK_BYTES_PER_SECOND // 1024
            return load(course.processes, *course.arguments, "--messages", messages)

        yield "far link", alternate(options, {"Apus": run})


PARTS = [queues, links, jms, topics, slow_syncs, far_link]
