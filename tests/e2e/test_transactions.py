"""Transacted sessions of Qpid JMS."""

import pytest

from harness.jms import TRANSACTED, JavaError, browse, marks, send, take, texts
from harness.ledger import assert_accounted_for, assert_nothing_left
from harness.waiting import wait_until

KILLS = 10
BACKLOG = 400


@pytest.fixture
def hq(network):
    queues = {"orders": {}, "invoices": {}, "tight": {"max-messages": 2}}
    return network.router("hq", queues=queues, topics={"audit": {}}).start()


def test_commit_and_rollback_cover_a_queue_a_topic_and_a_remote_queue(network, jms, hq):
    depot = network.router("depot", queues={"picking": {}}).dial(hq).start()
    depot.wait_for_route(hq)
    hq.send("orders", ["order"])
    session, witness = jms.session(hq, TRANSACTED), jms.session(hq)
    invoices, audit, picking = (jms.lookup(hq, name) for name in ("invoices", "audit", "picking@depot"))
    orders = session.createConsumer(session.createQueue("orders"))
    witnesses = [witness.createConsumer(destination) for destination in (invoices, audit)]

    for count, (text, end) in enumerate([("undone", session.rollback), ("done", session.commit)], start=1):
        assert marks(take(orders, 1)) == [("order", count)]
        for destination in invoices, audit, picking:
            send(session, destination, text)
        assert [jms.drain(consumer) for consumer in witnesses] == [[], []]
        assert hq.backlog() == depot.queue("picking")["messages"] == 0
        end()

    assert [jms.drain(consumer) for consumer in witnesses] == [["done"], ["done"]]
    assert depot.receive("picking", 1) == ["done"]
    assert_nothing_left(hq, depot)


def test_a_rollback_marks_what_was_received_and_not_what_was_prefetched(jms, hq):
    hq.send("orders", "abc")
    connection = jms.connect(hq)
    session = connection.createSession(TRANSACTED)
    orders = session.createQueue("orders")
    consumer = session.createConsumer(orders)
    take(consumer, 1)

    session.rollback()
    assert marks(take(consumer, 2)) == [("a", 2), ("b", 1)]
    send(session, orders, "uncommitted")
    connection.close()

    assert marks(take(jms.session(hq).createConsumer(orders), 3)) == [("a", 3), ("b", 2), ("c", 1)]
    assert_nothing_left(hq)


def test_a_commit_that_does_not_fit_a_queue_is_rolled_back_whole_and_the_session_lives_on(jms, hq):
    hq.send("orders", ["order"])
    session = jms.session(hq, TRANSACTED)
    orders, invoices, tight = map(session.createQueue, ["orders", "invoices", "tight"])
    consumer = session.createConsumer(orders)
    take(consumer, 1)
    send(session, invoices, "invoice")
    send(session, tight, *"abc")

    with pytest.raises(JavaError, match=r"TransactionRolledBackException.*`tight`"):
        session.commit()

    assert marks(take(consumer, 1)) == [("order", 2)]
    send(session, tight, "fits")
    session.commit()
    assert texts(browse(jms.session(hq), invoices)) == []
    assert hq.receive("tight", 1) == ["fits"]
    assert_nothing_left(hq)


def test_kills_never_make_a_transaction_lose_repeat_or_split_its_messages(network, jms, hq, chance):
    audit = jms.lookup(hq, "audit")
    jms.session(hq).createSharedDurableConsumer(audit, "all").close()
    mover = network.java("Mover", hq, jms.line, destination="orders", queue="invoices", topic="audit", reconnect=True)

    sent = 0
    for _ in range(KILLS):
        missing = BACKLOG - hq.queue("orders")["messages"]
        hq.send("orders", range(sent, sent + missing))
        sent += missing
        mover.wait_for("committed", mover.count("committed") + chance.randint(1, 20))
        hq.kill().start()
    wait_until(lambda: hq.queue("orders")["messages"] == 0, "every order is moved")
    mover.finish()

    queued = hq.receive("invoices", hq.queue("invoices")["messages"])
    assert_accounted_for(range(sent), consumed=[text.split("/")[0] for text in queued])
    assert jms.drain(jms.session(hq).createSharedDurableConsumer(audit, "all")) == queued
    committed = {transaction for (transaction,) in mover.events("committed")}
    found = {text.split("/")[1] for text in queued}
    assert committed <= found
    assert len(found - committed) <= KILLS
    assert_nothing_left(hq)
