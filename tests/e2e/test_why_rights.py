"""`apus why` among users: it names refused rights, and shows nothing that the asker may not monitor."""

import json
from types import SimpleNamespace

import pytest

from harness.network import Network
from harness.secured import PASSWORD, apus, output, reload, show
from harness.waiting import wait_until
from harness.why import causes, finding, obstacles, why

SECRET = "sixteen characters"
GROUPS = {
    "ops": {"administer": [">@*"], "send": [">@*"], "receive": [">"], "durable": [">"]},
    "local": {"monitor": [">"]},
    "clerk": {"monitor": ["queue:orders", "queue:orders@hq", "topic:news.eu"]},
    "till": {"send": ["queue:tips"]},
}


def secured(network, name, peers, **sections):
    users = {user: {"password": PASSWORD, "groups": [user]} for user in GROUPS}
    routers = {peer: {"secret": SECRET, "groups": groups} for peer, groups in peers.items()}
    return network.router(name, auth={"users": users, "groups": dict(GROUPS), "routers": routers}, **sections)


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    """hq lets shop monitor it, and no more. shop grants hq nothing, and does not let it speak for depot."""
    with Network(tmp_path_factory.mktemp("why-rights")) as network:
        topics = {"news.>": {}}
        bridges = {"local": [{"source": "queue:orders", "targets": [{"to": "queue:secrets"}]}]}
        peers = {"shop": ["local"], "depot": []}
        hq = secured(network, "hq", peers, queues={"orders": {}, "secrets": {}}, topics=topics, bridges=bridges)
        shop = secured(network, "shop", {"hq": []}, topics=topics, jndi={"aliases": {"mail": "secrets@hq"}})
        depot = secured(network, "depot", {"hq": []})
        hq.start()
        for spoke in shop, depot:
            spoke.dial(hq).start()
        wait_until(lambda: [it["state"] for it in show(shop, "routers", user="ops")] == ["up"] * 2, "shop reaches hq")
        wait_until(lambda: len(show(hq, "routes", user="ops")) == 2, "hq knows both")
        yield SimpleNamespace(network=network, hq=hq, shop=shop)


def test_a_client_s_refusal_is_shown_until_it_has_the_grant(site):
    for _ in range(2):
        assert apus(site.hq, "send", "secrets", "a", user="till").returncode == 1
    found = finding(site.hq, "secrets", "not-permitted", words='User "till" was refused 2 times', user="ops")
    assert "`queue:secrets` to `send`" in found["advice"]

    site.hq.config["auth"]["groups"]["till"] = {"send": ["queue:secrets"]}
    reload(site.hq)
    assert obstacles(why(site.hq, "secrets", user="ops")) == [("hq", "no-consumer")]


def test_a_peer_s_refusal_is_shown_with_the_dead_letters_that_it_has_made(site):
    output(site.shop, "send", "orders@hq", "a", user="ops")
    finding(site.shop, "orders@hq", "dead-letters", on=site.hq, words="no `send` grant", user="ops")
    finding(site.shop, "orders@hq", "not-permitted", on=site.hq, words="Router `shop` has no `send`", user="ops")
    finding(site.hq, "orders", "not-permitted", words="Router `shop` was refused", user="ops")


def test_a_router_that_may_not_receive_a_topic_is_named(site):
    output(site.hq, "receive", "topic:news.>", "--durable", "spy", "--idle-timeout", "1ms", user="ops")
    finding(site.shop, "topic:news.eu", "not-permitted", words="no `receive` grant", user="ops")
    assert causes(why(site.hq, "topic:news.eu", user="clerk")) == [("hq", "not-shown")]


def test_a_route_that_a_neighbour_may_not_speak_for_is_named(site):
    finding(site.shop, "orders@depot", "route-filtered", words="`speaks-for`", user="ops")


def test_a_router_that_dials_with_the_wrong_secret_is_named(site):
    kiosk = secured(site.network, "kiosk", {"hq": []}).dial(site.hq).start()
    finding(site.hq, "orders@kiosk", "unknown-router", words="not listed under `auth.routers`", user="ops")
    finding(kiosk, "orders@hq", "unknown-router", words="not listed under `auth.routers`", user="ops")


def test_nothing_is_shown_that_the_asker_may_not_monitor(site):
    told = json.dumps(why(site.hq, "orders", user="clerk"))
    assert "no-consumer" in told
    assert [word for word in ("secrets", "dead-letters", "depot") if word in told] == []
    for router, address in (site.hq, "secrets"), (site.hq, "missing"), (site.shop, "mail"):
        refused = apus(router, "why", address, user="clerk")
        assert (refused.returncode, refused.stdout) == (1, "")
        assert refused.stderr.endswith(f"no `monitor` grant for `{address}`\n")

    for user in "clerk", "local":
        assert causes(why(site.shop, "orders@hq", user=user)) == [("shop", "ok"), ("hq", "no-answer")]
    own, far = show(site.shop, "routers", user="local")
    assert (own["state"], far["state"], far["version"]) == ("up", "unknown", None)


def test_ping_needs_no_grant_from_the_far_router_and_why_says_which_is_missing(site):
    (hop,) = json.loads(output(site.hq, "ping", "shop", "--json", user="local"))
    assert hop["round_trip_ms"] > 0
    assert apus(site.hq, "ping", "shop", user="clerk").returncode == 1
    assert "router `hq` has no `monitor`" in finding(site.hq, "x@shop", "no-answer", on=site.shop, user="ops")["text"]
