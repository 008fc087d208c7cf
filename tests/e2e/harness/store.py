"""The commands and the files of a data directory that no router is using."""

import json
import subprocess
from hashlib import sha256

from .router import binary
from .waiting import PATIENCE


def store(*arguments, status=0):
    command = [binary(), "store", *map(str, arguments)]
    result = subprocess.run(command, capture_output=True, encoding="utf-8", timeout=PATIENCE)
    assert result.returncode == status, f"apus store {arguments}: {result.stdout}{result.stderr}"
    return result


def contents(data_dir):
    return json.loads(store("inspect", data_dir, "--json").stdout)


def digests(directory):
    return {path: sha256(path.read_bytes()).hexdigest() for path in directory.rglob("*") if path.is_file()}


def overwrite(data_dir, text, replacement, places=-1):
    """Damages the places that hold `text` in each file, and returns the names of the files."""
    hit = [path for path in sorted(data_dir.glob("journal/*.log")) if text in path.read_bytes()]
    assert hit, f"{text} is not in the journal"
    for path in hit:
        path.write_bytes(path.read_bytes().replace(text, replacement.ljust(len(text), b"?"), places))
    return [path.name for path in hit]
