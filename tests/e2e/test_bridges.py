"""Local bridges with real processes and clients, and a foreign bridge over TLS."""

import contextlib
import subprocess
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import pytest

from harness.jms import NO_PREFETCH, TRANSACTED, JavaError, browse, send, texts
from harness.tls_proxy import TlsProxy
from harness.waiting import PATIENCE, wait_until


def local_bridge(source, *targets):
    return {"local": [{"source": source, "targets": list(targets)}]}


def test_a_commit_reaches_every_target_or_none(network, jms):
    bridges = local_bridge("topic:sales.>", {"to": "queue:all"}, {"to": "queue:big", "selector": "amount > 100"})
    queues = {"all": {}, "big": {"max-messages": 1}}
    hq = network.router("hq", queues=queues, topics={"sales.>": {}}, bridges=bridges).start()
    session = jms.session(hq, TRANSACTED)
    topic = session.createTopic("sales.eu")
    subscriber = jms.session(hq).createConsumer(topic)
    send(session, topic, "small", amount=1)
    send(session, topic, "large", amount=500)
    session.commit()
    send(session, topic, "lost", amount=2)
    send(session, topic, "refused", amount=600)
    with pytest.raises(JavaError, match="full"):
        session.commit()

    assert jms.drain(subscriber) == ["small", "large"]
    assert texts(browse(session, session.createQueue("all"))) == ["small", "large"]
    assert texts(browse(session, session.createQueue("big"))) == ["large"]
    assert [(bridge["name"], bridge["state"]) for bridge in hq.show("bridges")] == [("topic:sales.>", "running")]


def test_a_kill_leaves_the_source_and_its_targets_alike(network):
    bridges = local_bridge("queue:a", {"to": "queue:b"}, {"to": "queue:c"})
    hq = network.router("hq", queues={"a": {}, "b": {}, "c": {}}, bridges=bridges).start()
    for _ in range(3):
        before = hq.queue("a")["messages"]
        with ThreadPoolExecutor() as pool:
            sending = pool.submit(hq.command, "send", "a", "--reconnect-for", "100ms", lines=range(2_000_000), status=1)
            wait_until(lambda before=before: hq.queue("a")["messages"] > before + 500, "messages flow")
            hq.kill()
            sending.result()
        depths = {queue["name"]: queue["messages"] for queue in hq.start().show("queues")}
        assert before < depths["a"] == depths["b"] == depths["c"]


def test_receive_no_wait_sees_the_foreign_queue_and_leaves_no_demand(network, hq, jms):
    bridges = {"foreign": {"near": {"url": hq.amqp_url, "destination": "queue:orders"}}}
    shop = network.router("shop", bridges=bridges).start()
    session = jms.session(shop, options=NO_PREFETCH)
    consumer = session.createConsumer(jms.lookup(shop, "near"))
    assert consumer.receiveNoWait() is None
    hq.send("orders", ["one", "two"])
    assert consumer.receiveNoWait().getText() == "one"
    hq.wait_for_depth("orders", 1)
    assert shop.queue("near")["messages"] == 0


def make_certificate(directory, name):
    pem, key = directory / f"{name}.pem", directory / f"{name}.key"
    request = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2 -subj /CN=localhost"
    extensions = "-addext subjectAltName=DNS:localhost -addext basicConstraints=CA:FALSE"
    subprocess.run([*f"{request} {extensions}".split(), "-keyout", key, "-out", pem], check=True, timeout=PATIENCE)
    return SimpleNamespace(pem=pem, key=key)


def test_tls_needs_trust_on_both_sides(network, hq, tmp_path):
    server, client = make_certificate(tmp_path, "server"), make_certificate(tmp_path, "client")
    proxy = network.enter_context(contextlib.closing(TlsProxy(hq, server, clients=client)))
    mutual = {"ca": str(server.pem), "cert": str(client.pem), "key": str(client.key)}
    keys = {
        "mutual": mutual,
        "anonymous": {"ca": str(server.pem)},
        "distrustful": {**mutual, "ca": str(client.pem)},
        "misnamed": {**mutual, "url": f"amqps://127.0.0.1:{proxy.port}"},
        "unreadable": {"ca": "missing.pem"},
    }
    foreign = {name: {"url": proxy.url, "destination": "queue:orders", **own} for name, own in keys.items()}
    shop = network.router("shop", bridges={"foreign": foreign}).start()
    bodies = [f"{number} {'x' * 100_000}" for number in range(20)]
    shop.send("mutual", bodies)
    assert shop.receive("mutual", len(bodies)) == bodies

    wait_until(lambda: all(bridge["state"] != "connecting" for bridge in shop.show("bridges")), "all have tried")
    causes = {bridge["name"]: bridge["cause"] for bridge in shop.show("bridges")}
    assert causes["mutual"] is None
    assert "cannot connect" in causes["anonymous"]
    assert "TLS failed" in causes["distrustful"]
    assert "not valid for name" in causes["misnamed"]
    assert "missing.pem" in causes["unreadable"]
