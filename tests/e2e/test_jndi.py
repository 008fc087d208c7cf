"""Lookups through the Java provider, on real routers."""

import os

import pytest

from harness.java import LINES
from harness.jms import send, take, texts
from harness.waiting import wait_until

# Longer than any test waits, so an answer cannot be the result of a time-out.
NEVER = "10m"


@pytest.fixture
def shop(network):
    return network.router(
        "shop",
        queues={"till": {}},
        topics={"news": {}},
        routing={"static-routes": {"depot": {}}, "idle-timeout": NEVER},
        jndi={
            "aliases": {"mailqueue": "mailout@depot", "jms/mail": "mailqueue", "headlines": "topic:news"},
            "remote-queues": ["stock@depot"],
            "connection-factories": {"BillingFactory": {"client-id": "billing & más"}},
            "lookup-timeout": NEVER,
        },
    )


@pytest.mark.parametrize("line", LINES)
def test_a_router_resolves_its_own_names_while_it_is_alone(network, shop, line):
    names = network.java("Names", shop.start(), line)

    assert names.ask("till") == ["queue", "till@shop"]
    assert names.ask("till@shop") == ["queue", "till@shop"]
    assert names.ask("mailqueue") == ["queue", "mailout@depot"]
    assert names.ask("jms/mail") == ["queue", "mailout@depot"]
    assert names.ask("stock@depot") == ["queue", "stock@depot"]
    assert names.ask("headlines") == ["topic", "news"]
    for factory in "ConnectionFactory", "QueueConnectionFactory", "TopicConnectionFactory", "ConnectionFactory@shop":
        assert names.ask(factory)[0] == "connected"
    names.finish()


def test_a_configured_factory_carries_its_client_id_which_one_connection_may_hold(network, shop):
    names = network.java("Names", shop.start())

    assert names.ask("BillingFactory") == ["connected", "billing & más"]
    assert names.ask("BillingFactory")[0] == "InvalidClientIDException"


def test_a_name_that_is_not_local_is_found_on_the_nearest_router_that_has_it(network, shop):
    far = network.router("far", queues={"orders": {}, "archive": {}, "till": {}}).start()
    near = network.router("near", queues={"orders": {}}).dial(far).start()
    shop.dial(near).start().wait_for_route(far)
    names = network.java("Names", shop)

    assert names.ask("archive") == ["queue", "archive@far"]
    assert names.ask("orders") == ["queue", "orders@near"]
    assert names.ask("orders@far") == ["queue", "orders@far"]
    assert names.ask("till") == ["queue", "till@shop"]
    assert names.ask("ConnectionFactory@far")[0] == "connected"


def test_an_unknown_name_fails_at_once_and_names_the_routers_that_are_away(network, shop, hq):
    shop.dial(hq).start().wait_for_route(hq)
    names = network.java("Names", shop, jndi={"apus.jndi.timeout": NEVER})

    error, message = names.ask("odrers")

    assert error == "NameNotFoundException"
    assert "odrers" in message
    assert "depot" in message


def test_a_router_that_does_not_answer_makes_a_lookup_unavailable_not_unknown(network, shop):
    hq = network.router("hq", queues={"orders": {}}, routing={"idle-timeout": NEVER}).start()
    link = network.proxy(hq)
    shop.config["jndi"]["lookup-timeout"] = "3s"
    shop.dial(link).start().wait_for_route(hq)
    names = network.java("Names", shop)

    link.freeze()
    error, message = names.ask("orders")
    assert error == "ServiceUnavailableException"
    assert "hq" in message
    assert names.ask("till") == ["queue", "till@shop"]

    link.thaw()
    assert names.ask("orders") == ["queue", "orders@hq"]


def test_one_context_reports_an_absent_router_and_outlives_its_restarts(network, shop):
    names = network.java("Names", shop)

    for _ in range(2):
        error, message = names.ask("till")
        assert error == "CommunicationException"
        assert "{}:{}".format(*shop.address("amqp")) in message
        shop.start()
        assert names.ask("till") == ["queue", "till@shop"]
        shop.kill().start()
        assert names.ask("till") == ["queue", "till@shop"]
        shop.kill()


def test_a_lookup_on_a_frozen_router_ends_at_the_time_out(network, shop):
    proxy = network.proxy(shop.start(), "amqp")
    names = network.java("Names", proxy, jndi={"apus.jndi.timeout": "3s"})

    proxy.freeze()
    error, message = names.ask("till")
    assert error == "CommunicationException"
    assert "no answer within 3000 ms" in message

    proxy.thaw()
    assert names.ask("till") == ["queue", "till@shop"]


def test_a_lookup_logs_in_with_the_standard_credentials(network, shop):
    credentials = {"java.naming.security.principal": "till", "java.naming.security.credentials": "secret"}

    assert network.java("Names", shop.start(), jndi=credentials).ask("till") == ["queue", "till@shop"]


def test_threads_that_share_a_context_each_get_their_own_answer(network):
    queues = [f"queue{number}" for number in range(32)]
    names = network.java("Names", network.router("hq", queues={queue: {} for queue in queues}).start())

    for _ in range(5):
        assert names.ask(" ".join(queues)) == [f"{queue}@hq" for queue in queues]


@pytest.mark.parametrize("line", LINES)
def test_lookups_leave_no_thread_socket_or_queue_and_an_unclosed_context_lets_the_program_end(network, shop, line):
    names = network.java("Names", shop.start(), line)

    def depths():
        return {queue["name"]: (queue["messages"], queue["consumers"]) for queue in shop.show("queues")}

    queues = depths()

    def held():
        return names.ask("?threads"), len(os.listdir(f"/proc/{names.process.pid}/fd"))

    assert names.ask("?threads") == ["1"]
    # The first lookup opens the jars that it needs.
    names.ask("till")
    before = held()
    for _ in range(100):
        assert names.ask("till")[0] == "queue"
        assert names.ask("unknown")[0] == "NameNotFoundException"
    wait_until(lambda: depths() == queues, "the temporary queues are gone")
    shop.stop()
    for _ in range(100):
        assert names.ask("till")[0] == "CommunicationException"

    threads, descriptors = held()
    assert threads == ["1"]
    # The JVM itself opens a file for a moment now and then.
    assert descriptors <= before[1] + 2
    names.finish()


def test_a_lookup_under_failover_asks_the_next_router_and_waits_for_one_to_return(network, shop, hq):
    names = network.java("Names", network.failover(shop, hq), jndi={"apus.jndi.timeout": NEVER})
    assert names.ask("orders") == ["queue", "orders@hq"]
    assert names.ask("till")[0] == "NameNotFoundException"

    hq.kill()
    names.process.tell("till")
    shop.start()
    assert names.wait_for("answer", 3).events("answer")[2] == ["queue", "till@shop"]
    assert names.ask("BillingFactory") == ["connected", "billing & más"]


def test_a_lookup_under_failover_names_every_router_that_it_missed(network, shop, hq):
    names = network.java("Names", network.failover(shop, hq.kill()), jndi={"apus.jndi.timeout": "300ms"})

    error, message = names.ask("orders")

    assert error == "CommunicationException"
    assert shop.host in message
    assert hq.host in message


def test_a_factory_fails_over_to_another_router_but_the_queues_stay_behind(network, jms, shop, hq):
    shop.dial(hq).start().wait_for_route(hq)
    both = network.failover(hq, shop)
    for name, router in ("ConnectionFactory@hq", hq), ("ConnectionFactory@shop", shop):
        assert jms.lookup(both, name).getRemoteURI().startswith(f"failover:({router.amqp_url})?")
    orders = jms.lookup(both, "orders")
    connection = jms.connect(both)
    session = connection.createSession()
    send(session, orders, "before")

    hq.kill()
    send(session, orders, "after")

    assert shop.backlog() == 1
    consumer = session.createConsumer(orders)
    assert consumer.receiveNoWait() is None
    hq.start()
    assert texts(take(consumer, 2)) == ["before", "after"]
    connection.close()
