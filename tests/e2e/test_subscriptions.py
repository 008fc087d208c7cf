"""Topics as a Qpid JMS application sees them."""

import pytest

from harness.jms import CLIENT_ACKNOWLEDGE, NO_PREFETCH, JavaError, marks, send, take, texts
from harness.waiting import wait_until


@pytest.fixture
def hq(network):
    return network.router("hq", topics={"news": {}, "sales.>": {}}).start()


@pytest.fixture
def news(jms, hq):
    return jms.lookup(hq, "news")


def test_a_durable_subscription_keeps_its_selector_and_backlog_across_restarts(jms, hq, news):
    session = jms.session(hq, client_id="billing")
    session.createDurableConsumer(news, "large", "amount > 100", False).close()
    send(session, news, "before", amount=101)

    session = jms.session(hq.kill().start(), CLIENT_ACKNOWLEDGE, client_id="billing")
    send(session, news, "small", amount=100)
    send(session, news, "after", amount=101)
    received = take(session.createDurableConsumer(news, "large", "amount > 100", False), 2)
    assert texts(received) == ["before", "after"]

    session = jms.session(hq.stop().start(), client_id="billing")
    consumer = session.createDurableConsumer(news, "large", "amount > 100", False)
    assert marks(take(consumer, 2)) == [("before", 2), ("after", 2)]
    assert jms.drain(consumer) == []


def test_a_durable_subscription_belongs_to_its_client_id_and_a_new_selector_replaces_it(jms, hq, news):
    billing, audit = (jms.session(hq, client_id=name) for name in ("billing", "audit"))
    for session in billing, audit:
        session.createDurableConsumer(news, "all").close()
    send(billing, news, "old")

    changed = billing.createDurableConsumer(news, "all", "amount IS NULL", False)
    send(billing, news, "new")

    assert jms.drain(changed) == ["new"]
    assert jms.drain(audit.createDurableConsumer(news, "all")) == ["old", "new"]


def test_the_consumers_of_a_shared_subscription_split_it_and_it_ends_with_the_last(jms, hq, news):
    sessions = [jms.session(hq, options=NO_PREFETCH) for _ in range(2)]
    first, second = (session.createSharedConsumer(news, "workers") for session in sessions)
    other = sessions[0].createSharedConsumer(news, "archive")
    send(sessions[0], news, *"abcd")

    assert texts(take(first, 1) + take(second, 1) + take(first, 1)) == list("abc")
    assert jms.drain(other) == list("abcd")
    first.close()
    second.close()
    assert jms.drain(sessions[0].createSharedConsumer(news, "workers")) == []

    send(sessions[0], news, "lost-with-the-router")
    assert jms.drain(jms.session(hq.kill().start()).createSharedConsumer(news, "workers")) == []


def test_a_shared_durable_subscription_is_split_after_a_restart(jms, hq, news):
    session = jms.session(hq)
    session.createSharedDurableConsumer(news, "workers").close()
    send(session, news, *"abcd")

    hq.kill().start()
    sessions = [jms.session(hq, options=NO_PREFETCH) for _ in range(2)]
    first, second = (session.createSharedDurableConsumer(news, "workers") for session in sessions)

    assert texts(take(first, 1) + take(second, 1)) == list("ab")
    with pytest.raises(JavaError, match="workers"):
        jms.session(hq).createSharedDurableConsumer(news, "workers", "amount > 1")
    assert jms.drain(first) + jms.drain(second) == list("cd")


@pytest.mark.parametrize("client_id", ["billing", None])
def test_unsubscribing_deletes_the_backlog_for_good_but_not_while_it_is_in_use(jms, hq, news, client_id):
    session = jms.session(hq, client_id=client_id)
    consumer = session.createSharedDurableConsumer(news, "all")
    send(session, news, "backlog")
    # Without a client id the name is everyone's, so only the router can know that it is in use.
    with pytest.raises(JavaError, match=r"JMSException"):
        (session if client_id else jms.session(hq)).unsubscribe("all")
    consumer.close()

    session.unsubscribe("all")

    session = jms.session(hq.kill().start(), client_id=client_id)
    with pytest.raises(JavaError, match="InvalidDestinationException"):
        session.unsubscribe("all")
    assert jms.drain(session.createSharedDurableConsumer(news, "all")) == []


def test_no_local_leaves_out_what_the_same_connection_or_client_id_publishes(jms, hq, news):
    connection = jms.connect(hq, "billing")
    own = connection.createSession()
    own.createDurableConsumer(news, "others", None, True).close()
    others, everyone = (own.createConsumer(news, None, no_local) for no_local in (True, False))
    send(connection.createSession(), news, "own")
    send(jms.session(hq), news, "foreign")
    assert jms.drain(others) == ["foreign"]
    assert jms.drain(everyone) == ["own", "foreign"]

    own = jms.session(hq.kill().start(), client_id="billing")
    send(own, news, "own-again")
    assert jms.drain(own.createDurableConsumer(news, "others", None, True)) == ["foreign"]


def test_wildcards_and_selectors_choose_what_a_subscriber_gets(jms, hq):
    session = jms.session(hq)
    expected = {
        ("sales.eu", None): ["sales.eu"],
        ("sales.*", None): ["sales.eu", "sales.us"],
        ("sales.*.books", None): ["sales.eu.books"],
        ("sales.>", None): ["sales.eu", "sales.us", "sales.eu.books"],
        ("sales.>", "origin LIKE '%.eu%' AND JMSPriority = 4"): ["sales.eu", "sales.eu.books"],
        ("sales.>", "missing <> 1"): [],
    }
    consumers = {key: session.createConsumer(session.createTopic(key[0]), key[1]) for key in expected}
    witness = session.createConsumer(session.createTopic("sales.>"))

    for name in "sales.eu", "sales.us", "sales.eu.books":
        send(session, session.createTopic(name), name, origin=name)

    assert {key: jms.drain(consumer) for key, consumer in consumers.items()} == expected
    assert take(witness, 1)[0].getJMSDestination().getTopicName() == "sales.eu"
    for name in "sales.*", "weather":
        with pytest.raises(JavaError, match="InvalidDestinationException"):
            send(session, session.createTopic(name), "refused")


def test_a_temporary_topic_carries_replies_to_its_subscribers_until_it_is_deleted(jms, hq, news):
    owner, responder = jms.session(hq), jms.session(hq)
    requests = responder.createConsumer(news)
    temporary = owner.createTemporaryTopic()
    subscribers = [owner.createConsumer(temporary) for _ in range(2)]
    request = owner.createTextMessage("question")
    request.setJMSReplyTo(temporary)
    owner.createProducer(news).send(request)

    reply_to = take(requests, 1)[0].getJMSReplyTo()
    send(responder, reply_to, "answer")

    for subscriber in subscribers:
        assert jms.drain(subscriber) == ["answer"]
        subscriber.close()
    temporary.delete()
    with pytest.raises(JavaError, match="InvalidDestinationException"):
        send(responder, reply_to, "late")


def test_a_slow_subscriber_is_named_in_the_log_and_loses_its_oldest_while_others_get_all(network, jms):
    hq = network.router("hq", topics={"news": {"max-messages": 5}}).start()
    news = jms.lookup(hq, "news")
    slow = jms.session(hq, client_id="laggard", options=NO_PREFETCH).createConsumer(news)
    session = jms.session(hq, client_id="sprinter")
    quick = session.createConsumer(news)

    for text in "abcdefgh":
        send(session, news, text)
        assert texts(take(quick, 1)) == [text]

    warnings = wait_until(lambda: [line for line in hq.process.log if "slow subscriber:" in line], "it is logged")
    assert all("laggard" in warning and "news" in warning for warning in warnings), warnings
    assert jms.drain(slow) == list("defgh")
    assert hq.drops() == {"slow-subscriber": 3}
