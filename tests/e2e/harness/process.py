"""A child process whose output is collected while it runs."""

import subprocess
import threading

from .waiting import PATIENCE, wait_until

SHOWN_LINES = 60


class Process:
    def __init__(self, label, command):
        self.label = label
        self.output = []
        self.log = []
        pipe = subprocess.PIPE
        self._child = subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=pipe)
        self.pid = self._child.pid
        self._readers = [
            threading.Thread(target=_collect, args=(self._child.stdout, self.output), daemon=True),
            threading.Thread(target=_collect, args=(self._child.stderr, self.log), daemon=True),
        ]
        for reader in self._readers:
            reader.start()

    def wait_until(self, condition, what, patience=PATIENCE):
        """Gives up early if the process ends first."""

        def check():
            ended = not any(reader.is_alive() for reader in self._readers)
            value = condition()
            assert value or not ended, f"{self.label} ended with status {self._child.wait()} before {what}"
            return value

        return wait_until(check, what, patience)

    def tell(self, line):
        self._child.stdin.write(f"{line}\n".encode())
        self._child.stdin.flush()

    def send_signal(self, signal):
        assert self._child.poll() is None, f"{self.label} has ended by itself, with status {self._child.returncode}"
        self._child.send_signal(signal)

    def wait(self):
        """Closes its input, and returns its exit status once all its output is read."""
        self._child.stdin.close()
        status = self._child.wait(PATIENCE)
        for reader in self._readers:
            reader.join()
        return status

    def close(self):
        self._child.kill()
        self.wait()

    def show(self):
        print(f"--- {self.label}, exit status {self._child.returncode}")
        for line in self.output[-3:] + self.log[-SHOWN_LINES:]:
            print(line[:400])


def _collect(stream, lines):
    with stream:
        for line in stream:
            lines.append(line.decode(errors="replace").removesuffix("\n"))
