"""Sends an order and receives it over gRPC: python orders_grpc.py 127.0.0.1:4001"""

import queue
import sys

import grpc
from apus.client.v1 import client_pb2 as api
from apus.client.v1.client_pb2_grpc import MessagingStub

with grpc.insecure_channel(sys.argv[1]) as channel:
    router = MessagingStub(channel)

    order = {"text": "green tea", "properties": {"amount": {"int": 3}}}
    # The call ends once every message is confirmed, and raises if one is refused.
    list(router.Send(iter([api.SendRequest(open={"address": "orders"}), api.SendRequest(message=order)])))

    requests = queue.SimpleQueue()
    requests.put(api.ConsumeRequest(open={"address": "orders", "selector": "amount > 1"}))
    requests.put(api.ConsumeRequest(credit={"messages": 1}))
    for response in router.Consume(iter(requests.get, None)):
        if response.HasField("delivery"):
            print(response.delivery.message.text)
            settle = {"delivery_ids": [response.delivery.id], "outcome": api.OUTCOME_ACCEPTED}
            requests.put(api.ConsumeRequest(settle=settle))
            requests.put(None)
