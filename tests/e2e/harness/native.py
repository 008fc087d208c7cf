"""A plain grpcio client, on the modules that protoc generates from proto/."""

import queue

import grpc
from apus.client.v1 import client_pb2 as api
from apus.client.v1.client_pb2_grpc import MessagingStub

from .waiting import PATIENCE


def target(router):
    host, port = router.address("grpc")
    return f"{host}:{port}"


class Native:
    def __init__(self, network, router):
        # Without a pool of its own, it would share its connection with every other channel.
        options = [("grpc.use_local_subchannel_pool", 1)]
        self.channel = network.enter_context(grpc.insecure_channel(target(router), options))
        self.stub = MessagingStub(self.channel)
        self._network = network

    def send(self, address, *messages, metadata=()):
        requests = [api.SendRequest(open={"address": address}), *(api.SendRequest(message=each) for each in messages)]
        responses = list(self.stub.Send(iter(requests), timeout=PATIENCE, metadata=metadata))
        assert responses[-1].confirmed.messages == len(messages)

    def consumer(self, address="", **options):
        consumer = Consumer(self.stub, {"address": address, **options})
        self._network.callback(consumer.end_requests)
        consumer.opened = next(consumer.responses).opened
        return consumer

    def receive(self, address, count, **options):
        consumer = self.consumer(address, **options)
        messages = [consumer.take() for _ in range(count)]
        consumer.close()
        return messages

    def transact(self, *requests):
        """Each request is a dictionary. Returns the responses."""
        return list(self.stub.Transact((api.TransactRequest(**request) for request in requests), timeout=PATIENCE))


class Consumer:
    def __init__(self, stub, options):
        self._requests = queue.SimpleQueue()
        self.request(open=options)
        self.responses = stub.Consume(iter(self._requests.get, None), timeout=2 * PATIENCE)

    def request(self, **kind):
        self._requests.put(api.ConsumeRequest(**kind))

    def next(self):
        self.request(credit={"messages": 1})
        return next(self.responses).delivery

    def take(self, outcome=api.OUTCOME_ACCEPTED):
        delivery = self.next()
        self.request(settle={"delivery_ids": [delivery.id], "outcome": outcome})
        return delivery.message

    def end_requests(self):
        self._requests.put(None)

    def close(self):
        self.end_requests()
        assert list(self.responses) == []
