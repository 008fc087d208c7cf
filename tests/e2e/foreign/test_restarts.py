"""Many messages out to a foreign queue and in again, while things restart."""

from harness.waiting import wait_until


def loop(site, broker):
    """From `orders` through the broker to `arrived`. Returns the foreign queue, and a proxy for each way."""
    queue, proxies = broker.new("queue"), [site.proxy(), site.proxy()]
    site.router.config["queues"] = {"orders": {}, "arrived": {}}
    site.bridge("out", queue, via=proxies[0], mode="out", local_name="orders")
    site.bridge("in", queue, via=proxies[1], mode="in", local_name="arrived")
    return queue, proxies


def test_ten_thousand_messages_arrive_once_across_twenty_cuts_and_a_kill_of_each_side(site, broker):
    """The way out repeats messages. That the way in can drop the repeats shows that they keep their ids."""
    queue, proxies = loop(site, broker)
    router = site.start()

    for turn in range(20):
        proxy, direction = (proxies[0], "from-dialler") if turn % 2 else (proxies[1], "to-dialler")
        proxy.freeze()
        router.send("orders", range(500 * turn, 500 * (turn + 1)))
        connection = proxy.connections[-1]
        passed = connection.passed[direction]
        proxy.thaw()
        wait_until(lambda c=connection, d=direction, p=passed: c.passed[d] > p + 1000, "messages flow")
        if turn == 7:
            broker.kill().start()
        elif turn == 14:
            router.kill().start()
        dialled = len(proxy.connections)
        proxy.sever()
        wait_until(lambda proxy=proxy, dialled=dialled: len(proxy.connections) > dialled, "it dials again")
        router.wait_for_depth("arrived", 500 * (turn + 1))
        site.wait_until_running()

    router.wait_for_depth("orders", 0)
    broker.wait_for_depth(queue, 0)
    assert router.queue("arrived")["messages"] == 10_000
    assert sorted(map(int, router.receive("arrived", 10_000))) == list(range(10_000))


def test_a_clean_stop_repeats_nothing_on_the_way_out(site, broker):
    queue = broker.new("queue")
    router = site.bridge("legacy", queue).start()

    for turn in range(3):
        router.send("legacy", range(1000 * turn, 1000 * (turn + 1)))
        router.stop()
        site.start()

    site.wait_for("legacy", waiting=0)
    broker.wait_for_depth(queue, 3000)


def test_a_clean_stop_repeats_nothing_on_the_way_in(site, broker):
    queue = broker.new("queue")
    router = site.bridge("legacy", queue).start()
    router.send("legacy", range(3000))
    site.wait_for("legacy", waiting=0)
    # Without the window, nothing would hide a repeat.
    router.stop().config |= {"duplicate-window": 0, "queues": {"arrived": {}}}
    site.bridge("legacy", queue, mode="in", local_name="arrived")

    for _ in range(3):
        router.start()
        wait_until(lambda: site.status("legacy")["fetched"] or broker.depth(queue) == 0, "messages flow")
        router.stop()

    site.start()
    broker.wait_for_depth(queue, 0)
    assert router.queue("arrived")["messages"] == 3000
    assert sorted(map(int, router.receive("arrived", 3000))) == list(range(3000))
