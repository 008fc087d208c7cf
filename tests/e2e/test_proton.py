"""The AMQP listener as an independent client, Qpid Proton, sees it."""

import uuid

import pytest
from proton import Condition, Delivery, Message, Timeout, int32, symbol
from proton.utils import LinkDetached

from harness.ledger import assert_nothing_left
from harness.waiting import wait_until

LOGINS = {
    "anonymous": {"allowed_mechs": "ANONYMOUS"},
    "plain": {"allowed_mechs": "PLAIN", "allow_insecure_mechs": True, "user": "till", "password": "secret"},
    "none": {"sasl_enabled": False},
}


def take(receiver):
    message = receiver.receive()
    receiver.accept()
    return message


def idle(connection, seconds):
    """Lets Proton run, and so send and check heartbeats, while the application does nothing."""
    with pytest.raises(Timeout):
        connection.wait(lambda: False, timeout=seconds)


def assert_works(connection):
    connection.create_sender("orders").send(Message(body="hello", durable=True))
    assert take(connection.create_receiver("orders")).body == "hello"


@pytest.mark.parametrize("login", LOGINS)
def test_a_client_gets_in_with_either_sasl_mechanism_or_without_sasl(network, hq, login):
    connection = network.proton(hq, **LOGINS[login])

    assert_works(connection)
    if login != "none":
        assert connection.conn.transport.sasl().mech == login.upper()


def test_the_router_sends_heartbeats_to_a_client_that_asks_for_them(network, hq):
    connection = network.proton(hq, heartbeat=2)
    frames = connection.conn.transport.frames_input

    idle(connection, 5)

    assert connection.conn.transport.frames_input >= frames + 2
    assert_works(connection)


def test_heartbeats_keep_a_client_connected_and_a_silent_one_loses_its_messages(network):
    hq = network.router("hq", queues={"orders": {}}, amqp={"idle-timeout": "2s"}).start()
    hq.send("orders", ["held"])
    connection = network.proton(hq)
    receiver = connection.create_receiver("orders")
    receiver.receive()

    idle(connection, 5)
    assert hq.queue("orders")["in_flight"] == 1

    # Proton runs only while it is called, so from here on the client is silent.
    wait_until(lambda: hq.queue("orders")["consumers"] == 0, "the router drops the silent client")
    message = take(network.proton(hq).create_receiver("orders"))
    assert (message.body, message.delivery_count) == ("held", 1)


@pytest.mark.parametrize("frame_bytes", [512, 65536])
def test_a_message_of_many_frames_arrives_whole(network, hq, chance, frame_bytes):
    body = chance.randbytes(3_000_000)
    connection = network.proton(hq, max_frame_size=frame_bytes)
    transport = connection.conn.transport
    assert transport.remote_max_frame_size < len(body)

    connection.create_sender("orders").send(Message(body=body, durable=True))

    assert bytes(take(connection.create_receiver("orders")).body) == body
    assert transport.frames_input > len(body) // frame_bytes


def test_every_section_of_a_message_survives_a_restart(network, hq):
    fields = {
        "id": uuid.uuid4(),
        "correlation_id": 17,
        "subject": "invoice",
        "reply_to": "receipts",
        "content_type": "application/x-order",
        "group_id": "north",
        "priority": 9,
        "durable": True,
        "annotations": {symbol("x-opt-trace"): [1, 2]},
        "properties": {"amount": 12.5, "nothing": None, "count": int32(3)},
        "body": {"lines": [{"sku": symbol("a-1"), "price": 2**40}], "note": "Grüße"},
    }
    network.proton(hq).create_sender("orders").send(Message(**fields))

    message = take(network.proton(hq.kill().start()).create_receiver("orders"))

    assert {name: getattr(message, name) for name in fields} == fields


@pytest.mark.parametrize(("waiting", "credit"), [(0, 10), (3, 10), (10, 3), (3000, 5000)])
def test_a_drain_gets_what_waits_and_then_gives_up_the_rest_of_its_credit(network, hq, waiting, credit):
    bodies = [f"{number:01000}" for number in range(waiting)]
    hq.send("orders", bodies)
    # After a restart the bodies are on disk only.
    connection = network.proton(hq.stop().start())
    receiver = connection.create_receiver("orders", credit=0)

    receiver.link.drain(credit)
    connection.wait(lambda: receiver.link.credit == 0)

    assert [message.body for message, _ in receiver.fetcher.incoming] == bodies[:credit]


def test_the_router_sends_no_more_than_the_credit_allows(network, hq):
    hq.send("orders", range(10))
    connection = network.proton(hq)
    receiver = connection.create_receiver("orders", credit=0)

    receiver.link.flow(4)
    connection.wait(lambda: receiver.fetcher.has_message == 4)

    assert hq.queue("orders")["in_flight"] == 4
    assert hq.receive("orders", 6) == [str(number) for number in range(4, 10)]


def settle(receiver, outcome, failed=False, condition=None):
    delivery = receiver.fetcher.unsettled.popleft()
    delivery.local.failed = failed
    delivery.local.condition = condition
    delivery.update(outcome)
    delivery.settle()


@pytest.mark.parametrize(
    ("outcome", "failed", "delivery_count"),
    [(Delivery.RELEASED, False, 0), (Delivery.MODIFIED, False, 0), (Delivery.MODIFIED, True, 1)],
    ids=["released", "modified", "modified-failed"],
)
def test_a_message_handed_back_keeps_its_place_and_counts_only_a_failure(network, hq, outcome, failed, delivery_count):
    hq.send("orders", ["first", "second"])
    connection = network.proton(hq)
    receiver = connection.create_receiver("orders", credit=0)
    assert receiver.receive().body == "first"

    settle(receiver, outcome, failed)
    receiver.close()

    message = take(connection.create_receiver("orders", name="again"))
    assert (message.body, message.delivery_count) == ("first", delivery_count)


def test_a_rejected_message_goes_to_dlq_with_the_reason(network, hq):
    connection = network.proton(hq)
    connection.create_sender("orders").send(Message(body="poison", durable=True, properties={"till": 7}))
    receiver = connection.create_receiver("orders")
    receiver.receive()

    settle(receiver, Delivery.REJECTED, condition=Condition("app:invalid", "no such article"))

    message = take(connection.create_receiver("dlq"))
    assert message.body == "poison"
    assert message.properties["till"] == 7
    assert message.properties["ApusOriginRouter"] == "hq"
    assert message.properties["ApusOriginalDestination"].removesuffix("@hq") == "orders"
    assert "no such article" in message.properties["ApusDeadLetterReason"]
    connection.close()
    assert_nothing_left(hq)


def test_a_message_that_keeps_failing_goes_to_dlq_at_max_deliveries(network):
    hq = network.router("hq", queues={"orders": {"max-deliveries": 3}}).start()
    hq.send("orders", ["poison"])
    connection = network.proton(hq)
    receiver = connection.create_receiver("orders")

    for delivery_count in range(3):
        assert receiver.receive().delivery_count == delivery_count
        settle(receiver, Delivery.MODIFIED, failed=True)

    assert "max-deliveries" in take(connection.create_receiver("dlq")).properties["ApusDeadLetterReason"]
    connection.close()
    assert_nothing_left(hq)


def test_any_client_can_look_a_name_up(network, hq):
    connection = network.proton(hq)
    replies = connection.create_receiver(None, dynamic=True)
    requests = connection.create_sender("sys$jndi")

    def look_up(name, message_id):
        properties = {"operation": "lookup", "name": name}
        requests.send(Message(id=message_id, reply_to=replies.remote_source.address, properties=properties))
        reply = take(replies)
        assert reply.correlation_id == message_id
        assert isinstance(reply.properties["status"], int32)
        return reply.properties

    assert look_up("orders", "a string") == {"status": 200, "type": "queue", "address": "orders@hq", "router": "hq"}
    factory = look_up("ConnectionFactory", uuid.uuid4())
    assert (factory["type"], factory["address"]) == ("connection-factory", hq.amqp_url)
    unknown = look_up("odrers", 17)
    assert unknown["status"] == 404
    assert "odrers" in unknown["detail"]

    # Requests that cannot be answered do not end the service.
    requests.send(Message(body="no reply-to, no properties"))
    requests.send(Message(reply_to="nowhere", properties={"operation": "lookup", "name": "orders"}))
    assert look_up("orders", "afterwards")["status"] == 200


def test_a_link_without_an_address_routes_each_message_by_its_own(network, hq):
    shop = network.router("shop", queues={"till": {}}, jndi={"aliases": {"mail": "orders@hq"}}).dial(hq).start()
    shop.wait_for_route(hq)
    connection = network.proton(shop)
    assert symbol("ANONYMOUS-RELAY") in connection.conn.remote_offered_capabilities
    relay = connection.create_sender(None)

    for address in "odrers", None:
        refused = relay.send(Message(address=address, body="lost?"), error_states=[])
        assert refused.remote_state == Delivery.REJECTED
        assert (address or "") in refused.remote.condition.description
    for address in "till", "orders@hq", "mail":
        relay.send(Message(address=address, body=address, durable=True))

    assert shop.receive("till", 1) == ["till"]
    assert hq.receive("orders", 2) == ["orders@hq", "mail"]
    assert_nothing_left(shop, hq)


def test_a_link_to_an_unknown_address_is_refused_as_not_found(network, hq):
    connection = network.proton(hq)

    for attach in connection.create_sender, connection.create_receiver:
        with pytest.raises(LinkDetached, match="odrers") as refusal:
            attach("odrers")
        assert refusal.value.condition == "amqp:not-found"

    assert_works(connection)


def test_a_message_beyond_the_size_limit_is_refused_and_others_still_pass(network):
    hq = network.router("hq", queues={"orders": {}}, max_message_size="1MiB").start()
    sender = network.proton(hq).create_sender("orders")
    assert sender.remote_max_message_size == 2**20

    refused = sender.send(Message(body=bytes(2**21), durable=True), error_states=[])

    assert refused.remote_state == Delivery.REJECTED
    assert refused.remote.condition.name == "amqp:link:message-size-exceeded"
    assert "max-message-size" in refused.remote.condition.description
    sender.send(Message(body="small", durable=True))
    assert hq.receive("orders", 1) == ["small"]
    assert_nothing_left(hq)


def test_a_resend_is_discarded_but_a_message_that_is_sent_on_and_back_is_not(network):
    hq = network.router("hq", queues={"orders": {}, "retry": {}}).start()
    connection = network.proton(hq)
    orders, retry = connection.create_sender("orders"), connection.create_sender("retry")
    for _ in range(2):
        orders.send(Message(id="order-17", body="tea", durable=True))
    assert hq.queue("orders")["messages"] == 1

    from_orders = connection.create_receiver("orders")
    retry.send(take(from_orders))
    orders.send(take(connection.create_receiver("retry")))

    assert take(from_orders).id == "order-17"
