"""One suite for every broker and driver. The mark `brokers` names those that a test is for, if not all."""

import pytest

from harness.bridges import Site
from harness.brokers import ActiveMq, Artemis, Joram
from harness.network import Network
from harness.rabbitmq import RabbitMq

BROKERS = {broker.name: broker for broker in [Artemis, ActiveMq, RabbitMq, Joram]}


def pytest_addoption(parser):
    parser.addoption("--brokers", default="artemis,activemq", help=f"which of {', '.join(BROKERS)} to test against")


def pytest_configure(config):
    config.addinivalue_line("markers", "brokers(*names): the brokers that can do what the test needs")
    config.addinivalue_line("markers", "joram: for JORAM too, which gets only a part of the suite")


def pytest_generate_tests(metafunc):
    if "broker" in metafunc.fixturenames:
        mark = metafunc.definition.get_closest_marker("brokers")
        names = list(mark.args) if mark else ["artemis", "activemq", "rabbitmq"]
        if metafunc.definition.get_closest_marker("joram"):
            names.append("joram")
        metafunc.parametrize("broker", names, indirect=True)


def pytest_collection_modifyitems(config, items):
    unwanted = BROKERS.keys() - config.getoption("brokers").split(",")
    items[:] = [
        item for item in items if not (hasattr(item, "callspec") and item.callspec.params.get("broker") in unwanted)
    ]


@pytest.fixture(scope="session")
def started(tmp_path_factory):
    """Starts each broker when it is first asked for."""
    with Network(tmp_path_factory.mktemp("brokers")) as network:
        brokers = {}
        yield lambda name: brokers.get(name) or brokers.setdefault(name, BROKERS[name](network))


@pytest.fixture
def broker(request, started):
    return started(request.param).reset()


@pytest.fixture
def site(network, broker):
    return Site(network, broker)


@pytest.fixture
def local(jvms):
    """Qpid JMS, for the clients of the router."""
    return jvms["jakarta"].reset()
