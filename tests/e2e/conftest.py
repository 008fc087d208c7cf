import os
import random

import pytest

pytest.register_assert_rewrite("harness")

from harness.network import Network  # noqa: E402


@pytest.fixture
def network(tmp_path):
    with Network(tmp_path) as network:
        yield network


@pytest.fixture
def hq(network):
    """A running router with the queue `orders`."""
    return network.router("hq", queues={"orders": {}}).start()


@pytest.fixture
def chance(request):
    """Random numbers that are the same in every run. Set APUS_TEST_SEED for others."""
    seed = os.environ.get("APUS_TEST_SEED", "1")
    print(f"APUS_TEST_SEED={seed}")
    return random.Random(f"{seed} {request.node.name}")
