"""Rates and latencies. Whatever is compared runs in turns, within one part."""

import contextlib

from harness.machine import Machine

from .contenders import Apus, Artemis, Rabbit, router, through
from .far_link import FarLink
from .measuring import Disk, alternate, network_for

LINK_BYTES_PER_SECOND = 100_000_000 // 8


def _contenders(network, options):
    return [kind(network, options.disk) for kind in ([Apus] if options.without_peers else [Apus, Artemis, Rabbit])]


def queues(options):
    with network_for(options) as network:
        contenders = _contenders(network, options)

        def race(*arguments):
            runs = {each.name: each.queue().timed(*arguments) for each in contenders}
            return alternate(options, runs | {"Apus gRPC": contenders[0].native().timed(*arguments)})

        yield "queue", race()
        yield "one synchronous", race("--window", 1)
        yield "fifty synchronous", race("--window", 1, "--producers", 50)
        yield "latency", race("--rate", 10_000)
        yield "large", race("--size", "64KiB", "--window", 100) | {"disk": vars(Disk.measure(options.directory))}


def links(options):
    with network_for(options) as network:
        contenders = _contenders(network, options)
        runs = {each.name: each.link().timed() for each in contenders}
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
        slowed = router(network, "slowed")
        Machine(slowed).set(sync_delay_us=2000)
        runs = {"Apus": through(router(network, "hq")).timed(), "slowed": through(slowed).timed()}
        yield "slow syncs", alternate(options, runs)


def far_link(options):
    with network_for(options) as network:
        hq = router(network, "hq")
        link = network.enter_context(contextlib.closing(FarLink(hq.address("routing"), LINK_BYTES_PER_SECOND, 0.05)))
        yield "far link", alternate(options, {"Apus": through(router(network, "shop").dial(link), hq).timed()})


PARTS = [queues, links, jms, topics, slow_syncs, far_link]
