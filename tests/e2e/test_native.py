"""The gRPC API as plain grpcio sees it, alone and together with JMS."""

import time
import uuid

import grpc
import pytest
from grpc_health.v1 import health_pb2, health_pb2_grpc
from grpc_reflection.v1alpha.proto_reflection_descriptor_database import ProtoReflectionDescriptorDatabase
from proton import ConnectionException, Message, symbol
from proton.reactor import Container, DurableSubscription

from harness.native import Native, api


def assert_refused(code, words, call):
    with pytest.raises(grpc.RpcError) as refusal:
        call()
    assert refusal.value.code() == code
    assert words in refusal.value.details()


def test_health_and_reflection_describe_the_listener(network, hq):
    channel = Native(network, hq).channel
    for service in ["", "apus.client.v1.Messaging"]:
        answer = health_pb2_grpc.HealthStub(channel).Check(health_pb2.HealthCheckRequest(service=service))
        assert answer.status == answer.SERVING

    reflection = ProtoReflectionDescriptorDatabase(channel)
    assert {"apus.client.v1.Messaging", "apus.admin.v1.Admin"} <= set(reflection.get_services())
    assert reflection.FindFileContainingSymbol("apus.client.v1.MapBody").name == "apus/client/v1/message.proto"


def test_the_connections_default_message_type_goes_before_the_listeners(network):
    client = Native(network, network.router("hq", queues={"orders": {}}, grpc={"default-message-type": "text"}).start())

    def send(body, *default):
        client.send("orders", body, metadata=[("default-message-type", name) for name in default])

    send({"untyped": b"tea"})
    send({"untyped": b"tea"}, "bytes")
    send({"text": "tea"}, "bytes")

    assert [message.WhichOneof("body") for message in client.receive("orders", 3)] == ["text", "bytes", "text"]
    assert_refused(grpc.StatusCode.INVALID_ARGUMENT, "not UTF-8", lambda: send({"untyped": b"\xff"}))
    assert_refused(grpc.StatusCode.INVALID_ARGUMENT, "`text` or `bytes`", lambda: send({"untyped": b"tea"}, "map"))
    mode = {"properties": {"JMSDeliveryMode": {"int": 3}}}
    assert_refused(grpc.StatusCode.INVALID_ARGUMENT, "JMSDeliveryMode", lambda: send(mode))


def test_only_what_is_committed_happens(network, hq):
    client = Native(network, hq)
    client.send("orders", {"text": "tea"})
    consumer = client.consumer("orders")

    def move(text):
        settle = {"consumer_id": consumer.opened.consumer_id, "delivery_ids": [consumer.next().id]}
        return {"settle": settle}, {"send": {"address": "dlq", "message": {"text": text}}}

    assert client.transact(*move("left open")) == []
    assert [each.WhichOneof("kind") for each in client.transact(*move("undone"), {"rollback": {}})] == ["rolled_back"]
    assert [each.WhichOneof("kind") for each in client.transact(*move("done"), {"commit": {}})] == ["committed"]

    consumer.close()
    assert hq.queue("orders")["messages"] == 0
    assert [copy.message.text for copy in client.stub.Browse(api.BrowseRequest(address="dlq"))] == ["done"]


@pytest.mark.parametrize("is_remote", [False, True])
def test_a_drain_delivers_what_is_due_and_takes_the_credit_back(network, hq, shop, is_remote):
    client = Native(network, hq)
    client.send("orders", {"text": "now"}, {"text": "tomorrow", "delivery_time_ms": int(time.time() + 86400) * 1000})
    consumer = Native(network, shop if is_remote else hq).consumer("orders@hq")

    consumer.request(credit={"messages": 10, "drain": True})

    assert next(consumer.responses).delivery.message.text == "now"
    assert next(consumer.responses).HasField("drained")
    client.send("orders", {"text": "late"})
    consumer.request(credit={"drain": True})
    assert next(consumer.responses).HasField("drained")


def test_a_client_id_and_its_durable_subscription_are_the_same_over_amqp(network):
    hq = network.router("hq", topics={"sales": {}}).start()
    client, container = Native(network, hq), Container()
    container.container_id = "billing"

    def connect():
        return network.proton(hq, container=container, desired_capabilities=[symbol("sole-connection-for-container")])

    def subscribe():
        return client.consumer("sales", client_id="billing", subscription={"name": "all", "durable": True})

    consumer = subscribe()
    with pytest.raises(ConnectionException, match="billing"):
        connect().wait(lambda: False)
    consumer.close()
    client.send("sales", {"text": "tea"})

    container = Container()
    container.container_id = "billing"
    receiver = connect().create_receiver("sales", name="all", options=DurableSubscription())
    assert receiver.receive().body == "tea"
    assert_refused(grpc.StatusCode.FAILED_PRECONDITION, "in use", subscribe)


def test_a_jms_service_answers_native_requests_from_its_own_router_and_from_another(network, hq):
    shop = network.router("shop", ad_hoc_topic_prefixes=["REPLY_"]).dial(hq).start()
    shop.wait_for_route(hq)
    ad_hoc_requests = 20
    service = network.java("Responder", hq, destination="orders", count=3 + ad_hoc_requests)
    near, far = Native(network, hq), Native(network, shop)

    for client in [near, far]:
        request = api.RequestRequest(address="orders@hq", message={"text": "tea", "message_id": f"ask-{uuid.uuid4()}"})
        reply = client.stub.Request(request).reply
        assert (reply.text, reply.correlation_id) == ("TEA", request.message.message_id)

    replies = far.consumer(temporary=api.TEMPORARY_TOPIC)
    far.send("orders@hq", {"text": "milk", "reply_to": replies.opened.address})
    assert replies.take().text == "MILK"

    # `hq` has no such prefix, and each request leaves the moment that its topic has a subscriber.
    for number in range(ad_hoc_requests):
        topic = f"REPLY_{uuid.uuid4()}"
        replies = far.consumer(f"topic:{topic}", headers_as_properties=True)
        properties = {"JMSReplyToName": {"string": topic}, "JMSMessageID": {"string": f"ID:{number}"}}
        far.send("orders@hq", {"untyped": b"tea", "properties": properties | {"LBMMessageType": {"int": 0}}})
        reply = replies.take()
        assert (reply.text, reply.properties["JMSCorrelationID"].string) == ("TEA", f"ID:{number}")
        replies.close()
    service.finish()


@pytest.mark.parametrize("is_remote", [False, True])
def test_a_native_service_answers_a_jms_request(network, hq, shop, is_remote):
    requester = network.java("Requester", shop if is_remote else hq, destination="orders@hq")
    service = Native(network, hq)

    requester.process.tell("tea")
    [request] = service.receive("orders", 1)
    service.send(request.reply_to, {"text": request.text.upper(), "correlation_id": request.message_id})

    assert requester.wait_for("answer").events("answer") == [["TEA", "true"]]


def test_what_proton_sends_without_any_jms_annotation_arrives_typed(network, hq):
    sender = network.proton(hq).create_sender("orders")
    for body in ["tea", b"tea", {"amount": 3}, ["tea"], None, {1: 2}]:
        sender.send(Message(body=body))

    bodies = [message.WhichOneof("body") for message in Native(network, hq).receive("orders", 6)]
    assert bodies == ["text", "bytes", "map", "stream", None, "amqp"]
