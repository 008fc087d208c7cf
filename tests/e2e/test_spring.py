"""Spring's JMS support, with nothing but jndi.properties to lead it to Apus."""

import pytest

from harness.java import LINES
from harness.ledger import assert_accounted_for, assert_nothing_left
from harness.waiting import wait_until

BURST = 150


@pytest.mark.parametrize("line", LINES)
def test_a_template_and_a_transacted_container_ride_through_restarts_exactly_once(network, chance, line):
    hq = network.router("hq", queues={"orders": {}, "invoices": {}}).start()
    proxy = network.proxy(hq, "amqp")
    producer = network.java("SpringProducer", network.failover(proxy), line, destination="orders")
    listener = network.java("SpringListener", network.failover(hq), line, destination="orders", onward="invoices")
    producer.process.tell(10)
    producer.wait_for("confirmed", 10)

    # The router stores one more and dies before the producer hears of it, so a resend is certain.
    proxy.freeze(["to-dialler"])
    producer.process.tell(1)
    sent = 11
    listener.process.wait_until(lambda: ["10"] in listener.events("handled"), "the unconfirmed order is handled")
    hq.kill()
    proxy.sever()
    proxy.thaw()
    assert producer.count("confirmed") == 10
    hq.start()
    producer.wait_for("confirmed", sent)
    assert hq.drops() == {"duplicate": 1}

    for end in hq.kill, hq.stop, hq.kill, hq.stop:
        producer.process.tell(BURST)
        sent += BURST
        listener.wait_for("handled", listener.count("handled") + chance.randint(1, BURST // 3))
        end().start()

    producer.wait_for("confirmed", sent).finish()
    wait_until(lambda: hq.queue("orders")["messages"] == 0, "the container has committed every order")
    assert ["on purpose"] in listener.finish().events("failed")
    assert_accounted_for(range(sent), consumed=hq.receive("invoices", hq.queue("invoices")["messages"]))
    assert_nothing_left(hq, drops={"duplicate": 1} if hq.drops() else {})


@pytest.mark.parametrize("line", LINES)
def test_a_template_that_connects_for_each_receive_sees_nothing_redelivered(network, hq, line):
    # Each connection prefetches all that is left, and there are more connections than `max-deliveries`.
    hq.send("orders", range(30))

    poller = network.java("SpringPoller", hq, line, destination="orders", count=30).wait_for("received", 30)

    assert poller.finish().events("received") == [[str(number), "false", "1"] for number in range(30)]
    assert_nothing_left(hq)
