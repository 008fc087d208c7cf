"""A router starts on a journal with a damaged end, and refuses one with damage in what it confirmed."""

import re
from hashlib import sha256

import pytest

from harness.ledger import assert_nothing_left

BODIES = [f"confirmed order {number:03}" for number in range(100)]


@pytest.fixture
def stopped(hq):
    # Separate sends make separate writes.
    for start in range(0, len(BODIES), 20):
        hq.send("orders", BODIES[start : start + 20])
    return hq.stop()


def segments(router):
    return sorted((router.data_dir / "journal").glob("*.log"))


def files(router):
    return {path: sha256(path.read_bytes()).hexdigest() for path in router.data_dir.rglob("*") if path.is_file()}


def assert_boots_with_every_message(router):
    router.start().send("orders", ["after the damage"])
    router.kill().start()
    assert router.receive("orders", len(BODIES) + 1) == [*BODIES, "after the damage"]
    assert_nothing_left(router)


@pytest.mark.parametrize("body", [BODIES[0], BODIES[50], BODIES[-1]])
def test_a_flipped_bit_in_a_confirmed_body_is_named_and_no_file_is_changed(stopped, body):
    (segment,) = [path for path in segments(stopped) if body.encode() in path.read_bytes()]
    intact = segment.read_bytes()
    position = intact.index(body.encode())
    segment.write_bytes(intact[:position] + bytes([intact[position] ^ 0x10]) + intact[position + 1 :])
    before = files(stopped)

    process = stopped.launch()

    assert process.wait() == 1
    log = "\n".join(process.log)
    assert segment.name in log
    offset = re.search(r"offset (\d+)", log)
    assert offset, log
    # A checksum covers a whole write, so the offset is that of the write or record with the damage.
    earlier_send = BODIES.index(body) - 20
    assert (intact.index(BODIES[earlier_send].encode()) if earlier_send >= 0 else 0) <= int(offset[1]) <= position
    assert files(stopped) == before

    segment.write_bytes(intact)
    assert_boots_with_every_message(stopped)


def test_an_empty_segment_after_the_last_does_not_stop_the_boot(stopped):
    last = segments(stopped)[-1]
    last.with_stem(str(int(last.stem) + 1).zfill(len(last.stem))).touch(exist_ok=False)

    assert_boots_with_every_message(stopped)


@pytest.mark.parametrize("place", ["in-the-preallocated-space", "at-the-end-of-the-file"])
def test_garbage_after_the_end_of_the_log_does_not_stop_the_boot(stopped, chance, place):
    segment = [path for path in segments(stopped) if any(path.read_bytes())][-1]
    content = segment.read_bytes()
    # The last record may itself end in zeros.
    end = min(len(content.rstrip(b"\0")) + 64, len(content)) if place == "in-the-preallocated-space" else len(content)
    with segment.open("r+b") as file:
        file.seek(end)
        file.write(chance.randbytes(5000))

    assert_boots_with_every_message(stopped)
