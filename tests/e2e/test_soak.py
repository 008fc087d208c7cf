"""A few seconds of the soak, and the proof that its checks can fail."""

import pytest

from soak.books import Account, Arrival, Books, Flow
from soak.levels import assert_level
from soak.run import Soak


def test_the_ledger_of_a_short_soak_balances(network):
    soak = Soak(network, seed=1)
    soak.run(seconds=5)

    print(soak.books.balance())
    assert soak.faults.counts["kills"] >= 4
    assert all(flow.confirmed > 0 for flow in soak.books.flows.values())
    assert all([soak.books.expired, soak.books.dead_letters, *(values for *_, values in soak.gauges.series())])


def arrivals(*numbers, redelivered=False, connection=0):
    return [Arrival("f", number, redelivered, connection) for number in numbers]


def balanced_books():
    """Of seven messages, 1 is poison, 3 has expired and 6 is held."""
    flow = Flow("f", "q", 1, is_poison=lambda n: n == 1, is_mortal=lambda n: n == 3, confirmed=7)
    account = Account("q", flow, held=[6])
    account.arrivals = arrivals(0, 1, 2, 4) + arrivals(4, 5, redelivered=True, connection=1)
    return Books({"f": flow}, [account], dead_letters=arrivals(1), expired=1)


def test_the_ledger_adds_up_the_fates():
    assert balanced_books().balance() == (
        "7 confirmed, 7 due = 4 consumed + 1 held + 1 expired + 1 dead-lettered; 1 marked repeats"
    )


@pytest.mark.parametrize(
    ("key", "value", "complaint"),
    [
        ("arrivals", arrivals(0, 1, 4, 5), r"were lost: \[2\]"),
        ("held", [], r"were lost: \[6\]"),
        ("dead_letters", [], r"were lost: \[1\]"),
        ("arrivals", arrivals(0, 1, 4) + arrivals(2, 5, connection=1), "overtook"),
        ("arrivals", arrivals(0, 1, 2, 4) + arrivals(4, 5, connection=1), "without the mark"),
        ("arrivals", arrivals(0, 1, 2, 4, 4, 5, redelivered=True), "twice"),
        ("dead_letters", arrivals(1, 1, redelivered=True), "twice"),
        ("held", [5, 6], "overtook"),
        ("held", [6, 7], "were not due"),
        ("dead_letters", arrivals(1, 2), "for no reason"),
        ("expired", 0, "0 were counted"),
        ("expired", 2, "2 were counted"),
    ],
)
def test_the_ledger_notices(key, value, complaint):
    books = balanced_books()
    setattr(books if hasattr(books, key) else books.accounts[0], key, value)
    with pytest.raises(AssertionError, match=complaint):
        books.balance()


def test_the_ledger_notices_a_changed_body():
    books = balanced_books()
    with pytest.raises(AssertionError, match="has changed"):
        books.identify(books.flows["f"].body(2)[:-1])


def test_a_slow_leak_is_told_from_warming_up_and_from_peaks():
    steady = [min(second / 5, 40) + 30 * (second % 100 > 80) for second in range(1200)]
    assert_level("hq", "memory MiB", steady)
    with pytest.raises(AssertionError, match="does not level off"):
        assert_level("hq", "memory MiB", [level + second / 120 for second, level in enumerate(steady)])
