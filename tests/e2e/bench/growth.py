"""Apus alone, at a size and at ten times that."""

import os
import socket
import struct
import time
from functools import partial

from harness.native import Native
from harness.waiting import wait_until

from .contenders import Course, amqp, router, through
from .measuring import MIB, alternate, load, network_for, peak_mib, status

HUB_MESSAGES = 2_000_000
IDLE_SECONDS = 10


def _start_ms(hq):
    """Until its AMQP port takes a connection."""
    started = time.monotonic()
    hq.launch()
    while time.monotonic() < started + 60:
        with socket.socket() as probe:
            if probe.connect_ex(hq.address("amqp")) == 0:
                return round((time.monotonic() - started) * 1000)
        time.sleep(0.001)
    raise TimeoutError(f"{hq.name} does not listen")


def _disk_mib(hq):
    return sum(file.stat().st_size for file in (hq.data_dir / "journal").iterdir()) // MIB


def backlogs(options):
    for messages in 1_000_000, 10_000_000:
        with network_for(options) as network:
            hq = router(network, "hq")
            live = through(hq).timed("--size", "256B")(options.long_seconds)["per_second"]
            arguments = ["bench", "--amqp", amqp(hq), "--size", "256B", "--messages", messages, "--only"]
            load([hq.process], *arguments, "send")
            peak, full = peak_mib(hq.process), _disk_mib(hq)
            ready = _start_ms(hq.kill())
            drain = load([hq.process], *arguments, "receive")["per_second"]
            figures = {"peak_mib": max(peak, peak_mib(hq.process)), "ready_ms": ready, "live": live, "drain": drain}
            yield f"backlog {messages}", figures | {"full_mib": full, "drained_mib": _disk_mib(hq.stop())}


def _with_queues(network, count):
    return through(router(network, "hq", queues={"bench": {}, **{f"idle{number}": {} for number in range(count)}}))


def _with_subscriptions(operator, network, count):
    """Each asks about a field that every message has, and takes none."""
    hq = router(network, "hq").start()
    client = Native(network, hq)
    for number in range(count):
        subscription = {"name": f"shop{number}", "durable": True, "shared": True}
        client.consumer(
            "topic:news", selector=f"JMSPriority {operator} {10 + number}", subscription=subscription
        ).close()
    return Course([hq.process], ["news", "--amqp", amqp(hq), "--subscribers", 1])


def _with_connections(network, count):
    hq = router(network, "hq", amqp={"idle-timeout": "1h"})
    course = through(hq)
    for number in range(count):
        name = f"idle{number}".encode()
        opening = b"\x00\x53\x10\xc0" + bytes([len(name) + 3, 1, 0xA1, len(name)]) + name
        connection = network.enter_context(socket.create_connection(hq.address("amqp")))
        connection.sendall(b"AMQP\0\1\0\0" + struct.pack(">IBBH", 8 + len(opening), 2, 0, 0) + opening)
    wait_until(lambda: len(hq.show("connections")) > count, "all are connected")
    return course


def crowds(options):
    kinds = {
        "queues": _with_queues,
        "equalities": partial(_with_subscriptions, "="),
        "ranges": partial(_with_subscriptions, ">"),
        "connections": _with_connections,
    }
    for name, crowded in kinds.items():
        with network_for(options) as network:
            courses = {str(count): crowded(network, count) for count in (1000, 10_000)}
            figures = alternate(options, {count: course.timed() for count, course in courses.items()})
            for count, course in courses.items():
                figures[count]["peak_mib"] = peak_mib(*course.processes)
            yield name, figures


def hubs(options):
    for count in 4, 40:
        with network_for(options) as network:
            yield f"hub {count}", _drain_spokes(network, count)


def _drain_spokes(network, count):
    """The hub dials, so that all links come up together."""
    spokes = [router(network, f"spoke{n}", routing={"static-routes": {"hub": {}}}).start() for n in range(count)]
    each = HUB_MESSAGES // count
    for spoke in spokes:
        load([], f"{spoke.name}@hub", "--amqp", amqp(spoke), "--messages", each, "--only", "send")
    _touch_free_memory()
    hub = router(network, "hub", queues={spoke.name: {} for spoke in spokes}).dial(*spokes).start()
    started = time.monotonic()

    def depths(total):
        found = [queue["messages"] for queue in hub.show("queues") if queue["name"] != "dlq"]
        return sum(found) >= total and found

    quarter = wait_until(lambda: depths(count * each // 4), "a quarter has arrived")
    halfway = wait_until(lambda: depths(count * each // 2), "half has arrived")
    wait_until(lambda: depths(count * each), "all has arrived")
    rate = round(count * each / (time.monotonic() - started))
    # It leaves out the head start of the links that came up first.
    second_quarter = [now - before for before, now in zip(quarter, halfway, strict=True)]
    shares = {"shares": _extreme_shares(halfway), "later_shares": _extreme_shares(second_quarter)}
    return {"per_second": rate, "peak_mib": peak_mib(hub.process)} | shares


def _extreme_shares(counts):
    return [round(extreme(counts) * len(counts) / sum(counts), 2) for extreme in (min, max)]


def _touch_free_memory():
    """A virtual machine gives idle memory back to its host. Fetching it again would outweigh the hub's own work."""
    bytearray(min(HUB_MESSAGES * 1536, os.sysconf("SC_AVPHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") // 2))


def idle(options):
    with network_for(options) as network:
        hq = router(network, "hq")
        first, again = _start_ms(hq), _start_ms(hq.stop())

        def wakes():
            tasks = os.listdir(f"/proc/{hq.process.pid}/task")
            return sum(status(hq.process, "voluntary_ctxt_switches", f"task/{task}") for task in tasks)

        # Threads that the start has left idle end within this time.
        time.sleep(IDLE_SECONDS + 2)
        before = wakes()
        time.sleep(IDLE_SECONDS)
        figures = {"wakes_per_second": (wakes() - before) / IDLE_SECONDS, "peak_mib": peak_mib(hq.process)}
        yield "idle", figures | {"first_start_ms": first, "start_ms": again}


PARTS = [backlogs, crowds, hubs, idle]
