"""`apus why`, `apus ping` and `apus show routers` on the way between routers: shop - hub - hq."""

import errno
import json
import time

import pytest
from proton import Delivery, Message

from harness.machine import Machine
from harness.secured import reload
from harness.waiting import wait_until
from harness.why import begin, causes, finding, obstacles, version, why

MIB = 1 << 20


@pytest.fixture
def chain(network):
    """Both ends dial the hub, hq through a proxy."""
    patient = {"idle-timeout": "5m"}
    hub = network.router("hub", routing=patient).start()
    proxy = network.proxy(hub)
    shop = network.router("shop").dial(hub).start()
    hq = network.router("hq", queues={"orders": {}}, routing=patient).dial(proxy).start()
    shop.wait_for_route(hq)
    return shop, hub, hq, proxy


def ping(router, target, status=0):
    result = router.command("ping", target, "--json", status=status)
    return [(hop["router"], hop["round_trip_ms"] is not None) for hop in json.loads(result.stdout)], result.stderr


def states(router):
    return {other["name"]: other["state"] for other in router.show("routers")}


def test_a_link_that_is_down_is_found_wherever_it_is_and_whoever_dials(chain):
    shop, hub, hq, _ = chain
    assert ping(shop, "hq") == ([("hub", True), ("hq", True)], "")
    assert states(shop) == {"shop": "up", "hq": "up", "hub": "up"}
    assert {other["version"] for other in shop.show("routers")} == {version()}
    shop.send("orders@hq", ["through"])
    wait_until(lambda: shop.show("lanes")[0]["last_acknowledged_ms"], "the lane has had a receipt")

    hq.kill()
    shop.wait_for_outage(hq)
    shop.send("orders@hq", ["a", "b", "c"])
    finding(shop, "orders@hq", "no-path", words="Router `hub` has parked them all")
    beyond = finding(shop, "orders@hq", "link-down", on=hub, words="`hq` is the side that dials")
    assert beyond["messages"] == 3
    assert f"has been down since {time.gmtime().tm_year}-" in beyond["text"]
    assert shop.show("lanes")[0]["oldest_age_ms"] is not None
    hops, error = ping(shop, "hq", status=1)
    assert hops == [("hub", True), ("hq", False)]
    assert "as far as `hub`" in error
    assert states(shop) == {"shop": "up", "hq": "away", "hub": "up"}

    up_since = shop.show("connectors")[0]["since_ms"]
    hub.kill()
    near = finding(shop, "orders@hq", "link-down", words="Connection refused")
    assert (near["messages"], hub.routing_url in near["text"]) == (3, True)
    (connector,) = shop.show("connectors")
    assert (connector["since_ms"] > up_since, connector["last_peer"]) == (True, "hub")
    assert "first hop, `hub`" in ping(shop, "hq", status=1)[1]

    shop.kill().start()
    assert "since `shop` started" in finding(shop, "orders@hq", "link-down", words="Connection refused")["text"]
    hub.start()
    hq.start().wait_for_route(shop)
    shop.kill()
    finding(hq, "orders", "sender-away", words="`shop` is away")


def test_a_router_that_does_not_answer_is_a_finding(chain, network):
    shop, _, _, proxy = chain
    proxy.freeze()
    shop.send("orders@hq", ["a"])

    pinging, surveying = begin(network, shop, "ping", "hq"), begin(network, shop, "show", "routers", "--json")
    assert ("hq", "no-answer") in causes(why(shop, "orders@hq"))
    assert (pinging.wait(), "as far as `hub`" in pinging.log[-1]) == (1, True)
    assert surveying.wait() == 0
    assert [other["state"] for other in json.loads(surveying.output[0])] == ["up", "unknown", "up"]
    wait_until(lambda: obstacles(why(shop, "orders@hq", "--local")) == [("shop", "no-receipt")], "the lane is late")


def test_each_neighbour_of_a_dead_router_names_its_own_link(network):
    hq, shop, depot = (network.router(name).start() for name in ("hq", "shop", "depot"))
    for dialler, listener in (hq, shop), (hq, depot), (depot, shop):
        dialler.command("create", "route", listener.name, f"url={listener.routing_url}")
    wait_until(lambda: all(len(router.show("links")) == 2 for router in (hq, shop)), "the triangle is closed")
    depot.kill()
    for router in hq, shop:
        finding(router, "stock@depot", "link-down", words="`depot`")


def test_ping_gives_the_error_of_a_link_that_has_never_been_up(network):
    shop = network.router("shop", routing={"static-routes": {"hq": {}}}).dial(network.router("hq")).start()
    wait_until(lambda: "Connection refused" in shop.command("ping", "hq", "--json", status=1).stdout, "ping says why")


def test_each_filter_is_named_on_the_router_that_has_it(chain):
    shop, hub, _, _ = chain
    for router, neighbour, key, rule in [
        (shop, "hub", "accept", {"exclude": ["hq"]}),
        (shop, "hub", "max-hops", 1),
        (hub, "shop", "max-hops", 1),
        (hub, "shop", "announce", {"exclude": ["hq"]}),
    ]:
        for each in shop, hub:
            each.config["routing"]["links"] = {neighbour: {key: rule}} if each is router else {}
            reload(each)
        finding(shop, "orders@hq", "route-filtered", on=router, words=f"`{key}`")

    shop.command("forget", "hq")
    assert obstacles(why(shop, "orders@hq")) == [("shop", "unknown-router"), ("hub", "route-filtered")]
    assert "Did you mean `hub`?" in finding(shop, "orders@hbu", "unknown-router")["advice"]
    assert "not known" in shop.command("ping", "hbu", status=1).stderr

    shop.config["routing"]["static-routes"] = {"depot": {"via": "hub"}}
    reload(shop)
    shop.send("orders@depot", ["a"])
    finding(shop, "orders@depot", "never-seen", on=hub, words="parked on `hub`")
    assert obstacles(why(shop, "orders@depot")) == [("shop", "never-seen"), ("hub", "never-seen")]
    assert ping(shop, "depot", status=1)[0] == [("hub", True), ("depot", False)]


def test_a_full_disk_is_named_at_both_ends(network):
    hq = network.router("hq", queues={"orders": {}}, store={"segment-size": "1MiB"})
    Machine(hq).set(disk_bytes=4 * MIB, disk_error=errno.ENOSPC)
    shop = network.router("shop").dial(hq.start()).start()
    shop.wait_for_route(hq)
    sender = network.proton(hq).create_sender("orders")

    def is_refused():
        delivery = sender.send(Message(body=bytes(MIB // 4), durable=True), error_states=[])
        return delivery.remote_state != Delivery.ACCEPTED

    wait_until(is_refused, "the disk is full")
    shop.send("orders@hq", ["a"])
    assert finding(shop, "orders@hq", "target-disk-full")["messages"] == 1
    finding(shop, "orders@hq", "disk-full", on=hq)
    assert states(shop) == {"shop": "up", "hq": "troubled"}
