"""W3C trace context passes unchanged over a link, a local bridge, a move and from one protocol to the other."""

from apus.client.v1.message_pb2 import Message as Sent
from proton import Message, symbol

from harness.native import Native
from harness.waiting import wait_until

CONTEXT = {
    "traceparent": "00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01",
    "tracestate": "till=00f067aa0ba902b7, hq=t61rcWkgMzE",
}
# OpenTelemetry's JMS instrumentation uses properties, and the tracing of Qpid JMS and Proton a map in an annotation.
CARRIERS = {
    "properties": {"properties": CONTEXT},
    "qpid": {"annotations": {symbol("x-opt-qpid-tracestate"): CONTEXT}},
    "annotations": {"annotations": {symbol(name): value for name, value in CONTEXT.items()}},
}


def test_trace_context_arrives_as_it_was_sent(network):
    bridges = {"local": [{"source": "topic:sales", "targets": [{"to": "queue:amqp"}, {"to": "queue:stopover"}]}]}
    queues = {"amqp": {}, "stopover": {}}
    hq = network.router("hq", queues=queues, topics={"sales": {}}, bridges=bridges).start()
    shop = network.router("shop", queues={"grpc": {}}, topics={"sales": {}}).dial(hq).start()
    wait_until(lambda: shop.show("interest"), "shop hears of the bridge")
    sender = network.proton(shop).create_sender("sales")
    for name, carrier in CARRIERS.items():
        sender.send(Message(body=name, durable=True, **carrier))
    native = Native(network, shop)
    properties = {name: {"string": value} for name, value in CONTEXT.items()}
    native.send("topic:sales", Sent(text="native", properties=properties))

    receiver = network.proton(hq).create_receiver("amqp")
    for name, carrier in [*CARRIERS.items(), ("native", CARRIERS["properties"])]:
        message = receiver.receive()
        annotations = {key: value for key, value in (message.annotations or {}).items() if "trace" in key}
        assert message.body == name
        assert (message.properties or {}, annotations) == (
            carrier.get("properties", {}),
            carrier.get("annotations", {}),
        )

    hq.command("move", "stopover", "--to", "grpc@shop")
    for message in native.receive("grpc", 4):
        assert {name: value.string for name, value in message.properties.items()} == CONTEXT, message.text
