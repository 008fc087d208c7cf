"""Links that are cut, frozen or answered by nobody come back by themselves."""

from concurrent.futures import ThreadPoolExecutor

import pytest
from proton import Message

from harness.ledger import assert_nothing_left
from harness.proxy import DIRECTIONS
from harness.waiting import wait_until

BODIES = [f"order {number}" for number in range(100)]
# Most of each cut is spent in back-off, so several pairs of routers share the offsets.
PAIRS = 8


def pair(network, idle_timeout="10s"):
    """A running `hq`, and a `shop` that will dial it through the proxy."""
    routing = {"idle-timeout": idle_timeout}
    hq = network.router("hq", queues={"orders": {}}, routing=routing).start()
    proxy = network.proxy(hq)
    shop = network.router("shop", routing={**routing, "static-routes": {"hq": {}}}).dial(proxy)
    return shop, proxy, hq


def measure_handshake(network, direction):
    """The bytes that pass until each router has a route to the other."""
    shop, proxy, hq = pair(network)
    shop.start().wait_for_route(hq)
    (connection,) = proxy.connections
    length = connection.passed[direction]
    shop.stop()
    hq.stop()
    return length


def cut_at_each(network, direction, offsets):
    shop, proxy, hq = pair(network)
    shop.start().wait_for_route(hq)
    sender = network.proton(shop).create_sender("orders@hq")
    receiver = network.proton(hq).create_receiver("orders", credit=100)
    sent = 0

    def deliver(count):
        nonlocal sent
        for number in range(sent, sent + count):
            sender.send(Message(body=number, durable=True))
        for number in range(sent, sent + count):
            assert receiver.receive().body == number, f"around the cut {direction} at byte {offset}"
            receiver.accept()
        sent += count

    for offset in offsets:
        earlier = len(proxy.connections)
        proxy.cut_at = (direction, offset)
        proxy.connections[earlier - 1].cut()
        deliver(1)
        # A handshake can be a little shorter than the measured one; then messages lead up to the cut.
        while proxy.cut_at:
            deliver(1)
        deliver(1)
        assert len(proxy.connections) > earlier + 1
        assert proxy.connections[earlier].passed[direction] == offset
    deliver(100)
    receiver.close()
    assert_nothing_left(shop, hq)


@pytest.mark.parametrize("direction", DIRECTIONS)
def test_a_link_returns_after_its_handshake_is_cut_at_any_byte(network, direction):
    length = measure_handshake(network, direction)
    print(f"the handshake has {length} bytes {direction}")
    assert length > PAIRS

    with ThreadPoolExecutor(PAIRS) as threads:
        shares = [range(first, length + 1, PAIRS) for first in range(PAIRS)]
        list(threads.map(lambda offsets: cut_at_each(network, direction, offsets), shares))


def test_a_link_returns_after_its_peer_accepts_and_stays_silent(network):
    shop, proxy, hq = pair(network, idle_timeout="1s")
    proxy.silent = True
    shop.start().send("orders@hq", BODIES)

    wait_until(lambda: len(proxy.connections) >= 3, "shop gives up on two silent connections")
    (connector,) = shop.show("connectors")
    assert connector["peer"] is None
    assert connector["error"]
    proxy.silent = False

    assert hq.receive("orders", 100) == BODIES
    assert_nothing_left(shop, hq)
    wait_until(lambda: not proxy.connections[0].thread.is_alive(), "shop closes the first silent connection")


def test_both_ends_notice_a_frozen_link_and_resume_when_it_thaws(network):
    shop, proxy, hq = pair(network, idle_timeout="1s")
    shop.start().wait_for_route(hq)

    proxy.freeze()
    shop.send("orders@hq", BODIES)
    shop.wait_for_outage(hq)
    hq.wait_for_outage(shop)
    proxy.thaw()

    assert hq.receive("orders", 100) == BODIES
    assert_nothing_left(shop, hq)
