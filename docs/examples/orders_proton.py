"""Sends an order and receives it over AMQP: python orders_proton.py amqp://127.0.0.1:5672"""

import sys

from proton import Message, int32
from proton.reactor import Selector
from proton.utils import BlockingConnection

connection = BlockingConnection(sys.argv[1])

order = Message(body="green tea", durable=True, properties={"amount": int32(3)})
connection.create_sender("orders").send(order)

receiver = connection.create_receiver("orders", options=Selector("amount > 1"))
print(receiver.receive().body)
receiver.accept()
connection.close()
