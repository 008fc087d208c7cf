"""Limits on what waits for another router, lifetimes there, and `apus outbox`."""

import json
import signal
from concurrent.futures import ThreadPoolExecutor

from proton import Message

from harness.ledger import assert_nothing_left
from harness.waiting import wait_until


def bodies(count, prefix="order"):
    return [f"{prefix} {number}" for number in range(count)]


def browse(router, *arguments):
    return json.loads(router.command("outbox", "browse", *arguments, "--json").stdout)


def doubts(router, target):
    return [(message["text"], message["in_doubt"]) for message in browse(router, target)]


def with_messages_in_doubt(network, lifetime=0):
    """`shop` has sent three messages that `hq` never got, and the link stays down."""
    hq = network.router("hq", queues={"orders": {}}).start()
    proxy = network.proxy(hq)
    shop = network.router("shop", queues={"orders": {}}).dial(proxy).start()
    shop.wait_for_route(hq)
    proxy.freeze()
    sender = network.proton(shop).create_sender("orders@hq")
    for body in bodies(3, "sent"):
        sender.send(Message(body=body, durable=True, ttl=lifetime))
    wait_until(lambda: doubts(shop, "hq") == [(body, True) for body in bodies(3, "sent")], "all three are sent")
    hq.kill()
    proxy.sever()
    proxy.thaw()
    shop.wait_for_outage(hq)
    return shop, hq


def test_a_purge_spares_what_is_in_doubt_until_it_is_forced_and_the_lane_goes_on(network):
    shop, hq = with_messages_in_doubt(network)
    shop.send("orders@hq", bodies(5))
    shop.send("other@hq", bodies(2))
    shop.kill().start()
    assert doubts(shop, "hq")[2:4] == [("sent 2", True), ("order 0", False)]
    assert [message["queue"] for message in browse(shop, "hq", "--queue", "other", "--limit", 1)] == ["other"]
    assert "apus outbox purge hq" in shop.command("forget", "hq", status=1).stderr

    shop.command("outbox", "purge", "hq", "--queue", "other")
    refusal = shop.command("outbox", "purge", "hq", status=1).stderr
    assert "purged 5" in refusal
    assert "3 messages stay" in refusal
    assert "--force" in refusal
    assert (shop.backlog(), shop.drops()) == (3, {"purged": 7})
    shop.command("outbox", "purge", "hq", "--force")
    assert shop.drops() == {"purged": 10}

    shop.kill().start().send("orders@hq", ["after"])
    assert hq.start().receive("orders", 1) == ["after"]
    assert_nothing_left(shop, hq)
    assert "`nowhere`" in shop.command("outbox", "purge", "nowhere", status=1).stderr


def test_a_redirect_keeps_the_order_and_marks_what_was_in_doubt(network):
    shop, _ = with_messages_in_doubt(network)
    backup = network.router("backup", queues={"orders": {}}).dial(shop).start()
    backup.wait_for_route(shop)
    shop.send("orders@hq", bodies(5000))
    for to in "hq", "nowhere":
        assert f"`{to}`" in shop.command("outbox", "redirect", "hq", "--to", to, status=1).stderr

    assert "redirected 5000" in shop.command("outbox", "redirect", "hq", "--to", "backup", status=1).stderr
    assert backup.receive("orders", 5000) == bodies(5000)
    shop.command("outbox", "redirect", "hq", "--to", "shop", "--force")
    receiver = network.proton(shop).create_receiver("orders")
    for body in bodies(3, "sent"):
        message = receiver.receive()
        receiver.accept()
        assert (message.body, message.delivery_count) == (body, 1)
    receiver.close()
    shop.command("forget", "hq")
    assert_nothing_left(shop, backup)


def test_a_lane_goes_on_after_a_forced_purge_behind_a_full_queue(network):
    hq = network.router("hq", queues={"orders": {"max-messages": 1}}).start()
    shop = network.router("shop").dial(hq).start()
    shop.wait_for_route(hq)
    backlog = bodies(100, "x" * 100_000)
    shop.send("orders@hq", backlog)
    wait_until(lambda: shop.show("lanes")[0]["waiting_for"], "the lane is held up")

    shop.command("outbox", "purge", "hq", "--force")
    shop.send("orders@hq", ["after"])

    receiver, arrived = network.proton(hq).create_receiver("orders"), []
    while arrived[-1:] != ["after"]:
        arrived.append(receiver.receive().body)
        receiver.accept()
    assert len(arrived) < 100
    assert arrived[:-1] == backlog[: len(arrived) - 1]
    wait_until(lambda: shop.backlog() == 0, "the lane is empty")


def test_only_what_was_never_sent_expires_at_the_origin(network):
    shop, hq = with_messages_in_doubt(network, lifetime=2)
    sender = network.proton(shop).create_sender("orders@hq")
    for body, lifetime in ("lasting", 0), ("brief", 0.2), ("brief", 0.2), ("long", 3600):
        sender.send(Message(body=body, durable=True, ttl=lifetime))

    wait_until(lambda: shop.drops() == {"expired": 2}, "two expire at shop")
    assert [text for text, _ in doubts(shop, "hq")] == [*bodies(3, "sent"), "lasting", "long"]
    assert hq.start().receive("orders", 2) == ["lasting", "long"]
    wait_until(lambda: hq.drops() == {"expired": 3}, "those in doubt expire at hq")


def test_a_full_lane_holds_up_only_its_own_producers_until_the_limit_is_raised(network):
    outbox = {"max-messages": 1000, "routers": {"hq": {"max-messages": 10}}}
    shop = network.router("shop", routing={"static-routes": {"hq": {}, "depot": {}}, "outbox": outbox}).start()

    with ThreadPoolExecutor() as threads:
        held_up = threads.submit(shop.send, "orders@hq", bodies(20))
        wait_until(lambda: shop.backlog() == 10, "the lane is full")
        shop.send("other@hq", bodies(10))
        shop.send("orders@depot", bodies(100))
        assert shop.backlog() == 120
        assert not held_up.done()

        outbox["routers"] = {}
        shop.write_config()
        shop.process.send_signal(signal.SIGHUP)
        held_up.result()
    assert shop.backlog() == 130


def test_the_topic_lane_makes_no_publisher_wait_and_moves_its_oldest_to_the_dlq(network):
    routing = {"static-routes": {"hq": {"subscriptions": {"sales": {}}}}, "outbox": {"max-messages": 10}}
    shop = network.router("shop", topics={"sales": {}}, routing=routing).start()

    shop.send("topic:sales", bodies(100))

    assert shop.receive("dlq", 90) == bodies(90)
    kept = browse(shop, "hq", "--topics")
    assert [(message["topic"], message["text"]) for message in kept] == [("sales", it) for it in bodies(100)[90:]]
    assert "subscribers" in shop.command("outbox", "redirect", "hq", "--to", "shop", status=1).stderr


def test_the_topic_lane_keeps_its_limit_behind_a_message_that_a_hub_has_turned_down(network):
    hub = network.router("hub", routing={"parking": {"max-bytes": "8KiB"}}).start()
    routing = {"static-routes": {"hq": {"via": "hub", "subscriptions": {"sales": {}}}}, "outbox": {"max-messages": 10}}
    shop = network.router("shop", topics={"sales": {}}, routing=routing).dial(hub).start()
    shop.send("topic:sales", ["x" * 100_000])
    wait_until(lambda: "max-bytes" in (shop.show("lanes")[0]["waiting_for"] or ""), "the hub has no room")

    shop.send("topic:sales", bodies(100))

    assert shop.receive("dlq", 91) == bodies(91)
    assert [in_doubt for _, in_doubt in doubts(shop, "hq")] == [True] + [False] * 9
