"""Nonsense on a port costs its sender the connection, and nobody else anything."""

import contextlib
import socket
import struct

import pytest
from proton import Message

from harness.ledger import assert_nothing_left
from harness.router import PORTS
from harness.waiting import PATIENCE

AMQP = b"AMQP\0\1\0\0"
SASL = b"AMQP\3\1\0\0"
HTTP2 = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n" + b"\0\0\0\4\0\0\0\0\0"
BODIES = [f"order {number}" for number in range(50)]


def amqp_frame(body):
    return struct.pack(">IBBH", 8 + len(body), 2, 0, 0) + body


def garbage(chance):
    opened = AMQP + amqp_frame(b"\0\x53\x10\xc0\4\1\xa1\1x")
    yield from [
        b"",
        b"\0" * 100_000,
        b"\xff" * 100_000,
        b"GET / HTTP/1.1\r\nHost: hq\r\n\r\n",
        b"\x16\3\1\2\0\1\0\1\xfc\3\3",  # The start of a TLS handshake.
        b"AMQP\0\0\x09\1",  # AMQP 0-9-1.
        AMQP + b"\xff\xff\xff\xff\2\0\0\0",  # A frame of 4 GiB.
        AMQP + b"\0\0\0\1\2\0\0\0",  # A frame shorter than its header.
        AMQP + amqp_frame(b"\0\x53\x10\xd0\xff\xff\xff\xff\xff\xff\xff\xff"),  # Four billion fields.
        opened + amqp_frame(b"\0" * 10_000),  # Descriptors within descriptors.
        opened + amqp_frame(b"\0\x53\x14\xc0\2\1\x43"),  # A transfer without a session.
        HTTP2 + b"\xff\xff\xff\0\0\0\0\0\1",
    ]
    for opening in b"", AMQP, SASL, opened, HTTP2:
        for _ in range(10):
            yield opening + chance.randbytes(chance.randint(1, 3000))
    for _ in range(30):
        yield opened + amqp_frame(b"\0\x53" + bytes([chance.randint(0x10, 0x18)]) + chance.randbytes(40))


@pytest.mark.parametrize("port", PORTS)
def test_garbage_on_a_port_loses_nothing_and_the_router_keeps_serving(network, hq, chance, port):
    link = network.proxy(hq)
    shop = network.router("shop").dial(link).start()
    shop.wait_for_route(hq)
    hq.send("orders", BODIES)
    bystander = network.proton(hq).create_sender("orders")
    # One that never says a word must not hold up the port either.
    network.enter_context(socket.create_connection(hq.address(port)))

    for data in garbage(chance):
        with socket.create_connection(hq.address(port), timeout=PATIENCE) as connection:
            # The router may hang up before it has read all.
            with contextlib.suppress(OSError):
                connection.sendall(data)
                connection.shutdown(socket.SHUT_WR)
            with contextlib.suppress(ConnectionResetError):
                while connection.recv(65536):
                    pass

    bystander.send(Message(body="on an old connection", durable=True))
    network.proton(hq).create_sender("orders").send(Message(body="on a new connection", durable=True))
    shop.send("orders@hq", ["over the old link"])
    network.router("depot").dial(hq).start().wait_for_route(hq)
    assert hq.receive("orders", 53) == [*BODIES, "on an old connection", "on a new connection", "over the old link"]
    assert len(link.connections) == 1
    assert_nothing_left(shop, hq)
