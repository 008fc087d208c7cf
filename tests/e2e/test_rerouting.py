"""Once and in order while routers are killed and links are cut, and fairness on a slow link."""

from concurrent.futures import ThreadPoolExecutor

from harness.ledger import assert_nothing_left
from harness.waiting import wait_until

MEGABYTE = 1_000_000


def bodies(start, count):
    return [f"order {number}" for number in range(start, start + count)]


def link(network, dialler, listener, bytes_per_second):
    """A slow one, so that a fault meets messages on it."""
    proxy = network.proxy(listener)
    proxy.bytes_per_second = bytes_per_second
    dialler.dial(proxy)
    return proxy


def cut(proxy):
    proxy.silent = True
    proxy.sever()


def mend(proxy):
    proxy.silent = False
    proxy.sever()


def path(origin, target):
    return next((route["path"] for route in origin.show("routes") if route["router"] == target.name), [])


def send_until_under_way(origin, target, start, count):
    before = target.queue("orders")["messages"]
    origin.send(f"orders@{target.name}", bodies(start, count))
    wait_until(lambda: target.queue("orders")["messages"] > before, f"more messages reach {target.name}")


def assert_all_arrive(target, count, routers):
    target.wait_for_depth("orders", count)
    assert target.receive("orders", count) == bodies(0, count)
    assert_nothing_left(*routers)
    wait_until(lambda: not any(lane["messages"] for it in routers for lane in it.show("parked")), "nothing is parked")


def test_a_ring_of_five_delivers_100000_messages_once_and_in_order_under_kills_and_cuts(network, chance):
    ring = [network.router(f"r{index}", queues={"orders": {}}) for index in range(5)]
    links = [link(network, ring[index], ring[(index + 1) % 5], MEGABYTE) for index in range(5)]
    origin, target = ring[0], ring[2]
    for router in ring:
        router.start()
    origin.wait_for_route(target)

    for round_, victim in enumerate(chance.sample(ring + links, counts=[2] * 10, k=20)):
        send_until_under_way(origin, target, 5000 * round_, 4500)
        # However slow the sender is, the fault meets messages on a link.
        for last_hop in links[1:3]:
            last_hop.freeze()
        origin.send(f"orders@{target.name}", bodies(5000 * round_ + 4500, 490))
        assert origin.backlog() > 0
        if victim in links:
            cut(victim)
        else:
            victim.kill()
        for last_hop in links[1:3]:
            last_hop.thaw()
        if victim in (origin, target):
            victim.start()
        # The other way round the ring has to do.
        send_until_under_way(origin, target, 5000 * round_ + 4990, 10)
        if victim in links:
            mend(victim)
        elif victim not in (origin, target):
            victim.start()

    assert_all_arrive(target, 100_000, ring)


def test_restarts_of_a_link_and_kills_of_either_side_make_no_duplicate(network):
    a, b = network.router("A"), network.router("B", queues={"orders": {}})
    proxy = link(network, a, b, MEGABYTE // 4)
    b.start()
    a.start().wait_for_route(b)

    for round_ in range(20):
        send_until_under_way(a, b, 500 * round_, 500)
        proxy.sever()
        if victim := {5: a, 15: b}.get(round_):
            victim.kill().start()

    assert_all_arrive(b, 10_000, [a, b])


def test_a_triangle_is_closed_under_load_and_each_side_is_cut_in_turn(network):
    a, b, c = (network.router(name, queues={"orders": {}}) for name in "ABC")
    sides = [link(network, one, other, MEGABYTE // 2) for one, other in [(a, b), (b, c), (a, c)]]
    cut(sides[2])
    for router in c, b, a:
        router.start()
    a.wait_for_route(c)

    send_until_under_way(a, c, 0, 3000)
    mend(sides[2])
    wait_until(lambda: path(a, c) == ["C"], "A takes the short way")
    for round_, (side, way) in enumerate(zip(sides, [["C"], ["C"], ["B", "C"]], strict=True), start=1):
        send_until_under_way(a, c, 3000 * round_, 3000)
        cut(side)
        wait_until(lambda way=way: path(a, c) == way, f"A takes the way {way}")
        c.wait_for_depth("orders", 3000 * (round_ + 1))
        mend(side)

    assert_all_arrive(c, 12_000, [a, b, c])


def slow_last_hop(network, queues, bytes_per_second):
    """A fast link from A to the hub feeds a slow one to B."""
    b = network.router("B", queues=queues).start()
    hub = network.router("hub")
    proxy = link(network, hub, b, bytes_per_second)
    hub.start()
    a = network.router("A").dial(hub).start()
    a.wait_for_route(b)
    return a, hub, proxy, b


def passed(proxy):
    return sum(connection.passed["from-dialler"] for connection in proxy.connections)


def test_small_messages_pass_a_large_one_and_one_whole_copy_arrives_after_a_cut(network, chance):
    a, hub, proxy, b = slow_last_hop(network, {"big": {}, "orders": {}}, 10 * MEGABYTE)
    large = chance.randbytes(50 * MEGABYTE).hex()

    a.send("big@B", [large])
    wait_until(lambda: passed(proxy) > MEGABYTE, "the large message is under way")
    a.send("orders@B", bodies(0, 100))
    b.wait_for_depth("orders", 100)
    assert b.queue("big")["messages"] == 0

    wait_until(lambda: passed(proxy) > 50 * MEGABYTE, "half of it has passed")
    proxy.sever()
    assert b.queue("big")["messages"] == 0
    b.wait_for_depth("big", 1)
    is_whole = b.receive("big", 1) == [large]
    assert is_whole
    assert passed(proxy) < 120 * MEGABYTE, "it goes on where it was cut"
    assert_all_arrive(b, 100, [a, hub, b])


def test_many_lanes_share_a_slow_link_and_nothing_crosses_it_twice(network):
    # Their windows together are half as much again as may wait for a link.
    queues = [f"lane{index}" for index in range(24)]
    a, hub, proxy, b = slow_last_hop(network, {name: {} for name in [*queues, "orders"]}, 20 * MEGABYTE)
    a.config["routing"]["connectors"], dialled = {}, a.config["routing"]["connectors"]
    a.stop().start()
    backlog = [f"{number:02} {'x' * 100_000}" for number in range(45)]
    with ThreadPoolExecutor(4) as threads:
        list(threads.map(lambda name: a.send(f"{name}@B", backlog), queues))
    a.config["routing"]["connectors"] = dialled
    a.stop().start()

    def depths():
        return [queue["messages"] for queue in b.show("queues") if queue["name"] in queues]

    halfway = wait_until(lambda: sum(now := depths()) > 24 * 45 // 2 and now, "half has arrived")
    assert min(halfway) > 45 // 5, halfway
    wait_until(lambda: depths() == [45] * 24, "all has arrived")
    assert passed(proxy) < 1.05 * 24 * 45 * 100_000
    assert hub.show("parked") == []
