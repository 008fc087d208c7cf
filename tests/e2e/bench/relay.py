"""The bare relay of relay.c, which shows what the machine allows."""

import json
import subprocess
from pathlib import Path


class Relay:
    name = "Bare relay"

    def __init__(self, directory):
        self._program = directory / "relay"
        compiler = ["cc", "-O2", "-Wall", "-Wextra", "-pthread"]
        subprocess.run([*compiler, "-o", self._program, Path(__file__).with_suffix(".c")], check=True)

    def timed(self, size=1024, window=1000, producers=1, rate=0, nodes=1, environment=None):
        files = [self._program.with_suffix(f".{node}") for node in range(nodes)]

        def run(seconds):
            arguments = [self._program, size, window, producers, seconds, rate, *files]
            return json.loads(subprocess.check_output(list(map(str, arguments)), env=environment))

        return run
