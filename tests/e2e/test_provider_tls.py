"""The Java provider over TLS, and what its operations leave behind."""

import contextlib
import os
from pathlib import Path

import pytest

from harness.explorer import Explorer
from harness.java import LINES
from harness.jms import JavaError
from harness.tls_proxy import Certificate, TlsProxy

LOGIN = ["java.naming.security.principal", "till", "java.naming.security.credentials", "secret"]


@pytest.fixture(scope="session")
def certificate(tmp_path_factory):
    return Certificate(tmp_path_factory.mktemp("certificate"))


@pytest.fixture
def front(network, certificate):
    return lambda router: network.enter_context(contextlib.closing(TlsProxy(router, certificate)))


def test_a_factory_found_over_tls_connects_the_same_way(network, jndi, hq, front, certificate):
    proxy = front(hq)
    absent = "{}:{}".format(*network.router("absent").address("amqp"))
    nested = certificate.options.replace("transport.", "failover.nested.transport.")

    for url in (
        f"{proxy.url}?{certificate.options}",
        f"failover:({proxy.url}?{certificate.options})",
        f"failover:(amqps://{absent},{proxy.url})?{nested}",
    ):
        for factory in "ConnectionFactory", "ConnectionFactory@hq":
            jndi.open(url, more=[*LOGIN, "java.naming.security.protocol", "ssl"]).connect(factory)
            assert jndi.peer().startswith(proxy.url)
            jndi.send("orders", "secured")
            jndi.disconnect()
    assert hq.receive("orders", 6) == ["secured"] * 6


def test_a_certificate_must_be_trusted_and_name_the_host(jndi, hq, front, certificate):
    proxy = front(hq)
    by_address = f"amqps://127.0.0.1:{proxy.port}?{certificate.options}"

    with pytest.raises(JavaError, match=r"^CommunicationException.*certification path.*trustStoreLocation"):
        jndi.open(proxy.url).lookup("orders")
    with pytest.raises(JavaError, match=r"^CommunicationException.*No subject alternative names matching IP"):
        jndi.open(by_address).lookup("orders")
    assert jndi.open(f"{by_address}&transport.verifyHost=false").lookup("orders") == "JmsQueue orders@hq"
    with pytest.raises(JavaError, match=r"^ConfigurationException.*password"):
        jndi.open(f"{by_address}-wrong")
    with pytest.raises(JavaError, match=r"^CommunicationException.*speaks TLS"):
        jndi.open(hq.amqp_url.replace("amqp:", "amqps:")).lookup("orders")


def test_another_routers_factory_is_given_over_tls_only_if_it_advertises_tls(network, jndi, hq, front, certificate):
    depot = network.router("depot")
    depot_proxy = front(depot)
    depot.config["amqp"]["advertise"] = depot_proxy.url
    aliases = {"far/plain": "ConnectionFactory@hq", "far/secure": "ConnectionFactory@depot"}
    shop = network.router("shop", jndi={"aliases": aliases}).dial(hq, depot.start()).start()
    shop.wait_for_route(hq)
    shop.wait_for_route(depot)
    jndi.open(f"{front(shop).url}?{certificate.options}")

    jndi.connect("far/secure")
    assert jndi.peer().startswith(depot_proxy.url)
    with pytest.raises(JavaError, match=r"^TlsConfigurationException.*amqp\.advertise"):
        jndi.lookup("far/plain")
    assert list(jndi.list("far")) == ["secure"]


def sockets(process):
    links = []
    for descriptor in Path(f"/proc/{process.pid}/fd").iterdir():
        with contextlib.suppress(FileNotFoundError):
            links.append(os.readlink(descriptor))
    return {link for link in links if link.startswith("socket:")}


@pytest.mark.parametrize("line", LINES)
def test_no_operation_starts_a_thread_or_keeps_a_socket(network, hq, front, certificate, line):
    proxy, silent = front(hq), network.proxy(hq, "amqp")
    silent.silent = True
    jndi = Explorer(network, line, hq).open_from_file()
    assert jndi.lookup("java:comp/env/orders") == jndi.lookup("java:/comp/env/orders") == "JmsQueue orders@hq"
    before = jndi.threads_started(), sockets(jndi.program.process)

    for _ in range(2):
        for url in hq.amqp_url, f"failover:({proxy.url}?{certificate.options})":
            assert "ConnectionFactory" in jndi.open(url).bindings("")
            jndi.unbind("unknown")
            with pytest.raises(JavaError, match=r"^NameNotFoundException"):
                jndi.list("unknown")
        with pytest.raises(JavaError, match=r"^CommunicationException.*subject alternative"):
            jndi.open(f"amqps://127.0.0.1:{proxy.port}?{certificate.options}").list("")
        for url in silent.amqp_url, silent.amqp_url.replace("amqp:", "amqps:"):
            with pytest.raises(JavaError, match=r"^CommunicationException.*no answer"):
                jndi.open(url, "50ms").list("")

    assert (jndi.threads_started(), sockets(jndi.program.process)) == before
    jndi.program.finish()
