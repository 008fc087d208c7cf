"""`apus init`, and the networks that it writes."""

import shutil
import signal
import socket
import ssl
import stat

import pytest

from harness.deployed import PORT_OFFSET, Running, apus, login, yaml


def files(directory):
    return {str(path.relative_to(directory)): path.is_file() and path.read_bytes() for path in directory.rglob("*")}


def settings(directory, router):
    return yaml.load((directory / router / "apus.yaml").read_text())


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    directory = tmp_path_factory.mktemp("init") / "network"
    apus("init", "hq=HQ.example.org", "shop=[2001:db8::7]", "null=hq.example.org", "--dir", directory)
    return directory


@pytest.fixture
def copy(made, tmp_path):
    return shutil.copytree(made, tmp_path / "network")


def start_at_a_site(network, directory, name):
    """From a copy that has nothing beside it."""
    folder = shutil.copytree(directory / name, directory.with_name(f"site of {name}") / name)
    return Running(network, folder / "apus.yaml", **login(directory, "admin"))


def served_certificate(router, directory):
    context = ssl.create_default_context(cafile=directory / "logins/ca.pem")
    context.verify_flags |= ssl.VERIFY_X509_STRICT
    host, port = router.address("amqp").split(":")
    with context.wrap_socket(socket.create_connection((host, port)), server_hostname=host) as connection:
        return connection.getpeercert(binary_form=True)


def test_a_hub_takes_a_new_spoke_and_a_new_certificate_while_it_runs(network, tmp_path):
    directory, host = tmp_path / "network", network._claim_host()
    apus("init", f"hq={host}", f"shop1={host}", "--dir", directory, "--port-offset", PORT_OFFSET)
    hq, shop1 = (start_at_a_site(network, directory, name) for name in ["hq", "shop1"])
    shop1.wait_for_routes(1)
    assert shop1.address("routing") is None

    before = files(directory)
    apus("init", "--add", f"shop2={host}", "--dir", directory)
    assert before.items() < files(directory).items()
    shop2 = start_at_a_site(network, directory, "shop2")
    for router in [shop1, shop2, hq]:
        router.wait_for_routes(2)

    app, monitor = login(directory, "app"), login(directory, "monitor")
    hq.command("create", "queue", "orders", "--router", "shop2")
    shop1.command("send", "orders@shop2", "tea", **app)
    assert shop2.receive("orders", **app) == "tea\n"
    assert "orders" in shop1.command("show", "queues", "--router", "shop2", **monitor).stdout
    for router, arguments, user, grant in [
        (shop1, ["create", "queue", "other", "--router", "hq"], {}, "administer"),
        (shop2, ["create", "queue", "other"], app, "administer"),
        (shop2, ["send", "orders", "tea"], monitor, "send"),
    ]:
        assert f"`{grant}`" in router.command(*arguments, status=1, **user).stderr
    stranger = {"APUS_CA": app["APUS_CA"], "APUS_URL": f"https://{hq.address('grpc')}"}
    assert "log in" in apus("show", "queues", status=1, **stranger).stderr

    apus("init", "--renew", "hq", "--dir", directory)
    [renewed] = (directory / "renewed").iterdir()
    shutil.copytree(renewed, tmp_path / "site of hq/hq", dirs_exist_ok=True)
    hq.process.send_signal(signal.SIGHUP)
    hq.logged("reloaded")
    assert served_certificate(hq, directory) == ssl.PEM_cert_to_DER_cert((renewed / "router.pem").read_text())


def test_in_a_ring_any_router_manages_any_other_round_a_gap(network, tmp_path):
    directory, host = tmp_path / "network", network._claim_host()
    routers = [f"{name}={host}" for name in "abcd"]
    apus("init", *routers, "--topology", "ring", "--dir", directory, "--port-offset", PORT_OFFSET)
    a, _, c = (start_at_a_site(network, directory, name) for name in "adc")
    a.wait_for_routes(2)
    c.wait_for_routes(2)

    c.command("create", "queue", "orders", "--router", "a")
    c.command("send", "orders@a", "tea")
    assert a.receive("orders") == "tea\n"


@pytest.mark.parametrize(
    ("topology", "dialled"),
    [("hub", ["", "a", "a", "a"]), ("ring", ["", "a", "ab", "ac"]), ("mesh", ["", "a", "ab", "abc"])],
)
def test_a_router_dials_only_those_that_were_there_before_it(tmp_path, topology, dialled):
    apus("init", "a", "b", "c", "--topology", topology, "--dir", tmp_path)
    apus("init", "--add", "d", "--dir", tmp_path)
    assert ["".join(sorted(settings(tmp_path, name)["routing"].get("connectors", {}))) for name in "abcd"] == dialled


def test_only_routers_that_share_a_host_get_other_ports(made):
    assert [settings(made, name)["amqp"] for name in ["hq", "shop", "null"]] == [
        {"listen": "0.0.0.0:5671", "tls": True, "advertise": "amqps://hq.example.org:5671"},
        {"listen": "[::]:5671", "tls": True, "advertise": "amqps://[2001:db8::7]:5671"},
        {"listen": "0.0.0.0:5681", "tls": True, "advertise": "amqps://hq.example.org:5681"},
    ]


def test_each_secret_is_in_one_private_file(made):
    contents = {name: text for name, text in files(made).items() if text}
    secrets = [name for name in contents if name.endswith((".key", ".password"))]
    assert len(secrets) == 7
    for name, text in contents.items():
        assert name in secrets or not any(contents[secret].strip() in text for secret in secrets)
        if name in secrets or b"$argon2" in text:
            assert stat.S_IMODE((made / name).stat().st_mode) == 0o600, name
    assert len({contents[secret] for secret in secrets}) == 7


@pytest.mark.parametrize(
    ("arguments", "status", "cause"),
    [
        ("depot", 1, "holds a network"),
        ("--add depot HQ", 1, "a router `hq` already"),
        ("--add depot taken", 1, "taken exists"),
        ("--add depot=shop", 1, "would prove both names"),
        ("--add depot --dir elsewhere", 1, "holds no network"),
        ("--add depot --topology ring", 2, "cannot be used with"),
        ("--renew hq depot", 1, "no router `depot`"),
        ("--renew hq=other.example.org", 1, "to move it"),
        ("hq shop=shop.example.org --dir new/network", 1, "on loopback"),
        ("--add admin", 2, "as the user `admin`"),
        ("--add depot=app", 2, "as the user `app`"),
        ("--add authority", 2, "needs the name"),
        ("--add ..", 2, "may not begin"),
        ("--add a/b", 2, "may not hold"),
        ("--add depot=depot:4100", 2, "without a scheme or a port"),
        ("--add depot=10.0.0.256", 2, "is no host"),
        ("--add depot=0.0.0.0", 2, "nobody can dial"),
    ],
)
def test_a_refusal_names_its_cause_and_changes_nothing(copy, tmp_path, arguments, status, cause):
    (copy.rename(tmp_path / "apus-network") / "taken").mkdir()
    before = files(tmp_path)
    assert cause in apus("init", *arguments.split(), status=status, cwd=tmp_path).stderr
    assert files(tmp_path) == before


def test_a_record_that_windows_has_saved_gives_the_same_router(made, copy, tmp_path):
    plain = shutil.copytree(made, tmp_path / "plain")
    for file in filter(lambda path: path.is_file(), (copy / "authority").rglob("*")):
        file.write_text(file.read_text(), encoding="utf-8-sig", newline="\r\n")
    for directory in [plain, copy]:
        apus("init", "--add", "depot", "--dir", directory)
    assert settings(copy, "depot") == settings(plain, "depot")


def test_a_mistake_in_the_recorded_users_shows_before_a_router_gets_them(copy):
    users = copy / "authority/users.yaml"
    users.write_text(users.read_text().replace("[app]", "[ap]"))
    assert 'no group "ap"' in apus("init", "--add", "depot", "--dir", copy, status=1).stderr
    assert not (copy / "depot").exists()


def test_the_authority_must_have_its_own_key(copy):
    shutil.copy(copy / "hq/router.key", copy / "authority/ca.key")
    assert "not the key of" in apus("init", "--add", "depot", "--dir", copy, status=1).stderr
