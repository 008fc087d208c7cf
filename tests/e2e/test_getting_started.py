"""Types the `console` blocks of docs/getting-started.md into one shell, and compares what they print."""

import contextlib
import os
import re
import signal
import subprocess
from pathlib import Path

from harness.deployed import PORT_OFFSET, TOP, environment
from harness.router import binary
from harness.waiting import wait_until

# A reader takes a moment between two commands. The test repeats those that only look instead.
ONLY_LOOKS = ("apus show", "apus why", "apus ping", "curl")


def steps(page):
    for block in re.findall(r"^```console\n(.*?)^```", page, re.MULTILINE | re.DOTALL):
        for step in re.split(r"^\$ ", block, flags=re.MULTILINE)[1:]:
            command, *printed = step.splitlines()
            yield command, printed


def pattern(lines):
    """`…` stands for anything, and a number with a unit for any other. The width of columns does not count."""
    text = re.escape(" ".join(" ".join(lines).split()))
    text = re.sub(r"\b\d+(\\\.\d+)?(\\ )?(µs|ms|s)\b", r"\\d.*?s", text)
    return re.sub(r"(\\ )?…(\\ )?", ".*", text)


class Shell:
    def __init__(self, directory):
        self._printed = directory / "printed"
        variables = environment(PATH=f"{Path(binary()).parent}{os.pathsep}{os.environ['PATH']}", no_proxy="*")
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "encoding": "utf-8"}
        self._bash = subprocess.Popen(["bash"], cwd=directory, env=variables, start_new_session=True, **pipes)

    def run(self, command):
        """Its status, and its words."""
        print(f"{{ {command}\n}} </dev/null >printed 2>&1; echo $?", file=self._bash.stdin, flush=True)
        return int(self._bash.stdout.readline()), " ".join(self._printed.read_text().split())

    def close(self):
        os.killpg(self._bash.pid, signal.SIGKILL)
        self._bash.communicate()


def test_the_commands_print_what_the_page_says(network, tmp_path):
    page = (TOP / "docs/getting-started.md").read_text().replace("localhost", network._claim_host())
    page = re.sub(
        r"\b(4001|4011|4021|4100|5671|5681|5691|8161|8171|8181)\b", lambda it: str(int(it[0]) + PORT_OFFSET), page
    )
    page = re.sub(r"^\$ apus init (?!--add)", rf"\g<0>--port-offset {PORT_OFFSET} ", page, flags=re.MULTILINE)
    shell = network.enter_context(contextlib.closing(Shell(tmp_path)))

    typed = list(steps(page))
    assert len(typed) == page.count("\n$ ") > 0
    for command, printed in typed:

        def matches(command=command, printed=printed):
            status, words = shell.run(command)
            print(f"$ {command}\n{words}")
            return status == 0 and re.fullmatch(pattern(printed), words)

        assert wait_until(matches, command) if command.startswith(ONLY_LOOKS) else matches(), printed
