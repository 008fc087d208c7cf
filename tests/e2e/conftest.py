import os
import random

import pytest

pytest.register_assert_rewrite("harness")

from harness.explorer import Explorer  # noqa: E402
from harness.java import LINES  # noqa: E402
from harness.jms import Jms  # noqa: E402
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
def shop(network, hq):
    """A running router that is linked to `hq`."""
    shop = network.router("shop").dial(hq).start()
    shop.wait_for_route(hq)
    return shop


@pytest.fixture(scope="session")
def jvms(tmp_path_factory):
    with Network(tmp_path_factory.mktemp("jvms")) as network:
        yield {line: Jms(network, line) for line in LINES}


@pytest.fixture(params=LINES)
def jms(request, jvms):
    """Each line of Qpid JMS in turn. Tests share its JVM, which takes longer to start than most do to run."""
    return jvms[request.param].reset()


@pytest.fixture(scope="session")
def explorers(tmp_path_factory):
    with Network(tmp_path_factory.mktemp("explorers")) as network:
        yield {line: Explorer(network, line) for line in LINES}


@pytest.fixture(params=LINES)
def jndi(request, explorers):
    """The JNDI provider on each line in turn, likewise in a shared JVM."""
    return explorers[request.param].reset()


@pytest.fixture
def chance(request):
    """Random numbers that are the same in every run. Set APUS_TEST_SEED for others."""
    seed = os.environ.get("APUS_TEST_SEED", "1")
    print(f"APUS_TEST_SEED={seed}")
    return random.Random(f"{seed} {request.node.name}")
