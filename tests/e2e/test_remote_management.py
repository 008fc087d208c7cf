"""`--router NAME`: managing any router over the routes, with the grants of both the user and the calling router."""

import grpc
import pytest

from harness.authority import Authority
from harness.network import Network
from harness.secured import PASSWORD, apus, basic, logged, output, queues, show
from harness.store import contents
from harness.waiting import PATIENCE, wait_until

SECRET = "sixteen or more characters"
GROUPS = {
    "everywhere": {"administer": [">@*"], "send": [">@*"]},
    "here": {"administer": [">"]},
    "shopkeeper": {"administer": [">@shop"]},
    "watcher": {"monitor": [">@*"]},
    "keeper": {"administer": ["queue:orders@*"]},
}


def guarded(network, name, **routers):
    """A router with a user for each group. `routers` gives each peer's group."""
    users = {group: {"password": PASSWORD, "groups": [group]} for group in GROUPS}
    peers = {peer: {"secret": SECRET, "groups": groups, "speaks-for": ["*"]} for peer, groups in routers.items()}
    return network.router(name, auth={"users": users, "groups": GROUPS, "routers": peers}, queues={"orders": {}})


def wait_for_routes(router, count):
    def reachable():
        return sum(other["reachable"] for other in show(router, "routes", user="everywhere"))

    wait_until(lambda: reachable() == count, f"{router.name} reaches {count} routers")


@pytest.fixture(scope="module")
def line(tmp_path_factory):
    """hq - hub - shop. `hq` may administer `shop`, and only watch `hub`; nobody may manage `hq`."""
    with Network(tmp_path_factory.mktemp("line")) as network:
        hub = guarded(network, "hub", hq=["watcher"], shop=["everywhere"]).start()
        hq = guarded(network, "hq", hub=[], shop=[]).dial(hub).start()
        shop = guarded(network, "shop", hub=[], hq=["everywhere"]).dial(hub).start()
        for router in hq, shop:
            wait_for_routes(router, 2)
        yield hq, hub, shop


def refusal(router, *arguments, user=None):
    result = apus(router, *arguments, user=user)
    assert (result.returncode, result.stdout) == (1, ""), result.stderr
    return result.stderr


def test_a_change_two_hops_away_is_made_there_and_logged_at_both_ends(line):
    hq, _, shop = line
    output(hq, "create", "queue", "parcels", "--router", "shop", user="shopkeeper")

    assert list(queues(hq, "--router", "shop", user="watcher")) == ["dlq", "orders", "parcels"]
    assert list(queues(hq, user="watcher")) == ["dlq", "orders"]
    request = 'for CreateObjectRequest { kind: "queue", name: "parcels"'
    logged(hq, f"asks router `shop` {request}")
    assert any('audit: user "shopkeeper" at 127.' in entry and request in entry for entry in hq.process.log)
    logged(shop, f'audit: user "shopkeeper" through router `hq` asks {request}')


@pytest.mark.parametrize(
    ("user", "command", "lacks"),
    [
        ("here", ["show", "queues"], "`monitor` grant for `>@shop`"),
        ("keeper", ["show", "queues"], "`monitor` grant for `>@shop`"),
        ("watcher", ["reload"], "`administer` grant for `>@shop`"),
    ],
)
def test_the_near_router_checks_the_user(line, user, command, lacks):
    hq, _, shop = line
    assert f'error: user "{user}" has no {lacks}' in refusal(hq, *command, "--router", "shop", user=user)
    assert not any(f'"{user}"' in entry for entry in shop.process.log)


def test_the_far_router_checks_the_calling_router(line):
    hq, hub, shop = line
    output(hq, "show", "links", "--router", "hub", user="everywhere")
    refused = refusal(hq, "reload", "--router", "hub", user="everywhere")
    assert "at router `hub`: router `hq` has no `administer` grant for `>`" in refused
    assert "auth.routers" in refused
    logged(hub, 'refused "/apus.admin.v1.Admin/Reload" from router `hq`')
    assert "router `shop` has no `monitor` grant" in refusal(
        shop, "show", "queues", "--router", "hq", user="everywhere"
    )


@pytest.mark.parametrize(
    "command",
    [
        ["relocate", "orders", "--to", "hub"],
        ["create", "queue", "leaky", "dead-letter-queue=orders@hub"],
        ["create", "group", "mighty", "administer=>@*"],
    ],
    ids=lambda command: " ".join(command[:2]),
)
def test_a_user_does_not_borrow_the_router_s_rights_on_a_third_router(line, command):
    refused = refusal(line[0], *command, "--router", "shop", user="shopkeeper")
    assert 'user "shopkeeper" through router `hq` has no' in refused


def test_its_own_name_is_a_local_call(line):
    assert list(queues(line[0], "--router", "hq", user="keeper")) == ["orders"]


@pytest.mark.parametrize(
    ("method", "router", "code", "words"),
    [
        ("ListQueues", "no such", grpc.StatusCode.INVALID_ARGUMENT, "`apus-router`"),
        ("ListQueues", "nowhere", grpc.StatusCode.NOT_FOUND, "router `nowhere` is not known"),
        ("Teleport", "shop", grpc.StatusCode.UNIMPLEMENTED, 'has no call "Teleport"'),
    ],
)
def test_the_header_fails_with_a_code_and_a_reason(line, method, router, code, words):
    with grpc.insecure_channel("{}:{}".format(*line[0].address("grpc"))) as channel:
        metadata = [("authorization", basic("everywhere")), ("apus-router", router)]
        with pytest.raises(grpc.RpcError) as failure:
            channel.unary_unary(f"/apus.admin.v1.Admin/{method}")(b"", PATIENCE, metadata)
    assert failure.value.code() == code
    assert words in failure.value.details()


def test_routers_without_auth_manage_each_other_until_one_is_away(hq, shop, tmp_path):
    # More than a channel's window, so that the stream has to wait for credit.
    hq.send("orders", ["." * 100_000] * 60)
    assert "backed up router hq" in shop.command("backup", tmp_path / "copy", "--router", "hq").stderr
    assert contents(tmp_path / "copy")["router"] == "hq"
    logged(hq, "audit: an anonymous user through router `shop` asks for BackupRequest")

    hq.kill()
    shop.wait_for_outage(hq)
    assert "no path to router `hq`" in shop.command("show", "queues", "--router", "hq", status=1).stderr


def test_a_router_without_users_may_watch_one_with_users_and_never_change_it(network, tmp_path):
    authority, hq, kiosk = Authority(tmp_path / "authority"), guarded(network, "hq"), network.router("kiosk")
    hq.config["auth"]["routers"] = {"kiosk": {"groups": ["everywhere"]}}
    hq.config["routing"]["tls"], hq.routing_url = True, hq.routing_url.replace("http:", "https:")
    for router in hq, kiosk:
        router.config["tls"] = authority.issue(router.name, router.host)
    kiosk.dial(hq.start()).start()
    wait_until(lambda: kiosk.reaches(hq), "they are linked")

    assert "orders" in output(kiosk, "show", "queues", "--router", "hq")
    assert "router `kiosk` has no users" in refusal(kiosk, "create", "queue", "mine", "--router", "hq")
