"""Makes the machine under a router misbehave, by way of the library in machine.c."""

import struct
import subprocess
import urllib.error
import urllib.request
from pathlib import Path

from .waiting import PATIENCE

SWITCHES = ["disk_bytes", "disk_error", "sync_error", "clock_seconds", "sync_delay_us"]
MANAGEMENT_PORT = 21161


class Machine:
    """Takes effect from the router's next start."""

    def __init__(self, router):
        directory = router.data_dir.parent
        library, self._switches = directory / "machine.so", directory / "switches"
        source = Path(__file__).with_suffix(".c")
        subprocess.run(["cc", "-shared", "-fPIC", "-o", library, source, "-ldl"], check=True)
        self._switches.write_bytes(bytes(8 * len(SWITCHES)))
        self.environment = {"LD_PRELOAD": library, "APUS_TEST_SWITCHES": self._switches}
        router.environment |= self.environment

    def set(self, **switches):
        with self._switches.open("r+b", buffering=0) as file:
            for name, value in switches.items():
                file.seek(8 * SWITCHES.index(name))
                file.write(struct.pack("q", value))


def with_health(router):
    router.config["management"] = {"listen": f"{router.host}:{MANAGEMENT_PORT}"}
    return router


def health(router):
    """The status and the text of /healthz."""
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    try:
        response = opener.open(f"http://{router.config['management']['listen']}/healthz", timeout=PATIENCE)
    except urllib.error.HTTPError as error:
        response = error
    with response:
        return response.status, response.read().decode()
