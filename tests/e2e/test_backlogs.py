"""`apus peek`, `purge`, `move`, `pause` and `resume`."""

import threading
import time
from concurrent.futures import ThreadPoolExecutor

import grpc
import pytest
from apus.admin.v1 import admin_pb2, admin_pb2_grpc
from apus.client.v1.message_pb2 import Message as Sent
from proton import Message, symbol

from harness.backlogs import bodies, change, peek, send, subscribe, subscription, texts
from harness.native import Native, api
from harness.secured import PASSWORD, apus, basic, logged, output, show
from harness.waiting import PATIENCE, wait_until

TOMORROW_MS = int(time.time() + 86_400) * 1000


@pytest.fixture
def hq(network):
    queues = {"orders": {}, "spare": {}, "small": {"max-messages": 3}}
    return network.router("hq", queues=queues, topics={"sales.>": {}}).start()


def test_a_purge_takes_what_is_selected_and_counts_it(network, hq):
    send(hq, "orders", bodies(4, "red"), colour="red")
    send(hq, "orders", bodies(4, "blue"), colour="blue")
    native = Native(network, hq)
    native.send("orders", Sent(text="later", delivery_time_ms=TOMORROW_MS), Sent(text="first", priority=9))
    assert texts(hq, "orders") == ["first", *bodies(4, "red"), *bodies(4, "blue"), "later"]

    assert change(hq, "purge", "orders", "--selector", "colour = 'blue'", "--limit", 3)["messages"] == 3
    numbers = [str(message["number"]) for message in peek(hq, "orders", "--skip", 2, "--limit", 2)]
    assert change(hq, "purge", "orders", "--number", ",".join(numbers))["messages"] == 2
    assert texts(hq.kill().start(), "orders") == ["first", "red 0", "red 3", "blue 3", "later"]

    consumer = Native(network, hq).consumer("orders")
    held = consumer.next()
    purged = change(hq, "purge", "orders", status=1)
    assert (purged["messages"], purged["kept"], hq.drops()) == (4, 1, {"purged": 4})
    assert "with a consumer" in purged["reasons"][0]
    consumer.request(settle={"delivery_ids": [held.id], "outcome": api.OUTCOME_ACCEPTED})
    consumer.close()
    assert hq.kill().start().queue("orders")["messages"] == 0


def test_wrong_calls_say_what_is_wrong(hq):
    for arguments, status, words in [
        (["purge"], 2, "QUEUE"),
        (["purge", "topic:sales.eu"], 2, "--subscription"),
        (["move", "orders"], 2, "--to"),
        (["purge", "orders", "--selector", " "], 2, "the selector is empty"),
        (["purge", "orders@hq", "--router", "shop"], 1, "--router names `shop`"),
        (["purge", "order"], 1, "has no queue `order`"),
        (["purge", "orders", "--selector", "colour ="], 1, "selector"),
        (["purge", "--subscription", "nobody"], 1, 'no subscription "nobody"'),
        (["purge", "sys$jndi"], 1, "its owner's alone"),
        (["move", "orders", "--to", "sys$jndi"], 1, "the router's own"),
        (["move", "orders", "--to", "orders@nowhere"], 1, "`nowhere` is not known"),
        (["peek", "orders", "--limit", 1001], 1, "from 1 to 1000"),
        (["send", "sys$subscribers.all@far", "tea"], 1, "only routers"),
    ]:
        assert words in hq.command(*arguments, status=status).stderr


def test_a_message_is_shown_as_text_of_bounded_size(network, hq):
    sender = network.proton(hq).create_sender("orders")
    sender.send(Message(body="\x1b[2J" + "é" * 5000, id=7, subject="tea", properties={"size": 2, "long": "x" * 2000}))
    sender.send(Message(body={"cups": [1, None]}, annotations={symbol("x-opt-delivery-time"): 2**62}))
    sender.send(Message(body=b"\0\xff", inferred=True))
    text, table, binary = peek(hq, "orders")
    assert (text["body_type"], len(text["body"]), text["body_is_cut"]) == ("text", 4096, True)
    assert text["properties"] == {"size": "2", "long": "x" * 1024}
    assert (text["headers"]["JMSMessageID"], text["headers"]["JMSType"]) == ("ID:AMQP_ULONG:7", "tea")
    assert (table["body_type"], table["body"]) == ("map", "{cups: [1, null]}")
    assert (binary["body_type"], binary["body"], binary["body_is_cut"]) == ("bytes", "00ff", False)
    printed = hq.command("peek", "orders", "--limit", 2)
    assert "\x1b" not in printed.stdout
    assert "--skip 2" in printed.stderr


def test_a_pause_holds_messages_back_until_it_is_lifted_also_after_a_crash(network, hq):
    subscribe(hq, "sales.>", "billing")
    hq.command("pause", "orders")
    hq.command("pause", "--subscription", "billing")
    hq.kill().start()
    assert (hq.queue("orders")["paused"], subscription(hq, "billing")["paused"]) == (True, True)
    durable = {"subscription": {"name": "billing", "durable": True}, "client_id": "billing"}
    consumers = [Native(network, hq).consumer("orders"), Native(network, hq).consumer("topic:sales.>", **durable)]
    send(hq, "orders", bodies(3))
    send(hq, "topic:sales.eu", ["sale"])
    for consumer in consumers:
        consumer.request(credit={"messages": 5, "drain": True})
        assert next(consumer.responses).HasField("drained")
    hq.command("move", "orders", "--to", "spare", "--limit", 1)
    assert "resume it first" in hq.command("relocate", "orders", "--to", "far", status=1).stderr

    for consumer in consumers:
        consumer.request(credit={"messages": 1})
    hq.command("resume", "orders")
    hq.command("resume", "--subscription", "billing")
    assert [next(consumer.responses).delivery.message.text for consumer in consumers] == ["order 1", "sale"]
    assert not hq.kill().start().queue("orders")["paused"]


def test_a_crash_in_the_middle_of_a_move_leaves_each_message_in_one_place(network, hq):
    orders = bodies(20_000, size=1000)
    send(hq, "orders", orders)
    hq.command("pause", "orders")
    admin = admin_pb2_grpc.AdminStub(Native(network, hq).channel)
    moving = admin.MoveMessages.future(admin_pb2.MoveMessagesRequest(selection={"queue": "orders"}, to="spare"))

    def has_begun():
        queues = admin.ListQueues(admin_pb2.ListQueuesRequest(), timeout=PATIENCE).queues
        return any(queue.name == "spare" and queue.messages > 2000 for queue in queues)

    wait_until(has_begun, "the move is under way")
    hq.kill().start()
    moving.cancel()
    left = hq.queue("orders")["messages"]
    assert left + hq.queue("spare")["messages"] == len(orders)
    assert change(hq, "move", "orders", "--to", "spare")["messages"] == left
    assert hq.receive("spare", len(orders)) == orders


def test_a_target_that_is_full_or_has_no_taker_stops_a_move(network, hq):
    send(hq, "orders", bodies(5))
    Native(network, hq).send("orders", Sent(text="later", delivery_time_ms=TOMORROW_MS))
    moved = change(hq, "move", "orders", "--to", "small", status=1)
    assert (moved["messages"], moved["stopped"]) == (3, True)
    assert "`small` is full" in moved["reasons"][-1]
    assert "no subscriber of `sales.eu`" in hq.command("move", "orders", "--to", "sales.eu", status=1).stderr

    assert (texts(hq, "small"), hq.drops()) == (bodies(3), {})
    left = Native(network, hq).receive("orders", 2)
    assert [(message.text, message.delivery_count) for message in left] == [("order 3", 1), ("order 4", 1)]
    hq.command("move", "orders", "--to", "spare")
    assert "JMSDeliveryTime" in peek(hq, "spare")[0]["headers"]


def test_a_move_ends_although_its_source_is_fed(network, hq):
    subscribe(hq, "sales.>", "billing")
    send(hq, "topic:sales.eu", bodies(3000, size=1000))
    assert change(hq, "move", "--subscription", "billing", "--to", "topic:sales.us")["messages"] == 3000
    assert (subscription(hq, "billing")["messages"], hq.drops()) == (3000, {})

    enough, native = threading.Event(), Native(network, hq)

    def produce():
        batches = 0
        while not enough.is_set():
            native.send("topic:sales.eu", *[Sent(text="more")] * 20)
            batches += 1
        return 20 * batches

    with ThreadPoolExecutor() as pool:
        producing = pool.submit(produce)
        try:
            moved = change(hq, "move", "--subscription", "billing", "--to", "spare")["messages"]
        finally:
            enough.set()
    assert hq.queue("spare")["messages"] == moved >= 3000
    assert moved + subscription(hq, "billing")["messages"] == 3000 + producing.result()


def test_the_backlog_of_a_subscriber_who_has_moved_is_shown_and_can_follow(network):
    a = network.router("A", topics={"sales.>": {}}).start()
    b = network.router("B", topics={"sales.>": {}}).dial(a).start()
    subscribe(b, "sales.>", "billing")
    subscribe(a, "sales.>", "audit")
    wait_until(lambda: a.show("interest"), "A hears of the subscription")
    send(a, "topic:sales.eu", bodies(100))
    wait_until(lambda: subscription(b, "billing")["messages"] == 100, "B has them")
    assert subscribe(a, "sales.>", "billing") == []

    orphan = subscription(b, "billing")
    assert orphan["consumers"] == 0
    assert orphan["unattended_ms"] >= orphan["oldest_age_ms"] > 0
    assert "UNATTENDED" in a.command("show", "subscriptions", "--router", "B").stdout
    assert change(a, "move", "--router", "B", "--subscription", "billing", "--to-router", "A")["messages"] == 100
    assert subscribe(a, "sales.>", "billing", "--count", 100) == bodies(100)
    assert (subscription(b, "billing")["messages"], subscription(a, "audit")["messages"]) == (0, 100)


def test_each_operation_takes_the_grants_for_its_source_and_its_target(network):
    groups = {
        "root": {right: [">"] for right in ["send", "receive", "durable", "administer"]},
        "keeper": {"administer": ["orders"], "send": ["spare"], "receive": ["spare"]},
        "reader": {"receive": ["orders", "dlq"], "send": ["spare"]},
        "mover": {"administer": ["orders", "dlq"], "receive": ["orders", "dlq"], "send": ["spare"]},
    }
    auth = {"groups": groups, "users": {name: {"password": PASSWORD, "groups": [name]} for name in groups}}
    queues = {"orders": {}, "spare": {}, "payroll": {}}
    hq = network.router("hq", queues=queues, topics={"sales": {}}, auth=auth).start()
    output(hq, "send", "orders", "tea", "--property", "JMSXUserID=root", user="root")
    forged = ["--property=ApusOriginRouter=hq", "--property=ApusOriginalDestination=payroll"]
    output(hq, "send", "dlq", "a raise", *forged, user="root")
    output(hq, "receive", "topic:sales", "--durable", "billing", "--idle-timeout", "1ms", user="root")

    for user, arguments, lacking in [
        ("keeper", ["peek", "orders"], "`browse` grant for `queue:orders`"),
        ("keeper", ["purge", "orders", "--selector", "salary > 9"], "`browse` grant for `queue:orders`"),
        ("keeper", ["move", "orders", "--to", "spare"], "`receive` grant for `queue:orders`"),
        ("keeper", ["pause", "missing"], "`administer` grant for `queue:missing`"),
        ("reader", ["purge", "orders"], "`administer` grant for `queue:orders`"),
        ("reader", ["move", "orders", "--to", "spare"], "`administer` grant for `queue:orders`"),
        ("mover", ["move", "orders", "--to", "payroll"], "`send` grant for `queue:payroll`"),
        ("mover", ["replay"], "`send` grant for `queue:payroll`"),
        ("mover", ["show", "connections"], "`monitor` grant"),
    ]:
        assert f'user "{user}" has no {lacking}' in apus(hq, *arguments, user=user).stderr
    assert show(hq, "topics", user="mover") == []
    request = admin_pb2.PurgeMessagesRequest(
        selection={"subscription": show(hq, "subscriptions", user="root")[0]["id"]}
    )
    with pytest.raises(grpc.RpcError, match="`administer` grant for `topic:sales`"):
        admin_pb2_grpc.AdminStub(Native(network, hq).channel).PurgeMessages(
            request, metadata=[("authorization", basic("mover"))], timeout=PATIENCE
        )

    output(hq, "move", "orders", "--to", "spare", user="mover")
    assert '"JMSXUserID":"root"' in output(hq, "peek", "spare", "--json", user="keeper")
    output(hq, "purge", "orders", user="keeper")
    logged(hq, 'audit: user "mover"')
