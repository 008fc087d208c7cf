"""A local queue or topic that stands for a foreign one, as its JMS clients see it."""

import pytest

from harness.jms import CLIENT_ACKNOWLEDGE, NO_PREFETCH, TRANSACTED, browse, marks, send, take, texts
from harness.waiting import wait_until

KINDS = ["queue", "topic"]
# RabbitMQ has neither JMS selectors on its queues nor browsing.
with_jms_features = pytest.mark.brokers("artemis", "activemq")


def attach(local, router, *mode, **settings):
    """A session, and the stand-in as JNDI has it."""
    return local.session(router, *mode, **settings), local.lookup(router, "legacy")


def wait_for_subscription(broker, topic):
    return wait_until(lambda: broker.subscriptions(topic), f"{topic} is subscribed to")


@pytest.mark.parametrize("foreign_kind", KINDS)
@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.joram
def test_messages_pass_both_ways_in_every_combination(site, broker, local, kind, foreign_kind):
    foreign = broker.new(foreign_kind)
    router = site.bridge("legacy", foreign, kind=kind).start()
    session, legacy = attach(local, router)

    listener = broker.listen(foreign)
    last = send(session, legacy, "a", "b", "c")
    arrived = take(listener, 3)
    listener.close()
    assert texts(arrived) == ["a", "b", "c"]
    assert broker.original_id(arrived[-1]) == last.getJMSMessageID()
    site.wait_for("legacy", waiting=0, sent=3, fetched=0)

    consumer = session.createConsumer(legacy)
    if foreign_kind == "topic":
        wait_until(lambda: any(router.name in name for name in broker.subscriptions(foreign)), "it has subscribed")
    ids = broker.send(foreign, "x", "y", "z")
    arrived = take(consumer, 3)
    assert marks(arrived) == [("x", 1), ("y", 1), ("z", 1)]
    assert [message.getJMSMessageID() for message in arrived] == ids
    assert consumer.receiveNoWait() is None
    if foreign_kind == "queue":
        broker.wait_for_depth(foreign, 0)


def test_a_local_topic_gives_each_subscriber_all_of_a_foreign_queue(site, broker, local):
    queue = broker.new("queue")
    session, legacy = attach(local, site.bridge("legacy", queue, kind="topic").start())
    subscribers = [session.createConsumer(legacy) for _ in range(2)]

    broker.send(queue, *range(20))

    for subscriber in subscribers:
        assert texts(take(subscriber, 20)) == list(map(str, range(20)))
    broker.wait_for_depth(queue, 0)


def test_what_is_sent_waits_for_the_broker_and_reaches_no_local_consumer_meanwhile(site, broker, local):
    queue, proxy = broker.new("queue"), site.proxy()
    router = site.bridge("legacy", queue, via=proxy).start()
    proxy.cut_at = "from-dialler", 0
    proxy.silent = True
    proxy.sever()
    site.wait_for_trouble("legacy")

    session, legacy = attach(local, router)
    consumer = session.createConsumer(legacy)
    send(session, legacy, "a", "b")
    assert consumer.receiveNoWait() is None
    assert site.status("legacy")["waiting"] == 2

    # Both the messages and the consumer's request are taken up again.
    proxy.cut_at, proxy.silent = None, False
    proxy.sever()
    assert texts(take(consumer, 2)) == ["a", "b"]
    site.wait_for("legacy", state="running", waiting=0, sent=2, fetched=2)


@pytest.mark.joram
def test_no_more_is_fetched_than_was_asked_for(site, broker, local):
    queue = broker.new("queue")
    broker.send(queue, *range(10))
    session, legacy = attach(local, site.bridge("legacy", queue).start(), options=NO_PREFETCH)
    consumer = session.createConsumer(legacy)
    assert site.status("legacy")["fetched"] == 0

    assert texts(take(consumer, 3)) == ["0", "1", "2"]

    # The rest is there for the broker's own clients, while the local consumer stays.
    assert texts(broker.take(queue, 7)) == list("3456789")
    broker.wait_for_depth(queue, 0)
    assert consumer.receiveNoWait() is None
    assert site.status("legacy")["fetched"] == 3


def test_a_consumer_that_leaves_takes_its_demand_along(site, broker, local):
    queue = broker.new("queue")
    session, legacy = attach(local, site.bridge("legacy", queue).start())
    consumer = session.createConsumer(legacy)
    wait_until(lambda: broker.consumers(queue) == 1, "the bridge consumes")

    consumer.close()

    wait_until(lambda: broker.consumers(queue) == 0, "the bridge has let go")
    broker.send(queue, "later")
    assert texts(broker.take(queue, 1)) == ["later"]
    assert site.status("legacy")["fetched"] == 0


@pytest.mark.joram
def test_a_topic_is_subscribed_from_the_first_demand_until_the_bridge_is_deleted(site, broker, local):
    topic = broker.new("topic")
    router = site.bridge("legacy", topic).start()
    assert broker.subscriptions(topic) == []

    session, legacy = attach(local, router)
    consumer = session.createConsumer(legacy)
    (name,) = wait_for_subscription(broker, topic)
    assert f"legacy@{router.name}" in name

    consumer.close()
    router.kill()
    broker.send(topic, "while away")
    session, legacy = attach(local, site.start())
    consumer = session.createConsumer(legacy)
    assert texts(take(consumer, 1)) == ["while away"]

    consumer.close()
    del site.bridges["legacy"]
    site.reload()
    wait_until(lambda: site.status("legacy") is None, "the bridge is gone")
    assert broker.subscriptions(topic) == []


@with_jms_features
@pytest.mark.joram
def test_browsing_shows_the_foreign_queue_and_takes_nothing(site, broker, local):
    queue = broker.new("queue")
    broker.send(queue, *range(150), colour="red")
    broker.send(queue, "sky", colour="blue")
    session, legacy = attach(local, site.bridge("legacy", queue).start())

    assert texts(browse(session, legacy)) == [*map(str, range(150)), "sky"]
    assert texts(browse(session, legacy, "colour = 'blue'")) == ["sky"]

    assert broker.depth(queue) == 151
    assert site.status("legacy")["fetched"] == 0


@pytest.mark.joram
def test_browsing_a_foreign_topic_shows_nothing(site, broker, local):
    topic = broker.new("topic")
    session, legacy = attach(local, site.bridge("legacy", topic).start(), options=NO_PREFETCH)
    consumer = session.createConsumer(legacy)
    assert consumer.receiveNoWait() is None
    wait_for_subscription(broker, topic)
    broker.send(topic, "news")

    assert browse(session, legacy) == []
    assert texts(take(consumer, 1)) == ["news"]


@with_jms_features
@pytest.mark.joram
def test_the_broker_evaluates_the_selector_and_consumers_add_their_own(site, broker, local):
    queue = broker.new("queue")
    for colour in "red", "blue":
        for size in 1, 2, 3:
            broker.send(queue, f"{colour}{size}", colour=colour, size=size)
    session, legacy = attach(local, site.bridge("legacy", queue, selector="colour = 'red'").start())

    assert texts(take(session.createConsumer(legacy, "size = 3 OR size = 2"), 2)) == ["red2", "red3"]
    broker.wait_for_depth(queue, 4)
    assert texts(browse(session, legacy)) == ["red1"]

    assert sorted(texts(broker.take(queue, 4))) == ["blue1", "blue2", "blue3", "red1"]
    assert site.status("legacy")["fetched"] == 2


@with_jms_features
def test_the_selector_is_fixed_when_the_bridge_is_made(site, broker, local):
    topic = broker.new("topic")
    router = site.bridge("legacy", topic, selector="size > 1").start()
    session, legacy = attach(local, router)
    consumer = session.createConsumer(legacy)
    wait_for_subscription(broker, topic)

    site.bridges["legacy"]["selector"] = "size = 1"
    site.reload()
    site.wait_for_trouble("legacy", "selector")

    broker.send(topic, "small", size=1)
    broker.send(topic, "large", size=2)
    assert texts(take(consumer, 1)) == ["large"]
    assert site.status("legacy")["fetched"] == 1


@pytest.mark.joram
def test_a_local_rollback_redelivers_and_dead_letters_locally(site, broker, local):
    queue = broker.new("queue")
    broker.send(queue, "poison")
    site.router.config["queues"] = {"legacy": {"max-deliveries": 2}}
    router = site.bridge("legacy", queue).start()
    session, legacy = attach(local, router, TRANSACTED)
    consumer = session.createConsumer(legacy)

    for count in 1, 2:
        assert marks(take(consumer, 1)) == [("poison", count)]
        broker.wait_for_depth(queue, 0)
        session.rollback()

    assert router.receive("dlq", 1) == ["poison"]
    assert site.status("legacy")["fetched"] == 1


def test_what_is_fetched_and_not_acknowledged_survives_the_router(site, broker, local):
    queue = broker.new("queue")
    broker.send(queue, "a", "b")
    router = site.bridge("legacy", queue).start()
    session, legacy = attach(local, router, CLIENT_ACKNOWLEDGE)
    take(session.createConsumer(legacy), 2)
    broker.wait_for_depth(queue, 0)

    router.kill().start()

    assert router.receive("legacy", 2) == ["a", "b"]


def test_a_send_that_is_rolled_back_never_leaves(site, broker, local):
    queue = broker.new("queue")
    session, legacy = attach(local, site.bridge("legacy", queue).start(), TRANSACTED)

    send(session, legacy, "undone")
    session.rollback()
    send(session, legacy, "done")
    session.commit()

    assert texts(broker.take(queue, 1)) == ["done"]
    site.wait_for("legacy", waiting=0, sent=1)
