"""TLS on every port, and routers that prove their names and get no more than they are granted."""

import json
import re
import time

import pytest
from proton import SSLDomain
from proton.utils import BlockingConnection

from harness.authority import Authority
from harness.jms import AUTO_ACKNOWLEDGE, JavaError, send, take, texts
from harness.secured import PASSWORD, apus, fetch, logged, open_management, output, reload, show
from harness.waiting import PATIENCE, wait_until

EVERYTHING = {right: [">@*"] for right in ("send", "receive", "durable", "lookup", "administer", "announce")}
SECRET = "sixteen or more characters"


@pytest.fixture
def authority(tmp_path):
    return Authority(tmp_path / "authority")


def guarded(network, name, routers, **groups):
    """A router whose user `ops` may do everything."""
    users = {"ops": {"password": PASSWORD, "groups": ["all"]}}
    auth = {"users": users, "routers": routers, "groups": {"all": EVERYTHING, **groups}}
    return network.router(name, auth=auth, queues={"orders": {}, "payroll": {}}, topics={"sales.>": {}})


def encrypt(router, authority, *sections):
    router.config["tls"] = authority.issue(router.name, router.host)
    for section in sections:
        router.config[section]["tls"] = True
    if "routing" in sections:
        router.routing_url = router.routing_url.replace("http:", "https:")
    if "amqp" in sections:
        router.amqp_url = router.amqp_url.replace("amqp:", "amqps:")
    return router


def ops(router, *arguments):
    return output(router, *arguments, user="ops")


def reachable(router):
    return sorted(other["router"] for other in show(router, "routes", user="ops") if other["reachable"])


def wait_for_routes(router, *names):
    wait_until(lambda: reachable(router) == list(names), f"{router.name} reaches just {names}")


def wait_for_refusal(router, words):
    wait_until(lambda: words in (show(router, "connectors", user="ops")[0]["error"] or ""), f"its link says {words!r}")
    assert reachable(router) == []


def receive(router, address):
    return json.loads(ops(router, "receive", address, "--count", 1, "--json"))


def test_every_port_serves_tls_and_a_certificate_logs_a_user_in(network, jvms, authority):
    hq = guarded(network, "hq", {})
    hq.config["auth"]["users"]["till"] = {"groups": ["all"]}
    encrypt(open_management(hq), authority, "amqp", "grpc", "management").start()
    till, trusting = authority.issue("till"), {"ca": authority.pem}
    large = "x" * 100_000

    output(hq, "send", "orders", large, tls=till)
    output(hq, "send", "orders", "by password", tls=trusting, user="ops")
    assert "log in with" in apus(hq, "show", "queues", tls=trusting).stderr
    assert "https if `grpc.tls`" in apus(hq, "show", "queues", user="ops").stderr
    stranger = Authority(authority.pem.parent.with_name("stranger"))
    assert apus(hq, "show", "queues", tls=stranger.issue("till") | trusting).returncode == 1
    assert "certificate" in apus(hq, "show", "queues", tls={"ca": stranger.pem}, user="ops").stderr

    jms = jvms["jakarta"].reset()
    session = jms.session(hq, AUTO_ACKNOWLEDGE, options=authority.qpid_options("till"))
    send(session, session.createQueue("orders"), large)
    assert texts(take(session.createConsumer(session.createQueue("orders")), 3)) == [large, "by password", large]
    with pytest.raises(JavaError, match="Authentication"):
        jms.connect(hq, options=authority.qpid_options())

    domain = SSLDomain(SSLDomain.MODE_CLIENT)
    domain.set_trusted_ca_db(str(authority.pem))
    domain.set_peer_authentication(SSLDomain.VERIFY_PEER)
    domain.set_credentials(till["cert"], till["key"], None)
    external = BlockingConnection(hq.amqp_url, PATIENCE, ssl_domain=domain, allowed_mechs="EXTERNAL")
    external.create_sender("orders")
    external.close()


def test_a_renewed_certificate_is_served_without_a_break_and_a_revoked_one_is_cut_off(network, jvms, authority):
    hq = guarded(network, "hq", {"shop": {"groups": ["all"]}})
    hq.config["auth"]["users"] |= {name: {"groups": ["all"]} for name in ("till", "thief")}
    encrypt(open_management(hq), authority, "amqp", "routing", "management").start()
    shop = encrypt(guarded(network, "shop", {"hq": {}}), authority).dial(hq).start()
    wait_for_routes(hq, "shop")
    jms, sessions = jvms["jakarta"].reset(), {}
    for user in "till", "thief":
        authority.issue(user)
        sessions[user] = jms.session(hq, options=authority.qpid_options(user))

    def days_left():
        page = fetch(hq, "/metrics", "ops", ca=authority.pem)[1]
        (end,) = re.findall(r'apus_certificate_expiry_timestamp_seconds\{file="cert",subject="CN=hq"\} (\d+)', page)
        return round((int(end) - time.time()) / 86_400)

    assert days_left() == 100
    authority.issue("hq", hq.host, days=20)
    authority.revoke("thief")
    reload(hq)
    assert days_left() == 20
    logged(hq, "is valid only until")
    send(sessions["till"], sessions["till"].createQueue("orders"), "still here")
    with pytest.raises(JavaError):
        send(sessions["thief"], sessions["thief"].createQueue("orders"), "stolen")
    assert [line for line in hq.process.log if "is down" in line] == []

    authority.revoke("shop")
    reload(hq)
    logged(hq, "routing: TLS with 127.")
    wait_for_routes(shop)
    assert ops(hq, "browse", "orders") == "still here\n"


def test_a_branch_s_certificate_does_not_make_it_headquarters(network, authority):
    shop = encrypt(guarded(network, "shop", {"*": {"groups": ["all"]}}), authority, "routing").start()
    impostor = guarded(network, "hq", {"shop": {}}).dial(shop)
    impostor.config["tls"] = authority.issue("shop2", impostor.host)

    wait_for_refusal(impostor.start(), "router `hq` has not proven its name to `shop`")
    assert reachable(shop) == []


@pytest.mark.parametrize("tls", [False, True])
def test_a_link_takes_the_same_secret_on_both_sides(network, authority, tls):
    hq, shop = guarded(network, "hq", {}), guarded(network, "shop", {"hq": {"secret": SECRET, "groups": ["all"]}})
    if tls:
        encrypt(hq, authority, "routing")
        shop.config["tls"] = {"ca": str(authority.pem)}
    hq.start()
    wait_for_refusal(shop.dial(hq).start(), "not listed under `auth.routers` on `hq`")

    for secret in SECRET + "?", SECRET, SECRET + "!":
        hq.config["auth"]["routers"] = {"sh*": {"secret": secret, "groups": ["all"]}}
        reload(hq)
        if secret == SECRET:
            wait_for_routes(shop, "hq")
            ops(shop, "send", "orders@hq", "text")
            assert receive(hq, "orders")["body"] == "text"
        else:
            wait_for_refusal(shop, "has not proven its name")


def test_a_router_without_auth_is_not_let_in(network):
    hq = guarded(network, "hq", {"shop": {"secret": SECRET}}).start()
    wait_for_refusal(network.router("shop").dial(hq).start(), "has not proven its name")


@pytest.fixture
def pair(network):
    """`hq` grants `shop` little, and `shop` grants `hq` everything."""
    grants = {"send": ["queue:orders"], "receive": ["topic:sales.eu"]}
    hq = guarded(network, "hq", {"shop": {"secret": SECRET, "groups": ["shop"]}}, shop=grants).start()
    peers = {name: {"secret": SECRET, "groups": ["all"]} for name in ("hq", "till")}
    shop = guarded(network, "shop", peers).dial(hq)
    shop.config["jndi"] = {"aliases": {"bait": "orders", "shared-bait": {"to": "orders", "shared": True}}}
    wait_for_routes(shop.start(), "hq")
    wait_for_routes(hq, "shop")
    return hq, shop


def test_a_peer_sends_receives_and_administers_only_what_it_is_granted(pair):
    hq, shop = pair
    for queue in "orders", "payroll":
        ops(shop, "send", f"{queue}@hq", "text", "--property", "JMSXUserID=admin")
    assert receive(hq, "orders")["user_id"] == "ops@shop"
    assert "router `shop` has no `send` grant" in receive(hq, "dlq")["properties"]["ApusDeadLetterReason"]

    for right, *command in (
        ("receive", "receive", "payroll@hq"),
        ("browse", "browse", "payroll@hq"),
        ("administer", "relocate", "payroll", "--to", "hq"),
    ):
        assert f"router `shop` has no `{right}` grant" in apus(shop, *command, user="ops").stderr

    subscription = ["receive", "topic:sales.>", "--durable", "all"]
    ops(shop, *subscription, "--idle-timeout", "1ms")
    wait_until(lambda: show(hq, "interest", user="ops"), "hq hears of the subscription")
    for topic in "us", "eu":
        ops(hq, "send", f"topic:sales.{topic}", topic)
    assert ops(shop, *subscription, "--count", 1) == "eu\n"


def test_a_peer_learns_and_announces_only_the_names_that_it_is_granted(pair):
    hq, shop = pair

    def found(router, name):
        return apus(router, "lookup", name, user="ops").returncode == 0

    assert [found(shop, name) for name in ("orders@hq", "payroll@hq")] == [True, False]
    assert [found(hq, name) for name in ("orders@shop", "bait", "shared-bait")] == [True, False, False]
    hq.config["auth"]["groups"]["shop"]["announce"] = ["bait", "shared-bait"]
    reload(hq)
    assert [found(hq, name) for name in ("bait", "shared-bait")] == [True, True]


def test_a_user_cannot_ask_jndi_elsewhere_with_its_router_s_grants(pair):
    hq, shop = pair
    hq.config["auth"]["users"]["till"] = {"password": PASSWORD, "groups": ["till"]}
    hq.config["auth"]["groups"]["till"] = {"lookup": [">"], "send": ["topic:>"]}
    hq.config["jndi"] = {"aliases": {"theirs": "sys$jndi@shop"}}
    reload(hq)
    request = ["text", "--property", "operation=list"]

    for address in "sys$jndi@shop", "theirs":
        assert "`sys$jndi@shop` is for routers" in apus(hq, "send", address, *request, user="till").stderr
    output(hq, "send", "sys$publish@shop", *request, "--property", "topic=swiftmq.jndi", user="till")
    assert "`swiftmq.jndi` is for routers" in receive(shop, "dlq")["properties"]["ApusDeadLetterReason"]
    assert apus(hq, "lookup", "payroll@shop", user="ops").returncode == 0


def test_a_peer_speaks_for_no_other_router_unless_it_may(network, pair):
    hq, shop = pair
    hq.config["auth"]["routers"]["till"] = {"groups": ["all"]}
    reload(hq)
    till = guarded(network, "till", {"shop": {"secret": SECRET, "speaks-for": ["hq"]}}).dial(shop).start()
    wait_for_routes(till, "hq", "shop")
    ops(till, "send", "payroll@hq", "text")
    logged(hq, 'what router `shop` says for "till" is ignored')
    assert (reachable(hq), ops(hq, "browse", "payroll")) == (["shop"], "")

    hq.config["auth"]["routers"]["shop"]["speaks-for"] = ["ti*"]
    reload(hq)
    assert receive(hq, "payroll")["body"] == "text"
    wait_until(lambda: not any(lane["messages"] for lane in show(till, "lanes", user="ops")), "the receipt is back")
