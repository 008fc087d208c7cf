import argparse
import json
import resource
import tempfile
from pathlib import Path

from harness import TARGET

from . import growth, races, report
from .measuring import Disk

PARTS = {part.__name__: part for part in [*races.PARTS, *growth.PARTS]}

parser = argparse.ArgumentParser(prog="python -m bench")
parser.add_argument("parts", nargs="*", help=f"some of {', '.join(PARTS)}; the others keep their last results")
parser.add_argument("--seconds", type=int, default=2, help="of each run")
parser.add_argument("--rounds", type=int, default=7, help="how many turns each gets")
parser.add_argument("--without-peers", action="store_true", help="for tuning; prints, and writes nothing")
options = parser.parse_args()
# For warming up, and for what has no peer to take turns with.
options.long_seconds = 2 * options.seconds
if unknown := set(options.parts) - set(PARTS):
    parser.error(f"there is no part {', '.join(unknown)}")

_, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
output = TARGET / "bench"
output.mkdir(exist_ok=True)
saved = output / "results.json"
results = json.loads(saved.read_text()) if options.parts and saved.exists() else {}

# Not in /tmp, which may be held in memory, where a sync costs nothing.
with tempfile.TemporaryDirectory(dir=output) as directory:
    options.directory = Path(directory)
    options.disk = Disk.measure(options.directory)
    results["disk"] = vars(options.disk)
    for name in options.parts or PARTS:
        for key, result in PARTS[name](options):
            print(key, json.dumps(result), flush=True)
            results[key] = result
        if not options.without_peers:
            saved.write_text(json.dumps(results, indent=1))

if not options.without_peers:
    (output / "table.md").write_text(report.tables(results))
    report.plot(results, output / "performance.png")
    print(f"\n{(output / 'table.md').read_text()}\nThis and a plot are in {output}")
