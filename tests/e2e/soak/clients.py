"""Producers and consumers. Each function serves one connection, and is called again when that has ended."""

import contextlib
import itertools
import time

import grpc
import proton
from proton.reactor import Container, DurableSubscription, Selector
from proton.utils import BlockingConnection

from harness.native import Native, api
from harness.waiting import PATIENCE

from .books import Arrival

# Clients work in bursts this many seconds apart, which costs far less than single messages.
TICK = 0.5
LIFETIME = 1.0
CREDIT = 200
# What is prefetched fails when its consumer leaves. If that happened again and again, later messages would pass it.
PREFETCH = 20
BROKEN = (grpc.RpcError, proton.ProtonException, StopIteration)

_connections = itertools.count()


def _bursts(flow, shift):
    """The numbers to send next. Those that a broken connection has left in doubt come again, under the same ids."""
    while flow.confirmed < flow.sent or shift.goes_on():
        flow.sent = min(shift.due(flow), flow.confirmed + CREDIT)
        if flow.confirmed < flow.sent:
            yield range(flow.confirmed, flow.sent)
            flow.confirmed = flow.sent
        time.sleep(TICK)


def _close(connection):
    with contextlib.suppress(proton.ProtonException):
        connection.close()


def _connect(shift, client_id=None):
    container = Container()
    container.container_id = client_id or container.container_id
    connection = BlockingConnection(shift.router.amqp_url, timeout=PATIENCE, container=container)
    shift.callback(_close, connection)
    return connection


def produce_amqp(shift, flow):
    connection = _connect(shift)
    link = connection.create_sender(flow.address).link
    for numbers in _bursts(flow, shift):
        deliveries = []
        for number in numbers:
            message = proton.Message(flow.body(number), id=f"{flow.name}-{number}", properties={"n": number})
            message.durable = message.inferred = True
            message.ttl = LIFETIME if flow.is_mortal(number) else 0
            deliveries.append(link.send(message))
        connection.wait(lambda deliveries=deliveries: all(delivery.settled for delivery in deliveries))
        for delivery in deliveries:
            assert delivery.remote_state == delivery.ACCEPTED, f"{flow.name}: {delivery.remote.condition}"
            delivery.settle()


def produce_grpc(shift, flow):
    def message(number):
        expiry = int((time.time() + LIFETIME) * 1000) if flow.is_mortal(number) else 0
        headers = {"message_id": f"{flow.name}-{number}", "expiration_ms": expiry}
        return {"bytes": flow.body(number), "properties": {"n": {"long": number}}, **headers}

    client = Native(shift, shift.router)
    for numbers in _bursts(flow, shift):
        client.send(flow.address, *map(message, numbers))


def consume_amqp(shift, books, arrivals, address, selector=None, subscription=None):
    options = [Selector(selector)] if selector else []
    options += [DurableSubscription()] if subscription else []
    connection, serial = _connect(shift, subscription), next(_connections)
    receiver = connection.create_receiver(address, credit=PREFETCH, name=subscription, options=options)
    while shift.goes_on():
        try:
            message = receiver.receive(TICK)
        except proton.Timeout:
            continue
        arrivals.append(Arrival(*books.identify(message.body), message.delivery_count > 0, serial))
        receiver.accept()


def _fetch(consumer):
    time.sleep(TICK)
    consumer.request(credit={"messages": CREDIT, "drain": True})
    responses = itertools.takewhile(lambda response: not response.HasField("drained"), consumer.responses)
    return [response.delivery for response in responses]


def consume_grpc(shift, books, arrivals, address, selector=None, subscription=None):
    durable = {"client_id": subscription, "subscription": {"name": subscription, "durable": True}}
    options = {"selector": selector, **(durable if subscription else {})}
    consumer, serial = Native(shift, shift.router).consumer(address, **options), next(_connections)
    while shift.goes_on():
        outcomes = {api.OUTCOME_ACCEPTED: [], api.OUTCOME_REJECTED: []}
        for delivery in _fetch(consumer):
            flow, number = books.identify(delivery.message.bytes)
            arrivals.append(Arrival(flow, number, delivery.delivery_count > 1, serial))
            rejects = address != "dlq" and books.flows[flow].is_poison(number)
            outcomes[api.OUTCOME_REJECTED if rejects else api.OUTCOME_ACCEPTED].append(delivery.id)
        for outcome, ids in outcomes.items():
            if ids:
                consumer.request(settle={"delivery_ids": ids, "outcome": outcome})
    consumer.close()


def move(shift, source, targets):
    """Copies to all targets in transactions. The copies have new ids, so no duplicate check can hide a fault."""
    client = Native(shift, shift.router)
    consumer = client.consumer(source)
    while shift.goes_on():
        if deliveries := _fetch(consumer):
            settle = {"consumer_id": consumer.opened.consumer_id, "delivery_ids": [each.id for each in deliveries]}
            copies = [{"bytes": each.message.bytes} for each in deliveries]
            sends = [{"send": {"address": target, "message": copy}} for copy in copies for target in targets]
            # A message that failed again and again would be passed by later ones.
            undoes = shift.chance.random() < 0.2 and all(each.delivery_count == 1 for each in deliveries)
            [answer] = client.transact({"settle": settle}, *sends, {"rollback" if undoes else "commit": {}})
            assert answer.HasField("rolled_back" if undoes else "committed"), answer
    consumer.close()
