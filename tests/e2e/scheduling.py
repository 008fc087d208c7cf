"""Shares the tests among the workers so that each broker starts once, and no long test is left for last."""

import pytest

# Each of their tests takes long and shares nothing with its neighbours.
LONG = ["test_rerouting", "test_store_and_forward", "test_links", "test_spring", "test_relocation"]


def broker_of(item):
    return item.callspec.params.get("broker") if hasattr(item, "callspec") else None


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if item.path.stem not in LONG:
            item.add_marker(pytest.mark.xdist_group(broker_of(item) or item.path.stem))
    items.sort(key=lambda item: (not broker_of(item), item.path.stem not in LONG))
