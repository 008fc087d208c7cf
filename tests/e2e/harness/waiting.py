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
        # Most conditions start a process, which takes time from what is being waited for.
        pause = min(pause * 1.5, 0.25)
    return value
