"""The ledger itself notices each way in which a promise can break."""

from types import SimpleNamespace

import pytest

from harness.ledger import assert_accounted_for, assert_delivered

# Messages 0, 1 and 3 were confirmed, and 2 is in doubt.
PRODUCER = SimpleNamespace(events={"confirmed": [[0, "ok"], [1, "ok"], [3, "ok"]], "in-doubt": [[2]]}.get)


def consumer(*connections, description="ok"):
    """Each connection is the numbers that it received, with `r` after one marked as redelivered."""
    received = [
        [number.removesuffix("r"), description, str(number.endswith("r")).lower(), 1, index]
        for index, connection in enumerate(connections)
        for number in connection.split()
    ]
    return SimpleNamespace(events={"received": received}.get)


def test_a_message_in_doubt_may_arrive_or_not_and_a_marked_repeat_may_follow_a_crash():
    assert_delivered(PRODUCER, consumer("0 1 3"))
    assert_delivered(PRODUCER, consumer("0 1 2 3"))
    assert_delivered(PRODUCER, consumer("0 1", "1r 3"), consumer_was_cut_off=True)


@pytest.mark.parametrize(
    ("broken", "cut_off", "complaint"),
    [
        (consumer("0 3"), True, "lost"),
        (consumer("0 1 3 4"), True, "nobody sent"),
        (consumer("0 3", "1r"), True, "overtook"),
        (consumer("0 1", "1r 3"), False, "twice"),
        (consumer("0 1", "1 3"), True, "not marked"),
        (consumer("0 1 1r 3"), True, "one connection"),
        (consumer("0 1 3", description="changed"), True, "changed"),
    ],
)
def test_a_broken_promise_is_noticed(broken, cut_off, complaint):
    with pytest.raises(AssertionError, match=complaint):
        assert_delivered(PRODUCER, broken, consumer_was_cut_off=cut_off)


@pytest.mark.parametrize(("held", "complaint"), [([], "lost"), (["0", "1"], "repeated"), (["1", "2"], "never sent")])
def test_a_message_with_no_fate_or_two_is_noticed(held, complaint):
    assert_accounted_for(range(2), consumed=["0"], held=["1"])
    with pytest.raises(AssertionError, match=complaint):
        assert_accounted_for(range(2), consumed=["0"], held=held)
