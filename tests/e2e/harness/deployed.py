"""Routers that run from files which the tests have not written: those of `apus init`, and the examples."""

import json
import os
import subprocess

from ruamel.yaml import YAML

from . import TARGET
from .router import binary
from .waiting import PATIENCE, wait_until

TOP = TARGET.parent
DEPLOY = TOP / "deploy"
# With a claimed host, this keeps clear of a router that the developer runs on every address.
PORT_OFFSET = 20000
yaml = YAML(typ="safe")


def environment(**variables):
    return {name: value for name, value in os.environ.items() if not name.startswith("APUS_")} | variables


def apus(*arguments, status=0, cwd=None, **variables):
    command = [binary(), *map(str, arguments)]
    result = subprocess.run(
        command, cwd=cwd, env=environment(**variables), capture_output=True, encoding="utf-8", timeout=PATIENCE
    )
    assert result.returncode == status, f"apus {arguments}: {result.stderr}"
    return result


class Running:
    """A router of this file. It is not waited for until it is used, so that several start together."""

    def __init__(self, network, file, **login):
        self.process = network.spawn(str(file), [binary(), "run", "--config", file])
        self._login = login

    def logged(self, phrase):
        return self.process.wait_until(lambda: next((line for line in self.process.log if phrase in line), ""), phrase)

    def address(self, section):
        return dict(word.split("=") for word in self.logged(" is ready ").split() if "=" in word).get(section)

    def command(self, *arguments, status=0, **login):
        url = f"{'https' if self._login else 'http'}://{self.address('grpc')}"
        return apus(*arguments, status=status, APUS_URL=url, **self._login | login)

    def show(self, subject):
        return json.loads(self.command("show", subject, "--json").stdout)

    def wait_for_routes(self, count):
        wait_until(lambda: sum(row["reachable"] for row in self.show("routes")) == count, f"{count} routes are up")

    def receive(self, address, **login):
        return self.command("receive", address, "--count", 1, "--idle-timeout", f"{PATIENCE}s", **login).stdout


def login(directory, user):
    """The variables for a user of the network that `apus init` has written there."""
    logins = directory / "logins"
    return {
        "APUS_CA": str(logins / "ca.pem"),
        "APUS_USER": user,
        "APUS_PASSWORD_FILE": str(logins / f"{user}.password"),
    }
