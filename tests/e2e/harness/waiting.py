"""Waiting for a condition, with a deadline."""

import time

# Seconds. Only a failing test waits this long, so it can be generous to a loaded machine.
PATIENCE = 60


def wait_until(condition, what, patience=PATIENCE):
    """Returns the first true value of `condition()`."""
    deadline = time.monotonic() + patience
    pause = 0.002
    while not (value := condition()):
        assert time.monotonic() < deadline, f"waited {patience} s until {what}"
        time.sleep(pause)
        pause = min(pause * 1.5, 0.1)
    return value
