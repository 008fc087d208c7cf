"""The .proto files only grow."""

import shutil

import pytest

from protos import PROTO, baseline, promises


def test_the_protos_keep_all_of_the_baseline_and_the_baseline_has_all_of_them():
    current = promises()
    assert sorted(baseline() - current) == [], "these were removed or changed; put them back"
    assert sorted(current - baseline()) == [], "these are new; run `make proto-baseline`"


@pytest.mark.parametrize(
    ("old", "new", "element"),
    [
        ("  uint64 in_flight = 4;", "", "Queue.in_flight"),
        ("uint64 in_flight = 4;", "uint64 in_flight = 400;", "Queue.in_flight"),
        ("uint64 in_flight = 4;", "sint64 in_flight = 4;", "Queue.in_flight"),
        ("uint64 in_flight = 4;", "repeated uint64 in_flight = 4;", "Queue.in_flight"),
        ("uint64 in_flight = 4;", "uint64 unsettled = 4;", "Queue.in_flight"),
        ("returns (stream ListNamesResponse)", "returns (ListNamesResponse)", "Admin.ListNames"),
        ("uint64 in_flight = 4;", "uint64 in_flight = 4; bool added = 400;", None),
    ],
    ids=["removed", "renumbered", "retyped", "made repeated", "renamed", "call changed", "added"],
)
def test_the_baseline_notices_every_change_but_an_addition(tmp_path, old, new, element):
    shutil.copytree(PROTO / "apus", tmp_path / "apus")
    file = tmp_path / "apus/admin/v1/admin.proto"
    assert old in file.read_text()
    file.write_text(file.read_text().replace(old, new, 1))

    broken = [line.split()[0].rstrip(":") for line in baseline() - promises(tmp_path)]

    assert broken == ([f"apus.admin.v1.{element}"] if element else [])
