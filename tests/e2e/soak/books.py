"""What was sent and what became of it."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from itertools import pairwise
from typing import NamedTuple


def always(_):
    return True


def never(_):
    return False


@dataclass
class Flow:
    """One producer's messages, numbered from zero. It sends each until it is confirmed."""

    name: str
    address: str
    per_second: float
    size: int = 300
    is_mortal: Callable = never
    is_poison: Callable = never
    sent: int = 0
    confirmed: int = 0

    def body(self, number):
        line = f"{self.name} {number} ".encode()
        return line * (self.size // len(line))


class Arrival(NamedTuple):
    flow: str
    number: int
    redelivered: bool
    connection: int


@dataclass
class Account:
    """A place where a flow's messages are due."""

    name: str
    flow: Flow
    wants: Callable = always
    arrivals: list = field(default_factory=list)
    held: list = field(default_factory=list)


@dataclass
class Books:
    flows: dict
    accounts: list
    dead_letters: list = field(default_factory=list)
    # As the routers have counted them.
    expired: int = 0

    def identify(self, body):
        name, number, _ = bytes(body[:40]).split(b" ", 2)
        flow, number = self.flows[name.decode()], int(number)
        assert body == flow.body(number), f"message {number} of {flow.name} has changed on its way"
        return flow.name, number

    def balance(self):
        """Each confirmed message has met one fate wherever it was due. Returns the totals in words."""
        totals = Counter()
        for account in self.accounts:
            dead = [arrival for arrival in self.dead_letters if arrival.flow == account.flow.name]
            totals.update(_balance(account, dead))
        assert totals["expired"] == self.expired, (
            f"{totals['expired']} messages with a lifetime are gone, and {self.expired} were counted as expired"
        )
        confirmed = sum(flow.confirmed for flow in self.flows.values())
        fates = " + ".join(f"{totals[fate]} {fate}" for fate in ["consumed", "held", "expired", "dead-lettered"])
        return f"{confirmed} confirmed, {totals['due']} due = {fates}; {totals['repeats']} marked repeats"


def _balance(account, dead_letters):
    flow, name = account.flow, account.name
    due = set(filter(account.wants, range(flow.confirmed)))
    seen, dead = _first_arrivals(name, account.arrivals), set(_first_arrivals(name, dead_letters))
    _refute(name, "overtook others", [a for a, b in pairwise([*seen, *account.held]) if a >= b])
    # After a kill whole queues are marked as redelivered, but a second copy would show on one connection.
    twice = [b.number for a, b in pairwise(account.arrivals) if a.connection == b.connection and a.number >= b.number]
    copies = Counter((arrival.connection, arrival.number) for arrival in dead_letters)
    twice += [number for (_, number), count in copies.items() if count > 1]
    _refute(name, "came twice or out of order on one connection", twice)
    _refute(name, "are of another flow", [each.number for each in account.arrivals if each.flow != flow.name])
    _refute(name, "were not due", {*seen, *dead, *account.held} - due)
    _refute(name, "were dead-lettered for no reason", [n for n in dead if not (flow.is_poison(n) or flow.is_mortal(n))])

    # One that expired after a kill had undone its acknowledgement counts as a dead letter.
    consumed = {number for number in seen if not flow.is_poison(number)} - dead
    gone = due - consumed - dead - set(account.held)
    _refute(name, "were lost", [number for number in gone if not flow.is_mortal(number)])
    repeats = len(account.arrivals) - len(seen) + len(dead_letters) - len(dead)
    fates = {"consumed": consumed, "held": account.held, "expired": gone, "dead-lettered": dead, "due": due}
    return {"repeats": repeats} | {fate: len(numbers) for fate, numbers in fates.items()}


def _first_arrivals(name, arrivals):
    first, unmarked = {}, []
    for arrival in arrivals:
        if arrival.number in first and not arrival.redelivered:
            unmarked.append(arrival.number)
        first[arrival.number] = None
    _refute(name, "came again without the mark", unmarked)
    return list(first)


def _refute(name, what, numbers):
    assert not numbers, f"{name}: {len(numbers)} messages {what}: {sorted(numbers)[:20]}"
