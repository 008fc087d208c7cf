"""Measures memory, descriptors and disk, and judges whether they level off."""

import contextlib
import csv
import re
import time
from collections import defaultdict
from pathlib import Path
from statistics import median

MIB = 1 << 20
SEGMENT_MIB = 4
# Less leaves caches and the duplicate window no time to fill.
SHORTEST_SECONDS = 600
# What a level may rise by, from the second quarter of the run to the last.
TOLERANCES = {"memory MiB": 4, "descriptors": 3, "disk MiB": 2 * SEGMENT_MIB}


class Gauges:
    """A kill frees memory and descriptors, so those are measured on the router that is spared."""

    def __init__(self, routers, spared):
        self._routers = routers
        self._spared = spared
        self._samples = defaultdict(list)
        self._started = time.monotonic()

    def sample(self):
        process = Path(f"/proc/{self._spared.process.pid}")
        # Without the pages of the binary, which come and go with the page cache.
        kib = sum(map(int, re.findall(r"(?:RssAnon|VmSwap):\s*(\d+)", (process / "status").read_text())))
        self._note(self._spared, "memory MiB", kib / 1024)
        self._note(self._spared, "descriptors", len(list((process / "fd").iterdir())))
        for router in self._routers:
            # Segments are renamed while they are listed.
            with contextlib.suppress(FileNotFoundError):
                self._note(router, "disk MiB", sum(file.stat().st_size for file in router.data_dir.rglob("*")) / MIB)

    def _note(self, router, gauge, value):
        self._samples[router.name, gauge].append((round(time.monotonic() - self._started), round(value, 1)))

    def series(self):
        return [(*key, [value for _, value in samples]) for key, samples in self._samples.items()]

    def save(self, path):
        with path.open("w") as file:
            rows = [(*key, *sample) for key, samples in self._samples.items() for sample in samples]
            csv.writer(file).writerows([("router", "gauge", "second", "value"), *rows])


def assert_level(router, gauge, values):
    """The first quarter is for warming up. Medians pass over the peaks that outages cause."""
    size = len(values) // 4
    quarters = [median(values[start : start + size]) for start in range(0, 4 * size, size)]
    report = f"{router} {gauge}: {', '.join(f'{level:.1f}' for level in quarters)} by quarter, at most {max(values)}"
    assert quarters[3] <= quarters[1] + TOLERANCES[gauge], f"it does not level off: {report}"
    return report
