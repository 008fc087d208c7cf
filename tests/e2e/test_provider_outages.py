"""The Java provider while routers are dead, cut off or frozen."""

import signal
from pathlib import Path

import pytest

from harness.jms import JavaError
from harness.waiting import wait_until

NEVER = "10m"


def test_a_configured_factory_connects_with_its_options_and_fails_over(network, jndi, hq):
    options = {"jms.prefetchPolicy.all": 7, "amqp.idleTimeout": 50000, "failover.maxReconnectAttempts": 50}
    factory = {"client-id": "till&1", "failover": [hq.amqp_url], "options": options}
    shop = network.router("shop", jndi={"connection-factories": {"jms/Till": factory}}).dial(hq).start()
    shop.wait_for_route(hq)
    # Under a list of the application's own, too, the factory keeps the configured one.
    for url in f"{shop.amqp_url}?transport.tcpKeepAlive=true", network.failover(shop).amqp_url:
        jndi.disconnect()
        assert jndi.open(url).connect("jms/Till") == "till&1 7"
        assert jndi.peer().startswith(shop.amqp_url)
        assert "amqp.idleTimeout=50000" in jndi.peer()

    shop.kill()
    jndi.open(hq.amqp_url).send("orders", "after")

    assert jndi.peer().startswith(hq.amqp_url)
    assert hq.receive("orders", 1) == ["after"]
    jndi.disconnect()


def test_a_branch_resolves_a_shared_alias_while_cut_off_and_after_a_restart(network, jndi):
    aliases = {"jms/orders": {"to": "orders", "shared": True}, "private": "orders"}
    hq = network.router("hq", queues={"orders": {}}, jndi={"aliases": aliases}).start()
    shop = network.router("shop").dial(hq).start()
    shop.wait_for_route(hq)
    jndi.open(shop.amqp_url)
    assert jndi.lookup("private") == "JmsQueue orders@hq"

    hq.kill()
    shop.wait_for_outage(hq)
    assert jndi.lookup("jms/orders") == "JmsQueue orders@hq"
    shop.stop().start()

    assert jndi.bindings("jms") == {"orders": "JmsQueue orders@hq"}
    with pytest.raises(JavaError, match=r"^NameNotFoundException.*hq"):
        jndi.lookup("private")
    jndi.connect("ConnectionFactory")
    jndi.send("java:comp/env/jms/orders", "stored")
    assert hq.start().receive("orders", 1) == ["stored"]


def freeze_the_second_best(network, lookup_timeout):
    """The routes of `shop` cost the same, so `a` beats `b` and `b` beats `c`."""
    routing = {"idle-timeout": NEVER}
    queues = {"a": ["ab"], "b": ["ab", "bc", "only-b"], "c": ["bc"], "shop": ["till"]}
    a, b, c, shop = (
        network.router(name, queues={f"q/{queue}": {} for queue in own}, routing=routing)
        for name, own in queues.items()
    )
    shop.config["jndi"] = {"lookup-timeout": lookup_timeout}
    shop.dial(a.start(), b.start(), c.start()).start()
    for other in a, b, c:
        shop.wait_for_route(other)
    b.process.send_signal(signal.SIGSTOP)
    threads = Path(f"/proc/{b.process.pid}/task")
    wait_until(lambda: all("(stopped)" in status.read_text() for status in threads.glob("*/status")), "b stands still")
    return shop, b


def test_a_frozen_router_delays_only_the_lookups_that_it_could_win(network, jndi):
    shop, frozen = freeze_the_second_best(network, NEVER)

    jndi.open(shop.amqp_url).begin_lookup("q/bc")
    assert jndi.lookup("q/till") == "JmsQueue q/till@shop"
    assert jndi.lookup("q/ab") == "JmsQueue q/ab@a"
    assert jndi.lookup("q/bc@c") == "JmsQueue q/bc@c"
    assert jndi.lookup_is_done() == "false"

    frozen.process.send_signal(signal.SIGCONT)
    assert jndi.end_lookup() == "JmsQueue q/bc@b"


def test_a_frozen_router_delays_them_only_until_the_time_out(network, jndi):
    shop, frozen = freeze_the_second_best(network, "3s")
    jndi.open(shop.amqp_url)

    assert jndi.lookup("q/bc") == "JmsQueue q/bc@c"
    with pytest.raises(JavaError, match=r"^ServiceUnavailableException.*\bb\b"):
        jndi.lookup("q/only-b")
    assert list(jndi.list("q")) == ["ab", "bc", "till"]

    with pytest.raises(JavaError, match=r"^CommunicationException.*no answer within 300 ms"):
        jndi.open(frozen.amqp_url, "300ms").list("")
    assert jndi.open(network.failover(frozen, shop).amqp_url, "3s").lookup("q/till") == "JmsQueue q/till@shop"


def test_a_binding_goes_to_the_next_router_of_a_list(network, jndi, hq):
    jndi.open(network.failover(network.router("absent"), hq).amqp_url).connect("ConnectionFactory")
    address = jndi.temporary("queue")

    jndi.bind("replies", address)

    assert address in hq.command("lookup", "replies").stdout
    assert jndi.bindings("")["replies"] == f"JmsTemporaryQueue {address}"
    jndi.disconnect()


def test_a_lookup_whose_reply_is_lost_is_repeated_but_a_change_is_not(network, jndi, hq):
    proxy = network.proxy(hq, "amqp")
    jndi.open(network.failover(proxy, hq).amqp_url)

    def lose_the_reply_to(operation):
        operation()
        proxy.connections[-1].thread.join()
        # Only the close frame follows the reply, and it is much shorter than this.
        proxy.cut_at = "to-dialler", proxy.connections[-1].passed["to-dialler"] - 60
        return operation()

    assert lose_the_reply_to(lambda: jndi.lookup("orders")) == "JmsQueue orders@hq"
    assert proxy.cut_at is None
    with pytest.raises(JavaError, match=r"^CommunicationException: the unbind of `replies` failed"):
        lose_the_reply_to(lambda: jndi.unbind("replies"))
