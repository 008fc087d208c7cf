"""A queue moves to another router while its applications run, and is consumed from afar."""

import json

import pytest

from harness.jms import CLIENT_ACKNOWLEDGE, NO_PREFETCH, TRANSACTED, browse, marks, take, texts
from harness.ledger import assert_accounted_for, assert_delivered, assert_nothing_left
from harness.waiting import wait_until


@pytest.fixture
def cloud(network, hq):
    cloud = network.router("cloud").dial(hq).start()
    cloud.wait_for_route(hq)
    return cloud


def test_spring_and_a_branch_that_was_offline_carry_on_with_the_old_address(network, hq, cloud):
    hq.config["queues"]["invoices"] = {}
    hq.stop().start()
    branch = network.router("branch", routing={"static-routes": {"hq": {}}}).start()
    branch.send("orders@hq", range(1000, 1100))
    producer = network.java("SpringProducer", hq, destination="orders")
    listener = network.java("SpringListener", hq, destination="orders", onward="invoices")
    hq.wait_for_route(cloud)
    producer.process.tell(400)
    listener.wait_for("handled", 20)

    hq.command("relocate", "orders", "--to", "cloud")
    producer.process.tell(200)
    branch.stop().dial(cloud).start()

    producer.wait_for("confirmed", 600).finish()
    listener.wait_for("handled", 700)
    hq.wait_for_depth("invoices", 700)
    cloud.wait_for_depth("orders", 0)
    listener.finish()
    assert_accounted_for([*range(600), *range(1000, 1100)], consumed=hq.receive("invoices", 700))
    assert_nothing_left(branch, hq, cloud)
    assert hq.queue("orders")["moved_to"] == "cloud"
    for name in "orders", "orders@hq":
        assert json.loads(branch.command("lookup", name, "--json").stdout)["address"] == "orders@cloud"


def test_a_backlog_follows_once_and_in_order_though_both_routers_are_killed_on_the_way(network, hq, cloud):
    producer = network.java("Producer", hq, destination="orders", count=3000)
    producer.wait_for("confirmed", 3000).finish()

    hq.command("relocate", "orders", "--to", "cloud")
    hq.kill().start()
    wait_until(lambda: cloud.queue("orders")["messages"] > 0, "the first have arrived")
    cloud.kill().start()

    consumer = network.java("Consumer", cloud, destination="orders").wait_for("received", 3000)
    assert_nothing_left(hq, cloud)
    assert_delivered(producer, consumer.finish())


def test_jms_browses_polls_and_rolls_back_on_a_queue_two_hops_away(network, jms, hq, shop):
    till = network.router("till").dial(shop).start()
    till.wait_for_route(hq)
    hq.send("orders", "abc")
    session = jms.session(till, TRANSACTED, options=NO_PREFETCH)
    orders = jms.lookup(till, "orders")

    assert texts(browse(session, orders)) == ["a", "b", "c"]
    consumer = session.createConsumer(orders)
    assert consumer.receiveNoWait().getText() == "a"
    session.rollback()
    assert marks([consumer.receiveNoWait() for _ in range(3)]) == [("a", 2), ("b", 1), ("c", 1)]
    assert consumer.receiveNoWait() is None
    session.commit()
    assert_nothing_left(hq)


def test_a_broken_path_repeats_what_was_not_acknowledged_and_says_so(network, jms, hq):
    proxy = network.proxy(hq)
    shop = network.router("shop").dial(proxy).start()
    shop.wait_for_route(hq)
    hq.send("orders", "a")
    consumer = jms.session(shop, CLIENT_ACKNOWLEDGE).createConsumer(jms.lookup(shop, "orders"))
    assert marks(take(consumer, 1)) == [("a", 1)]

    proxy.sever()

    (again,) = take(consumer, 1)
    assert marks([again]) == [("a", 2)]
    again.acknowledge()
    assert_nothing_left(hq)
