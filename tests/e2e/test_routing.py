"""What happens to messages that the far router cannot take, and which routers a router knows."""

import pytest

from harness.ledger import assert_nothing_left
from harness.waiting import wait_until


def bodies(count, prefix="order"):
    return [f"{prefix} {number}" for number in range(count)]


@pytest.mark.parametrize("origin", ["A", "B"])
def test_messages_for_a_missing_remote_queue_end_in_a_dlq_with_origin_and_reason(network, origin):
    c = network.router("C", queues={"orders": {}}).start()
    b = network.router("B").dial(c).start()
    a = network.router("A").dial(b).start()
    a.wait_for_route(c)
    sender = {"A": a, "B": b}[origin]

    sender.send("missing@C", bodies(10))

    (holder,) = wait_until(
        lambda: [router for router in (sender, c) if router.queue("dlq")["messages"] == 10], "a dlq holds all 10"
    )
    dead_letters = network.proton(holder).create_receiver("dlq")
    for body in bodies(10):
        message = dead_letters.receive()
        dead_letters.accept()
        assert message.body == body
        assert message.properties["ApusOriginRouter"] == origin
        assert message.properties["ApusOriginalDestination"] == "missing@C"
        assert "missing" in message.properties["ApusDeadLetterReason"]
    dead_letters.close()
    sender.send("orders@C", bodies(10))
    assert c.receive("orders", 10) == bodies(10)
    assert_nothing_left(a, b, c)


def test_a_full_remote_queue_holds_up_only_its_own_messages(network):
    b = network.router("B", queues={"full": {"max-messages": 10}, "ok": {}}).start()
    a = network.router("A").dial(b).start()
    a.wait_for_route(b)
    # Several megabytes: more than any buffer between the two would hide.
    backlog = bodies(3000, prefix="x" * 2000)

    for start in range(0, len(backlog), 1000):
        a.send("full@B", backlog[start : start + 1000])
        a.send("ok@B", bodies(100))
        assert b.receive("ok", 100) == bodies(100)

    def blocked_lanes():
        lanes = a.show("lanes")
        return [lane for lane in lanes if lane["messages"] == len(backlog) - 10 and lane["waiting_for"]]

    (lane,) = wait_until(blocked_lanes, "A says what its lane waits for")
    assert (lane["target"], lane["queue"]) == ("B", "full")
    assert "`full`" in lane["waiting_for"]
    assert b.queue("full")["messages"] == 10
    assert b.queue("full")["full"]

    assert b.receive("full", len(backlog)) == backlog
    assert_nothing_left(a, b)


def test_a_learned_router_stays_known_across_restarts_until_it_is_forgotten(network, hq):
    shop = network.router("shop").start()
    assert "`hq`" in shop.command("send", "orders@hq", "too early", status=1).stderr
    hq.stop().dial(shop).start().wait_for_route(shop)
    assert "reachable" in shop.command("forget", "hq", status=1).stderr

    hq.stop()
    shop.stop().start().send("orders@hq", ["kept"])
    shop.kill().start()
    assert "still wait" in shop.command("forget", "hq", status=1).stderr
    assert hq.start().receive("orders", 1) == ["kept"]
    assert_nothing_left(shop, hq)

    hq.stop()
    shop.wait_for_outage(hq)
    shop.command("forget", "hq")
    assert "`hq`" in shop.command("send", "orders@hq", "too late", status=1).stderr
    shop.kill().start()
    assert "`hq`" in shop.command("send", "orders@hq", "too late", status=1).stderr
    assert "hq" not in [router["name"] for router in shop.show("routers")]
