"""Asks a router `apus why`."""

import json
import subprocess
import sys

from .router import binary
from .secured import output
from .waiting import wait_until


def why(router, address, *options, **login):
    return json.loads(output(router, "why", address, "--json", *options, **login))["findings"]


def causes(findings):
    return [(finding["router"], finding["cause"]) for finding in findings]


def obstacles(findings):
    return causes(finding for finding in findings if finding["in_the_way"])


def finding(router, address, cause, on=None, words="", **login):
    """Waits until the router `on`, or else the one that is asked, gives the cause with these words."""
    wanted, last = ((on or router).name, cause), []

    def found():
        last[:] = why(router, address, **login)
        return next((it for it in last if (it["router"], it["cause"]) == wanted and words in it["text"]), None)

    try:
        return wait_until(found, f"`why {address}` gives {wanted} with {words!r}")
    finally:
        print(json.dumps(last, indent=1), file=sys.stderr)


def begin(network, router, *arguments):
    """Starts a command without waiting for it."""
    url = "http://{}:{}".format(*router.address("grpc"))
    return network.spawn(f"apus {arguments}", [binary(), *arguments, "--url", url])


def consume(network, router, address, *options):
    """Starts a consumer that acknowledges all that it gets."""
    return begin(network, router, "receive", address, *options)


def version():
    return subprocess.check_output([binary(), "--version"], encoding="utf-8").split()[1]
