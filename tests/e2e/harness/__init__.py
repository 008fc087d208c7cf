"""Runs routers, Java programs and proxies for the tests, and cleans up after them."""

from pathlib import Path

TARGET = Path(__file__).resolve().parents[3] / "target"


def built(path):
    """A file that `make test-e2e` puts under target/."""
    assert (TARGET / path).exists(), f"{TARGET / path} is missing; run the tests with `make test-e2e`"
    return TARGET / path
