"""A JMS application at a shop mails through headquarters, whichever of the two routers fails."""

import time

import pytest

from harness.java import LINES
from harness.ledger import assert_delivered, assert_nothing_left, receipts
from harness.waiting import wait_until

MESSAGES = 10_000
KILLS = 20


@pytest.fixture
def hq(network):
    return network.router("hq", queues={"mailout": {}})


@pytest.fixture
def shop(network, hq):
    return network.router(
        "shop", routing={"static-routes": {"hq": {}}}, jndi={"aliases": {"mailqueue": "mailout@hq"}}
    ).dial(hq)


@pytest.mark.parametrize("line", LINES)
def test_mail_sent_while_hq_is_down_survives_a_crash_and_arrives_once_in_order(network, shop, hq, line):
    shop.start()
    producer = network.java("Producer", shop, line, destination="mailqueue", count=MESSAGES)
    producer.wait_for("confirmed", MESSAGES).finish()

    shop.kill().start()
    assert shop.backlog() == MESSAGES
    hq.start()
    consumer = network.java("Consumer", hq, line, destination="mailout").wait_for("received", MESSAGES)

    assert_nothing_left(shop, hq)
    assert_delivered(producer, consumer.finish())
    received = receipts(consumer)
    assert {(receipt.redelivered, receipt.delivery_count) for receipt in received} == {(False, 1)}

    # The ledger compares descriptions. This shows that they hold what they should.
    samples = [dict(pair.split("=", 1) for pair in receipt.description.split("|")) for receipt in received[:6]]
    assert [sample["body"].split()[0] for sample in samples] == ["text", "bytes", "map", "stream", "object", "none"]
    first = samples[0]
    assert first.pop("JMSMessageID").startswith("ID:")
    sent_at = int(first.pop("JMSTimestamp"))
    assert first == {
        "JMSCorrelationID": "order-0",
        "JMSDeliveryMode": "2",
        "JMSDeliveryTime": str(sent_at),
        "JMSDestination": "JmsQueue:mailout@hq",
        "JMSExpiration": str(sent_at + 86_400_000),
        "JMSPriority": "7",
        "JMSReplyTo": "JmsQueue:receipts@shop",
        "JMSType": "mail",
        "JMSXGroupID": "String:mailing",
        "JMSXGroupSeq": "Integer:1",
        "aBoolean": "Boolean:true",
        "aByte": "Byte:0",
        "aShort": "Short:0",
        "anInt": "Integer:-2147483648",
        "aLong": "Long:9223372036854775807",
        "aFloat": "Float:0.5",
        "aDouble": "Double:0.25",
        "aString": "String:Grüße 🐦 0",
        "anEmptyString": "String:",
        "number": "Integer:0",
        "body": "text Liebe Kundin № 0",
    }


def kill_at_random(chance, producer, victims, is_flowing):
    """Kills each victim in turn while the producer sends, and ends it after at least MESSAGES."""
    for victim in victims:
        # Mostly the kill should meet messages on the link; sometimes, a link that is still returning.
        if chance.random() < 0.75:
            wait_until(is_flowing(), "messages reach hq again")
        producer.wait_for("confirmed", producer.count("confirmed") + chance.randint(1, MESSAGES // KILLS))
        victim.kill()
        if chance.random() < 0.25:
            victim.launch()
            # This picks a moment during recovery; nothing depends on which.
            time.sleep(chance.uniform(0, 0.1))
            victim.kill()
        victim.start()
    producer.wait_for("confirmed", max(MESSAGES, producer.count("confirmed") + 1)).finish()
    (shop,) = {victim for victim in victims if victim.name == "shop"}
    assert producer.count("in-doubt") <= shop.kills


def growth_of(measure):
    """Makes conditions that hold once `measure` exceeds what it was when they were made."""

    def from_now():
        before = measure()
        return lambda: measure() > before

    return from_now


def shuffled(chance, *routers):
    return chance.sample(routers, counts=[KILLS // len(routers)] * len(routers), k=KILLS)


@pytest.mark.parametrize("line", LINES)
def test_kills_of_either_router_lose_nothing_and_repeat_only_what_is_marked(network, shop, hq, chance, line):
    hq.start()
    shop.start()
    consumer = network.java("Consumer", hq, line, destination="mailout", reconnect=True).wait_for("consuming")
    producer = network.java("Producer", shop, line, destination="mailqueue", reconnect=True)
    victims = shuffled(chance, shop, hq)

    kill_at_random(chance, producer, victims, growth_of(lambda: consumer.count("received")))

    assert_nothing_left(shop, hq)
    assert_delivered(producer, consumer.finish(), consumer_was_cut_off=True)
    print(f"{consumer.count('received')} deliveries of {producer.count('confirmed')} confirmed messages")
    assert 1 < consumer.count("consuming") <= 1 + hq.kills


def test_kills_of_the_sending_router_never_show_a_live_consumer_a_duplicate(network, shop, hq, chance):
    hq.start()
    shop.start()
    consumer = network.java("Consumer", hq, destination="mailout").wait_for("consuming")
    producer = network.java("Producer", shop, destination="mailqueue", reconnect=True)

    kill_at_random(chance, producer, shuffled(chance, shop), growth_of(lambda: consumer.count("received")))

    assert_nothing_left(shop, hq)
    assert_delivered(producer, consumer.finish())


def test_a_consumer_that_starts_after_the_last_kill_sees_no_duplicate(network, shop, hq, chance):
    hq.start()
    shop.start()
    producer = network.java("Producer", shop, destination="mailqueue", reconnect=True)

    kill_at_random(chance, producer, shuffled(chance, shop, hq), growth_of(lambda: hq.queue("mailout")["messages"]))
    consumer = network.java("Consumer", hq, destination="mailout").wait_for("received", producer.count("confirmed"))

    assert_nothing_left(shop, hq)
    assert_delivered(producer, consumer.finish())
