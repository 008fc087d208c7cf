"""Fills queues and subscriptions, and looks into them."""

import json

from .native import Native, api


def bodies(count, prefix="order", size=0):
    return [f"{prefix} {number}".ljust(size, ".") for number in range(count)]


def send(router, address, lines, **properties):
    options = [f"--property={name}={value}" for name, value in properties.items()]
    router.command("send", address, "--batch", 0, *options, lines=lines)


def peek(router, *arguments):
    return json.loads(router.command("peek", *arguments, "--json").stdout)


def texts(router, *arguments):
    return [message["body"] for message in peek(router, *arguments)]


def change(router, *arguments, status=0):
    return json.loads(router.command(*arguments, "--json", status=status).stdout)


def subscribe(router, topic, name, *options):
    """Makes a durable subscription, or returns what it has now."""
    arguments = ["receive", f"topic:{topic}", "--durable", name, *options]
    if "--count" not in options:
        arguments += ["--idle-timeout", "1ms"]
    return router.command(*arguments).stdout.splitlines()


def subscription(router, name):
    (found,) = [each for each in router.show("subscriptions") if each["name"] == name]
    return found


def reject(network, router, address, count=1, subscription=None):
    options = {"subscription": {"name": subscription, "durable": True}, "client_id": subscription}
    consumer = Native(network, router).consumer(address, **(options if subscription else {}))
    for _ in range(count):
        consumer.take(api.OUTCOME_REJECTED)
    consumer.close()
