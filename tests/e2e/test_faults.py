"""A bad day for the machine under a router, as its users and its operator see it."""

import contextlib
import errno
import os
import re
import resource
import signal
import socket

import pytest
from proton import Delivery, Message

from harness.ledger import assert_nothing_left
from harness.machine import Machine, health, with_health
from harness.router import PORTS, binary
from harness.store import store
from harness.waiting import wait_until

MIB = 1 << 20
YEAR = 365 * 24 * 3600


def bulky(count, start=0):
    return [f"{number:06}{'.' * 20_000}" for number in range(start, start + count)]


def logged(router, text):
    return router.process.wait_until(lambda: any(text in line for line in router.process.log), f"it logs {text!r}")


@pytest.fixture
def small(network):
    """A router that is not started yet, and that goes through segments quickly."""
    return with_health(network.router("hq", queues={"orders": {}, "audit": {}}, store={"segment-size": "1MiB"}))


@pytest.mark.parametrize(("error", "relief"), [(errno.ENOSPC, "consumers"), (errno.EDQUOT, "operator")])
def test_a_full_disk_refuses_sends_says_why_keeps_everything_and_can_be_drained(network, small, error, relief):
    machine = Machine(small)
    machine.set(disk_bytes=10 * MIB, disk_error=error)
    small.start().send("audit", ["kept throughout"])
    assert health(small)[0] == 200

    sender, confirmed = network.proton(small).create_sender("orders"), []
    for body in bulky(1000):
        delivery = sender.send(Message(body=body, durable=True), error_states=[])
        if delivery.remote_state != Delivery.ACCEPTED:
            break
        confirmed.append(body)
    assert delivery.remote.condition.name == "amqp:resource-limit-exceeded"
    assert "the disk is full" in delivery.remote.condition.description

    for restart in small.kill, small.stop:
        status, why = health(small)
        assert (status, "the disk is full" in why) == (503, True)
        assert "the disk is full" in small.command("send", "orders", "refused", "--batch", 0, status=1).stderr
        restart().start()
    assert small.queue("orders")["messages"] == len(confirmed) > 200
    assert small.receive("orders", 3) == confirmed[:3]

    if relief == "operator":
        machine.set(disk_error=0)
        wait_until(lambda: health(small)[0] == 200, "the router notices the room")
    assert small.receive("orders", len(confirmed) - 3) == confirmed[3:]
    wait_until(lambda: health(small)[0] == 200, "the router is healthy again")
    small.send("orders", ["resumed"])
    assert small.receive("orders", 1) + small.receive("audit", 1) == ["resumed", "kept throughout"]
    assert_nothing_left(small)


def test_the_reserve_is_set_aside_on_the_disk(small):
    small.config["store"]["reserve"] = "7500KiB"
    small.start()
    assert sum(path.stat().st_size for path in small.data_dir.glob("journal/*.spare")) == 8 * MIB


def test_after_a_failed_sync_nothing_is_confirmed_and_a_restart_has_all_that_was(small):
    machine = Machine(small)
    small.start().send("orders", ["one", "two"])

    machine.set(sync_error=errno.EIO)
    small.command("send", "orders", "in doubt", "--batch", 0, status=1)
    assert small.process.wait() == 1
    assert re.search(r"the journal has failed.*\.log: Input/output error", "\n".join(small.process.log))
    assert small.launch().wait() == 1, "it must not start while syncs fail"

    machine.set(sync_error=0)
    small.start().send("orders", ["three"])
    received = small.receive("orders", small.queue("orders")["messages"])
    assert [body for body in received if body != "in doubt"] == ["one", "two", "three"]


def test_without_file_descriptors_connected_clients_and_the_journal_carry_on(network, small):
    connection = network.proton(small.start())
    sender, receiver = connection.create_sender("orders"), connection.create_receiver("orders", credit=0)
    pid = small.process.pid
    limit = len(os.listdir(f"/proc/{pid}/fd")) + 10
    resource.prlimit(pid, resource.RLIMIT_NOFILE, (limit, limit))

    with contextlib.ExitStack() as crowd:
        for _ in range(60):
            crowd.enter_context(socket.create_connection(small.address("amqp")))
        logged(small, "Too many open files")
        # Enough for new segments, checkpoints, and reading back what was paged out.
        bodies = [f"{number:03}{'.' * 100_000}" for number in range(120)]
        for body in bodies:
            sender.send(Message(body=body, durable=True))
        for body in bodies:
            assert receiver.receive().body == body
            receiver.accept()
        sender.send(Message(body="last", durable=True))
    connection.close()

    assert small.receive("orders", 1) == ["last"]
    assert_nothing_left(small)
    small.stop()
    store("verify", small.data_dir)


def test_a_clock_that_jumps_both_ways_cuts_no_connection_and_stalls_no_timer(network, small):
    machine = Machine(small)
    shop = network.router("shop").dial(small.start()).start()
    shop.wait_for_route(small)
    connection = network.proton(small, heartbeat=5)
    orders, audit = connection.create_sender("orders"), connection.create_sender("audit")
    audit.send(Message(body="lives for a day", durable=True, ttl=24 * 3600))

    machine.set(clock_seconds=YEAR)
    audit.send(Message(body="lives for ever", durable=True))
    wait_until(lambda: small.drops() == {"expired": 1}, "a day has passed by the router's clock")

    orders.send(Message(body="fails", durable=True))
    receiver = connection.create_receiver("orders", credit=0)
    # The third failure begins a pause, which the clock then must not stretch to a year.
    for _ in range(3):
        receiver.receive()
        receiver.fetcher.unsettled[0].local.failed = True
        receiver.release(delivered=True)
    audit.send(Message(body="after the failures", durable=True))
    machine.set(clock_seconds=0)
    assert receiver.receive().delivery_count == 3

    audit.send(Message(body="lives for a moment", durable=True, ttl=0.05))
    wait_until(lambda: small.drops() == {"expired": 2}, "expiry goes on after the clock is set back")
    shop.send("audit@hq", ["from afar"])
    assert small.receive("audit", 3) == ["lives for ever", "after the failures", "from afar"]
    assert sum("is linked to" in line for line in shop.process.log) == 1


def test_a_half_open_amqp_client_loses_its_messages_to_others(network):
    hq = network.router("hq", queues={"orders": {}}, amqp={"idle-timeout": "2s"}).start()
    hq.send("orders", ["held"])
    proxy = network.proxy(hq, "amqp")
    network.proton(proxy).create_receiver("orders").receive()

    proxy.freeze()

    assert hq.receive("orders", 1) == ["held"]
    logged(hq, "has been silent for 2s")
    proxy.thaw()


def test_a_half_open_grpc_client_loses_its_messages_to_others(network):
    hq = network.router("hq", queues={"orders": {}}, grpc={"idle-timeout": "2s"}).start()
    url = f"http://{hq.host}:{PORTS['grpc']}"
    client = network.spawn("receiver", [binary(), "receive", "orders", "--url", url])
    hq.send("orders", ["first"])
    client.wait_until(lambda: client.output, "it receives")
    hq.wait_for_depth("orders", 0)

    client.send_signal(signal.SIGSTOP)
    hq.send("orders", ["held"])

    assert hq.receive("orders", 1) == ["held"]
    logged(hq, "answered no ping within `grpc.idle-timeout`")


def test_with_memory_short_health_says_so_large_messages_wait_or_are_refused_and_small_ones_pass(network, small):
    small.config |= {"max-message-size": "8MiB", "limits": {"memory": "16MiB"}}
    shop = network.router("shop").dial(small.start()).start()
    shop.wait_for_route(small)
    large = "x" * (3 * MIB)
    # Two connections stop in the middle of a message each.
    stuck = []
    for _ in range(2):
        connection = network.proton(small)
        link = connection.create_sender("audit").link
        connection.wait(lambda link=link: link.credit)
        link.delivery("unfinished")
        link.stream(bytes(int(4.8 * MIB)))
        connection.wait(lambda link=link: not link.session.outgoing_bytes and not link.transport.pending())
        stuck.append(connection)
    wait_until(lambda: health(small)[0] == 503, "memory is short")
    assert "`limits.memory` (16MiB)" in health(small)[1]

    assert "short of memory" in small.command("send", "orders", "--batch", 0, lines=[large], status=1).stderr
    shop.send("orders@hq", [large])
    small.send("audit", ["from here"])
    shop.send("audit@hq", ["from afar"])
    assert small.receive("audit", 2) == ["from here", "from afar"]
    assert small.queue("orders")["messages"] == 0

    for connection in stuck:
        connection.close()
    assert small.receive("orders", 1) == [large]
    wait_until(lambda: health(small)[0] == 200, "memory is no longer short")
