"""Runs `apus bench`, and reads what the system knows of processes and of the disk."""

import contextlib
import json
import os
import re
import subprocess
import time
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean, median

from harness.network import Network
from harness.router import binary

MIB = 1 << 20


@contextlib.contextmanager
def network_for(options):
    """Shows its processes' logs only after a failure."""
    with Network(options.directory) as network:
        yield network
        network.is_quiet = True


def cpu_seconds(processes):
    fields = [Path(f"/proc/{process.pid}/stat").read_text().rpartition(")")[2].split() for process in processes]
    return sum(int(each[11]) + int(each[12]) for each in fields) / os.sysconf("SC_CLK_TCK")


def status(process, field, task=""):
    return int(re.search(rf"^{field}:\s*(\d+)", Path(f"/proc/{process.pid}/{task}/status").read_text(), re.M)[1])


def peak_mib(process):
    return round(status(process, "VmHWM") / 1024)


def load(processes, *arguments):
    """The figures of one run, with the CPU time that `processes` have spent on each message."""
    before = cpu_seconds(processes)
    run = subprocess.run([binary(), "bench", "--json", *map(str, arguments)], stdout=subprocess.PIPE, check=True)
    (figures,) = json.loads(run.stdout)
    messages = max(figures["sent"], figures["received"])
    return figures | {"cpu_us": round((cpu_seconds(processes) - before) * 1e6 / messages, 2)}


def alternate(options, runs):
    """Warms each up, lets them take turns, and sums the turns up. A run is a function of its seconds."""
    for run in runs.values():
        _warm_up(run, options.long_seconds)
    rounds = [{name: run(options.seconds) for name, run in runs.items()} for _ in range(options.rounds)]
    return {name: _summary([each[name] for each in rounds]) for name in runs}


def _warm_up(run, seconds):
    """Until it gains less than a tenth, since a JVM takes long to compile itself on two cores."""
    best = 0
    while (rate := run(seconds)["per_second"]) > 1.1 * best:
        best = rate


def _summary(runs):
    """A virtual machine can have two speeds, and a median would pick one of them for each broker by chance."""
    medians = {key: median(run[key] for run in runs) for key, value in runs[0].items() if value is not None}
    means = {key: fmean(run[key] for run in runs) for key in ("per_second", "cpu_us")}
    return medians | means | {"rates": [run["per_second"] for run in runs]}


@dataclass
class Disk:
    sync_us: int
    mib_per_second: int

    @classmethod
    def measure(cls, directory):
        """The better of writing and overwriting 1 GiB, with a sync after each 16 MiB; and a sync of 4 KiB."""
        with (directory / "probe").open("wb", buffering=0) as file:
            block, passes, syncs = os.urandom(MIB), [], []
            for _ in range(2):
                started = time.monotonic()
                for count in range(1, 1025):
                    file.write(block)
                    if count % 16 == 0:
                        os.fdatasync(file)
                passes.append(time.monotonic() - started)
                file.seek(0)
            for _ in range(1000):
                started = time.monotonic()
                file.write(block[:4096])
                os.fdatasync(file)
                syncs.append(time.monotonic() - started)
        (directory / "probe").unlink()
        return cls(round(median(syncs) * 1e6), round(1024 / min(passes)))
