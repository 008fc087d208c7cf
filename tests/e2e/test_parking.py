"""Sites that are never online together exchange messages through hubs."""

import shutil
import signal

from harness.ledger import assert_nothing_left
from harness.waiting import wait_until

QUEUES = {"orders": {}, "files": {}}


def bodies(count, size=0):
    return [f"order {number} {'x' * size}." for number in range(count)]


def site(network, name, hub, *others):
    routes = {other: {"via": hub.name} for other in others}
    return network.router(name, queues=QUEUES, routing={"static-routes": routes})


def parked(hub):
    return {(lane["target"], lane["queue"]): lane["messages"] for lane in hub.show("parked") if lane["messages"]}


def wait_until_parked(origin):
    wait_until(
        lambda: all(lane["parked"] == lane["messages"] for lane in origin.show("lanes") if lane["persistent"]),
        f"all that {origin.name} holds is parked",
    )


def wait_for_receipt(hub):
    wait_until(
        lambda: (lanes := hub.show("parked")) and all("fetch its receipt" in lane["waiting_for"] for lane in lanes),
        f"only receipts wait at {hub.name}",
    )


def waiting_for(origin, words):
    return wait_until(
        lambda: [lane for lane in origin.show("lanes") if words in (lane["waiting_for"] or "")],
        f"a lane of {origin.name} waits for {words}",
    )


def uploaded(proxy):
    return sum(connection.passed["from-dialler"] for connection in proxy.connections)


def test_two_sites_that_are_never_online_together_exchange_large_backlogs(network):
    hub = network.router("hub").start()
    proxy = network.proxy(hub)
    a, b = site(network, "a", hub, "b").dial(proxy), site(network, "b", hub, "a").dial(hub)
    orders, large = bodies(20_000, size=500), "y" * 12_000_000

    a.start().send("orders@b", orders)
    a.send("files@b", [large])
    a.command("send", "orders@b", "fleeting", "--non-persistent")
    wait_until_parked(a)
    assert len(waiting_for(a, "router `b` to fetch what is parked at `hub`")) == 2
    assert [lane["persistent"] for lane in waiting_for(a, "a path to router `b`")] == [False]
    assert parked(hub) == {("b", "orders"): 20_000, ("b", "files"): 1}

    once = uploaded(proxy)
    a.kill()
    hub.kill().start()
    wait_until_parked(a.start())
    a.stop()
    assert uploaded(proxy) - once < 100_000, "what is parked is not uploaded again"

    assert b.start().receive("orders", len(orders)) == orders
    is_whole = b.receive("files", 1) == [large]
    assert is_whole
    wait_for_receipt(hub)
    b.send("orders@a", bodies(100))
    wait_until_parked(b)
    b.stop()
    hub.stop().start()

    assert a.start().receive("orders", 100) == bodies(100)
    wait_until(lambda: a.backlog() == 0, "the receipts free a's disk")
    assert uploaded(proxy) - once < 200_000
    a.stop()
    assert_nothing_left(b.start(), hub)


def test_a_chain_of_hubs_passes_messages_on_with_one_link_up_at_a_time(network):
    # No static route: each router remembers the path that it once had.
    b = network.router("b", queues=QUEUES).start()
    far = network.router("far").dial(b).start()
    near = network.router("near").dial(far).start()
    a = network.router("a").dial(near).start()
    a.wait_for_route(b)
    for router in b, far, near, a:
        router.stop()
    orders = bodies(600, size=10_000)

    near.start()
    a.start().send("orders@b", orders[:500])
    wait_until_parked(a)
    a.stop()
    far.start()
    wait_until(lambda: parked(far) == {("b", "orders"): 500} and not parked(near), "near hands over to far")
    far.stop()

    a.start().send("orders@b", orders[500:])
    wait_until_parked(a)
    assert parked(near) == {("b", "orders"): 100}
    a.stop()
    far.start()
    wait_until(lambda: parked(far) == {("b", "orders"): 600} and not parked(near), "near hands the rest over")
    near.stop()

    assert b.start().receive("orders", 600) == orders
    wait_for_receipt(far)
    b.stop()
    wait_for_receipt(near.start())
    far.stop()
    assert_nothing_left(a.start())


def test_losing_the_hub_with_all_that_it_had_parked_loses_nothing(network):
    hub = network.router("hub").start()
    a, b = site(network, "a", hub, "b").dial(hub), site(network, "b", hub).dial(hub)
    a.start().send("orders@b", bodies(1000))
    wait_until_parked(a)

    shutil.rmtree(hub.kill().data_dir)
    hub.start()
    wait_until(lambda: parked(hub) == {("b", "orders"): 1000}, "a uploads again")
    a.stop()
    hub.command("forget", "b")
    assert hub.show("parked") == []
    assert hub.kill().start().show("parked") == []

    a.start()
    assert b.start().receive("orders", 1000) == bodies(1000)
    assert_nothing_left(a, b)


def test_an_absent_target_keeps_to_its_share_of_the_quota_and_the_rest_follows_later(network):
    hub = network.router("hub", routing={"parking": {"max-bytes": "4MiB"}}).start()
    a = site(network, "a", hub, "b", "gone").dial(hub).start()
    b, gone = site(network, "b", hub).dial(hub), site(network, "gone", hub).dial(hub)
    backlog = bodies(1000, size=10_000)

    a.send("orders@gone", backlog)
    waiting_for(a, "`routing.parking.max-bytes` (4MiB)")
    assert 350 < parked(hub)["gone", "orders"] < 420
    a.send("orders@b", backlog[:150])
    wait_until(lambda: parked(hub).get(("b", "orders")) == 150, "the other target's messages are parked")
    assert sum(lane["bytes"] for lane in hub.show("parked")) <= 4 << 20

    a.stop()
    assert b.start().receive("orders", 150) == backlog[:150]
    a.start()
    assert gone.start().receive("orders", 1000) == backlog
    assert_nothing_left(a, b, gone)


def test_static_routes_in_a_circle_come_to_rest_and_can_be_reloaded(network):
    one, two = network.router("one"), network.router("two")
    one.config["routing"]["static-routes"] = {"b": {"via": "two"}}
    two.config["routing"]["static-routes"] = {"b": {"via": "one"}}
    two.dial(one.start()).start().wait_for_route(one)
    a = network.router("a", routing={"static-routes": {"b": {}}}).dial(one).start()
    a.wait_for_route(two)
    a.send("orders@b", bodies(100))
    waiting_for(a, "a path to router `b`")

    a.config["routing"]["static-routes"]["b"] = {"via": "one"}
    a.write_config()
    a.process.send_signal(signal.SIGHUP)
    waiting_for(a, "parked at `two`")
    wait_until_parked(a)
    assert (parked(one), parked(two)) == ({}, {("b", "orders"): 100})

    # The route to the target leads back through a router that the messages have passed.
    a.stop()
    b = network.router("b", queues=QUEUES).dial(one).start()
    assert b.receive("orders", 100) == bodies(100)
    assert_nothing_left(a.start(), b)


def test_a_router_in_between_writes_nothing_while_the_next_hop_is_up(network, hq):
    hub = network.router("hub").dial(hq).start()
    a = network.router("a").dial(hub).start()
    a.wait_for_route(hq)

    a.send("orders@hq", ["needle in the journal"] * 1000)
    hq.wait_for_depth("orders", 1000)

    def holds_one(router):
        return any(b"needle" in file.read_bytes() for file in router.stop().data_dir.rglob("*.log"))

    assert (holds_one(hub), holds_one(hq)) == (False, True)
