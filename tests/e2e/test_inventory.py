"""What `apus show` says of ages, topics, consumers, connections and routes."""

import re
import time

from proton.reactor import Copy, Selector

from harness.backlogs import bodies, send, subscribe, subscription
from harness.native import Native
from harness.waiting import wait_until


def now_ms():
    return time.time_ns() // 1_000_000


def during(action):
    began = now_ms()
    action()
    return began, now_ms()


def assert_oldest_came(look, between):
    began = now_ms()
    age = look()["oldest_age_ms"]
    assert began - between[1] <= age <= now_ms() - between[0]


def test_the_age_is_that_of_the_oldest_message_left_also_on_disk_and_after_a_crash(network):
    hq = network.router("hq", queues={"orders": {}}, topics={"sales": {}}).start()
    subscribe(hq, "sales", "billing")
    published = during(lambda: send(hq, "topic:sales", ["sale"]))
    old = during(lambda: send(hq, "orders", bodies(100, "old"), age="old"))
    # These share an index page with the old ones, and bring about the checkpoints that page it out.
    middle = during(lambda: send(hq, "orders", bodies(100, "middle"), age="middle"))
    send(hq, "orders", bodies(1000, "new", size=10_000))
    assert_oldest_came(lambda: hq.queue("orders"), old)

    consumed = during(lambda: hq.command("receive", "orders", "--selector", "age = 'old'", "--count", 100))
    orders = hq.queue("orders")
    assert (orders["enqueued"], orders["dequeued"]) == (1200, 100)
    assert consumed[0] <= orders["last_acknowledged_ms"] <= consumed[1]
    assert_oldest_came(lambda: hq.queue("orders"), middle)
    send(hq, "orders", bodies(1000, "newer", size=10_000))
    hq.kill().start()
    assert_oldest_came(lambda: hq.queue("orders"), middle)
    assert_oldest_came(lambda: subscription(hq, "billing"), published)
    assert re.search(r"^orders +2100 .* \d+(ms|s|m \d+s) ", hq.command("show", "queues").stdout, re.MULTILINE)

    hq.command("purge", "orders")
    orders = hq.queue("orders")
    assert (orders["oldest_age_ms"], orders["dequeued"], orders["last_acknowledged_ms"]) == (None, 2100, None)
    native = Native(network, hq)
    native.consumer("orders")
    in_memory = during(lambda: native.send("orders", {"delivery_mode": "DELIVERY_MODE_NON_PERSISTENT"}))
    send(hq, "orders", ["stored"])
    assert_oldest_came(lambda: hq.queue("orders"), in_memory)


def test_topics_consumers_connections_and_routes_are_listed_while_they_last(network):
    topics = {"sales.>": {}, "scratch": {"global": False}}
    hq = network.router("hq", queues={"orders": {}}, topics=topics).start()
    shop = network.router("shop", topics=topics).dial(hq).start()
    subscribe(shop, "sales.us", "far")
    subscribe(hq, "sales.eu", "billing")
    send(hq, "topic:sales.eu", bodies(2))
    send(hq, "orders", bodies(3), colour="red")
    wait_until(lambda: hq.show("interest"), "hq hears of the subscription")
    assert hq.show("topics") == [
        {"name": "sales.>", "global": True, "subscriptions": 1, "messages": 2, "routers": ["shop"]},
        {"name": "sales.eu", "global": True, "subscriptions": 1, "messages": 2, "routers": []},
        {"name": "scratch", "global": False, "subscriptions": 0, "messages": 0, "routers": []},
    ]
    route = {"router": "shop", "reachable": True, "next_hop": "shop", "path": ["shop"], "cost": 1, "static": False}
    assert hq.show("routes") == [route]

    began = now_ms()
    proton = network.proton(hq)
    links = [
        proton.create_receiver("orders", name="taker", options=Selector("colour = 'red'")),
        proton.create_receiver("orders", name="looker", options=Copy()),
    ]
    links[0].receive()
    native = Native(network, hq).consumer("topic:sales.>", client_id="till\x1b[2J\n")
    native.request(credit={"messages": 7})
    wait_until(lambda: hq.show("consumers")[2]["credit"] == 7, "the credit has arrived")
    connections = {each["id"]: each for each in hq.show("connections")}
    consumers = hq.show("consumers")
    assert [(it["address"], it["selector"], it["browser"], it["in_flight"]) for it in consumers] == [
        ("queue:orders", "colour = 'red'", False, 1),
        ("queue:orders", None, True, 0),
        ("topic:sales.>", None, False, 0),
    ]
    theirs = [connections[consumer["connection"]] for consumer in consumers]
    assert [(it["protocol"], it["tls"]) for it in theirs] == [("amqp", False), ("amqp", False), ("grpc", False)]
    assert [it["client_id"] for it in theirs] == [proton.container.container_id] * 2 + ["till\x1b[2J\n"]
    assert all(began <= it["since_ms"] <= now_ms() for it in theirs)
    for subject in ["consumers", "connections", "subscriptions"]:
        assert r"till\u{1b}[2J\n" in hq.command("show", subject).stdout

    proton.close()
    native.close()
    wait_until(lambda: hq.show("consumers") == [], "the consumers are gone")
    wait_until(lambda: all(it["protocol"] == "grpc" for it in hq.show("connections")), "the connection is gone")
