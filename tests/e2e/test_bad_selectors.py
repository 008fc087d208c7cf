"""An invalid selector is refused when it is given and harms nobody else. A blank one is no selector."""

import pytest
from proton import Message
from proton.reactor import DurableSubscription, Selector
from proton.utils import LinkDetached

from harness.jms import JavaError, send
from harness.ledger import assert_accounted_for, assert_nothing_left

INVALID = "(x='y' AND ( OR ))"
BLANKS = ["", " "]


@pytest.fixture
def hq(network):
    return network.router("hq", queues={"orders": {}}, topics={"news": {}}).start()


@pytest.mark.parametrize(
    ("address", "options"),
    [("orders", []), ("news", []), ("news", [DurableSubscription()])],
    ids=["queue", "topic", "durable"],
)
def test_the_router_refuses_an_invalid_selector_with_its_position_and_ignores_a_blank(network, hq, address, options):
    # Proton passes a selector on unchecked.
    connection = network.proton(hq)
    sender = connection.create_sender(address)
    consumed = []

    for number, blank in enumerate(BLANKS):
        receiver = connection.create_receiver(address, name=f"blank{number}", options=[*options, Selector(blank)])
        with pytest.raises(LinkDetached, match="position 14") as refusal:
            connection.create_receiver(address, name=f"invalid{number}", options=[*options, Selector(INVALID)])
        assert refusal.value.condition == "amqp:invalid-field"

        sender.send(Message(body=str(number), durable=True))
        consumed.append(receiver.receive().body)
        receiver.accept()
        receiver.close()

    assert_accounted_for(range(len(BLANKS)), consumed=consumed)
    assert_nothing_left(hq)
    # No subscription was left behind, to fail when the journal is loaded or to collect messages.
    hq.kill().start().send("news", ["for nobody"])
    assert_nothing_left(hq, drops={"no-subscriber": 1})


def test_a_jms_application_is_refused_an_invalid_selector_and_gets_all_with_a_blank(jms, hq):
    session = jms.session(hq)
    for destination in jms.lookup(hq, "orders"), jms.lookup(hq, "news"):
        with pytest.raises(JavaError, match="InvalidSelectorException"):
            session.createConsumer(destination, INVALID)
        # Qpid's own check lets this one through.
        with pytest.raises(JavaError, match="position"):
            session.createConsumer(destination, "a = b = c")
        for blank in BLANKS:
            consumer = session.createConsumer(destination, blank)
            send(session, destination, "any")
            assert jms.drain(consumer) == ["any"]
            consumer.close()
    assert_nothing_left(hq)
