"""`apus replay` sends each kind of dead letter back to where it was, and nowhere else."""

from apus.client.v1.message_pb2 import Message as Sent

from harness.backlogs import bodies, change, peek, reject, send, subscribe, subscription, texts
from harness.native import Native, api
from harness.secured import reload
from harness.waiting import wait_until

TOPICS = {"sales.>": {}}


def linked(network, hq_sections, shop_sections):
    hq = network.router("hq", **hq_sections).start()
    shop = network.router("shop", **shop_sections).dial(hq).start()
    shop.wait_for_route(hq)
    return hq, shop


def test_a_dead_letter_comes_back_as_it_was_sent_and_is_not_bridged_again(network):
    bridges = {"local": [{"source": "queue:orders", "targets": [{"to": "queue:audit"}]}]}
    hq = network.router("hq", queues={"orders": {"max-deliveries": 2}, "audit": {}}, bridges=bridges).start()
    native = Native(network, hq)
    native.send("orders", Sent(message_id="ID:1", text="tea", properties={"size": {"int": 2}}))
    consumer = native.consumer("orders")
    first, _ = (consumer.take(api.OUTCOME_FAILED) for _ in range(2))
    hq.wait_for_depth("dlq", 1)
    (letter,) = peek(hq, "dlq")
    assert (letter["dead_destination"], letter["dead_origin"]) == ("orders", "hq")
    assert "max-deliveries" in letter["dead_reason"]
    Native(network, hq).consumer("dlq").take(api.OUTCOME_FAILED)
    wait_until(lambda: peek(hq, "dlq")[0]["headers"]["JMSXDeliveryCount"] == "2", "it has failed in dlq too")

    assert change(hq, "replay")["messages"] == 1
    assert consumer.take() == first
    assert (hq.queue("audit")["messages"], hq.queue("dlq")["messages"], hq.drops()) == (1, 0, {})


def test_what_cannot_go_back_stays_with_its_reason_and_holds_up_nothing_else(network):
    hq, shop = linked(network, {"queues": {"orders": {}, "small": {"max-messages": 2}}}, {})
    send(hq, "dlq", ["stray"])
    send(shop, "missing@hq", ["lost"])
    hq.wait_for_depth("dlq", 2)
    for queue in ["small", "orders"]:
        send(hq, queue, bodies(2, queue))
        reject(network, hq, queue, 2)
    hq.wait_for_depth("dlq", 6)
    send(hq, "small", ["new"])

    replayed = change(hq, "replay", status=1)
    assert (replayed["messages"], replayed["kept"], replayed["stopped"]) == (3, 3, False)
    for reason, words in zip(replayed["reasons"], ["no dead letter", "`missing`", "`small` is full"], strict=True):
        assert words in reason
    assert (texts(hq, "orders"), texts(hq, "small")) == (bodies(2, "orders"), ["new", "small 0"])

    hq.config["queues"]["missing"] = {}
    reload(hq)
    shop.command("replay", "dlq@hq", "--selector", "ApusOriginRouter = 'shop'")
    assert (texts(hq, "missing"), texts(hq, "dlq")) == (["lost"], ["stray", "small 1"])


def test_dead_letters_go_back_from_another_router_and_only_to_the_subscription_that_missed_them(network):
    central = {"dead-letter-queue": "failed@hq"}
    shop_sections = {"queues": {"orders": central}, "topics": {"sales.>": central, "news": {}}}
    hq, shop = linked(network, {"queues": {"failed": {}}, "topics": TOPICS}, shop_sections)
    for router, topic, name in [(shop, "sales.>", "billing"), (shop, "sales.>", "audit"), (hq, "sales.>", "billing")]:
        subscribe(router, topic, name)
    wait_until(lambda: shop.show("interest"), "shop hears of the subscription")
    send(shop, "topic:sales.eu", ["sale"])
    send(shop, "orders", ["order"])
    reject(network, shop, "topic:sales.>", subscription="billing")
    reject(network, shop, "orders")
    hq.wait_for_depth("failed", 2)
    wait_until(lambda: shop.backlog() == 0, "hq has all")
    shop.kill().start()

    assert change(hq, "replay", "failed")["messages"] == 2
    assert shop.receive("orders", 1) == ["order"]
    (again,) = wait_until(lambda: peek(shop, "--subscription", "billing"), "the sale is back")
    assert (again["body"], again["properties"], again["headers"]["JMSDestination"]) == ("sale", {}, "sales.eu")
    assert (subscription(shop, "audit")["messages"], subscription(hq, "billing")["messages"]) == (1, 1)
    assert shop.drops() == {}


def test_a_slow_subscriber_gets_its_overflow_back_when_it_has_room_and_while_it_exists(network):
    hq = network.router("hq", topics={"sales.>": {}, "sales.eu": {"max-messages": 2}}).start()
    subscribe(hq, "sales.eu", "slow")
    subscribe(hq, "sales.>", "other")
    send(hq, "topic:sales.eu", bodies(5))
    hq.wait_for_depth("dlq", 3)
    assert "is full" in hq.command("replay", status=1).stderr
    assert subscribe(hq, "sales.eu", "slow", "--count", 2) == ["order 3", "order 4"]
    assert change(hq, "replay", status=1)["messages"] == 2
    assert texts(hq, "--subscription", "slow") == ["order 0", "order 1"]

    hq.command("subscription", "unsubscribe", "--name", "slow")
    assert "no such subscriber to `sales.eu`" in hq.command("replay", status=1).stderr
    assert (texts(hq, "dlq"), subscription(hq, "other")["messages"]) == (["order 2"], 5)


def test_what_an_outbox_has_shed_goes_to_that_router_alone(network):
    hq, shop = linked(network, {"topics": TOPICS, "routing": {"outbox": {"max-messages": 2}}}, {"topics": TOPICS})
    subscribe(shop, "sales.>", "far")
    subscribe(hq, "sales.>", "near")
    wait_until(lambda: hq.show("interest"), "hq hears of the subscription")
    hq.wait_for_outage(shop.kill())
    send(hq, "topic:sales.eu", bodies(3))
    hq.wait_for_depth("dlq", 1)
    shop.start()
    wait_until(lambda: hq.backlog() == 0, "the outbox is empty")

    hq.command("replay")
    assert subscribe(shop, "sales.>", "far", "--count", 3) == ["order 1", "order 2", "order 0"]
    assert subscription(hq, "near")["messages"] == 3
