"""Who gets in, how many of them, and what the router lets slip meanwhile."""

import json
import socket
import subprocess

import pytest
from proton import ConnectionException, Message
from proton.utils import ConnectionClosed, LinkDetached

from harness.jms import AUTO_ACKNOWLEDGE, JavaError, send, take
from harness.router import binary
from harness.secured import PASSWORD, apus, fetch, logged, open_management, output, reload
from harness.waiting import PATIENCE

ALL = {right: [">"] for right in ("send", "receive", "create", "administer")}


def passwd(text):
    return subprocess.run([binary(), "passwd"], input=text, capture_output=True, text=True, check=True).stdout.strip()


@pytest.fixture
def hq(network):
    users = {"till": {"password": PASSWORD, "groups": ["all"]}}
    return network.router("hq", auth={"users": users, "groups": {"all": ALL}}, queues={"orders": {}})


def plain(network, router, user="till", password=PASSWORD):
    return network.proton(router, allowed_mechs="PLAIN", allow_insecure_mechs=True, user=user, password=password)


def connect(jms, router, password=PASSWORD):
    factory = jms.lookup_as("till", PASSWORD, router, "ConnectionFactory")
    connection = factory.createConnection("till", password)
    connection.start()
    return connection


def test_a_password_is_given_in_place_in_a_file_or_as_a_hash_and_never_shown(network, hq, tmp_path):
    saved, hashed = tmp_path / "password", passwd(PASSWORD + "\n")
    saved.write_bytes(f"\ufeff{PASSWORD}\r\n".encode())
    hq.config["auth"]["users"] |= {"filed": {"password-file": str(saved)}, "hashed": {"password-hash": hashed}}
    hq.config["trace"] = {"protocol": "*"}
    hq.start()

    for user in "till", "filed", "hashed":
        assert "password is wrong" in apus(hq, "show", "queues", user=user, password="wr0ng guess").stderr
        with pytest.raises(ConnectionException, match="unauthorized-access"):
            plain(network, hq, user, "wr0ng guess")
        output(hq, "show", "queues", user=user)
        plain(network, hq, user)
        logged(hq, f'amqp: the login of "{user}" from 127.')

    check = [binary(), "check", "--print", "--config", hq.data_dir.parent / "apus.yaml"]
    shown = subprocess.run(check, capture_output=True, text=True, check=True).stdout + "".join(hq.stop().process.log)
    assert [secret for secret in (PASSWORD, "wr0ng", hashed.split("$")[-1]) if secret in shown] == []


@pytest.mark.parametrize("way", [{"allowed_mechs": "ANONYMOUS"}, {"sasl_enabled": False}])
def test_without_credentials_a_client_is_refused_or_is_the_anonymous_user(network, hq, way):
    hq.start()
    with pytest.raises((ConnectionException, ConnectionClosed), match="unauthorized-access"):
        network.proton(hq, **way).create_sender("orders")
    assert "log in with" in apus(hq, "send", "orders", "text").stderr

    hq.config["auth"]["users"]["guest"] = {"groups": ["guests"]}
    hq.config["auth"]["groups"]["guests"] = {"send": ["orders"]}
    hq.config["auth"]["anonymous-user"] = "guest"
    reload(hq)
    guest = network.proton(hq, **way)
    guest.create_sender("orders").send(Message())
    with pytest.raises(LinkDetached, match="no `receive` grant"):
        guest.create_receiver("orders")


def test_a_client_that_never_logs_in_is_dropped(hq):
    hq.start()
    greetings = {"amqp": b"AMQP\0\1\0\0", "grpc": b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n\0\0\0\4\0\0\0\0\0"}
    strangers = {section: socket.create_connection(hq.address(section), PATIENCE / 3) for section in greetings}
    for section, stranger in strangers.items():
        stranger.sendall(greetings[section])
    for stranger in strangers.values():
        with stranger, stranger.makefile("rb") as answers:
            assert answers.read()


def test_a_new_password_closes_the_connections_that_used_the_old_one(network, hq):
    hq.start()
    amqp, url = plain(network, hq), "http://{}:{}".format(*hq.address("grpc"))
    login = ["env", f"APUS_PASSWORD={PASSWORD}", "APUS_USER=till", f"APUS_URL={url}"]
    native = network.spawn("receive", [*login, binary(), "receive", "orders"])
    output(hq, "send", "orders", "first", user="till")
    native.wait_until(lambda: native.output, "it consumes")

    hq.config["auth"]["users"]["till"]["password"] = "another"
    reload(hq)

    with pytest.raises(ConnectionClosed, match="new password"):
        amqp.wait(lambda: False)
    assert native.wait() == 1
    assert "password is wrong" in native.log[-1]


def test_jms_gets_its_exceptions_and_cannot_forge_its_user(jms, hq):
    hq.start()
    with pytest.raises(JavaError, match="Security"):
        connect(jms, hq, "wrong")
    session = connect(jms, hq).createSession(AUTO_ACKNOWLEDGE)
    orders = session.createQueue("orders")
    send(session, orders, "text", JMSXUserID="admin")
    output(hq, "send", "orders", "text", "--property", "JMSXUserID=admin", user="till")
    users = [message.getStringProperty("JMSXUserID") for message in take(session.createConsumer(orders), 2)]
    # Qpid JMS drops the claim by itself.
    assert users == [None, "till"]


def test_a_user_at_its_limits_is_refused_and_others_carry_on(network, hq):
    limits = {"connections": 2, "sessions": 2, "links": 3, "temporary-destinations": 1}
    hq.config["auth"]["users"]["greedy"] = {"password": PASSWORD, "groups": ["all"], "limits": limits}
    hq.start()
    first, second = plain(network, hq, "greedy"), plain(network, hq, "greedy")
    assert "limit of 2 connections" in apus(hq, "show", "queues", user="greedy").stderr
    first.create_receiver(None, dynamic=True)
    with pytest.raises(LinkDetached, match="limit of 1 temporary destinations"):
        second.create_receiver(None, dynamic=True)
    senders = [second.create_sender("orders", name=name) for name in "ab"]
    with pytest.raises(LinkDetached, match="limit of 3 links"):
        first.create_sender("orders")
    senders[0].close()
    first.create_sender("orders", name="c")

    second.conn.session().open()
    with pytest.raises(ConnectionClosed, match="limit of 2 sessions"):
        second.wait(lambda: False)
    plain(network, hq).create_sender("orders").send(Message())


def test_a_client_s_text_stays_text_in_the_log_and_the_metrics(network, hq):
    hq.config["queues"][">"] = {}
    open_management(hq).start()
    with pytest.raises(ConnectionException):
        plain(network, hq, "x\nINFO forged", "guess")
    output(hq, "send", 'a"} 1\\', "text", user="till")

    logged(hq, '"x\\nINFO forged"')
    label = json.dumps('a"} 1\\')
    assert f"apus_queue_messages{{queue={label}}} 1\n" in fetch(hq, "/metrics", "till")[1]
