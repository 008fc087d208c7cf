import argparse
import random
import tempfile
from pathlib import Path

from harness import TARGET
from harness.network import Network

from .levels import SHORTEST_SECONDS, assert_level
from .run import Soak

parser = argparse.ArgumentParser(prog="python -m soak")
parser.add_argument("--minutes", type=float, default=20)
parser.add_argument("--seed", type=int, default=random.randrange(10**6), help="chooses the faults")
options = parser.parse_args()
print(f"soaking for {options.minutes:g} minutes with --seed {options.seed}", flush=True)

# Not in /tmp, which may be held in memory.
with tempfile.TemporaryDirectory(prefix="soak-", dir=TARGET) as directory, Network(Path(directory)) as network:
    soak = Soak(network, options.seed)
    try:
        soak.run(options.minutes * 60)
    finally:
        soak.gauges.save(TARGET / "soak.csv")
    report = [soak.faults.summary(), soak.books.balance()]
    if options.minutes * 60 >= SHORTEST_SECONDS:
        report += [assert_level(*series) for series in soak.gauges.series()]
    else:
        report.append(f"levels are not judged in less than {SHORTEST_SECONDS // 60} minutes")
print("--- the soak has passed", *report, sep="\n")
