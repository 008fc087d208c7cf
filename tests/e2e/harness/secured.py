"""Talks to a router that has users or TLS."""

import base64
import json
import os
import signal
import ssl
import subprocess
import urllib.error
import urllib.request

from .router import binary
from .waiting import PATIENCE

MANAGEMENT_PORT = 21161
PASSWORD = "c0rrect horse"


def apus(router, *arguments, user=None, password=PASSWORD, tls=None):
    """Runs a command. `tls` holds the files `ca`, and perhaps `cert` and `key`."""
    host, port = router.address("grpc")
    settings = {"url": f"{'https' if tls else 'http'}://{host}:{port}", "user": user, "password": password}
    settings |= {key: file for key, file in (tls or {}).items() if key != "crl"}
    variables = {f"APUS_{key.upper()}": str(value) for key, value in settings.items() if value}
    return subprocess.run(
        [binary(), *map(str, arguments)],
        env=os.environ | variables,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        encoding="utf-8",
        timeout=PATIENCE,
    )


def output(router, *arguments, **login):
    result = apus(router, *arguments, **login)
    assert result.returncode == 0, result.stderr
    return result.stdout


def show(router, subject, **login):
    return json.loads(output(router, "show", subject, "--json", **login))


def queues(router, *options, **login):
    """The depths of its queues, but for the temporary ones."""
    shown = json.loads(output(router, "show", "queues", "--json", *options, **login))
    return {queue["name"]: queue["messages"] for queue in shown if "$" not in queue["name"]}


def basic(user, password=PASSWORD):
    return "Basic " + base64.b64encode(f"{user}:{password}".encode()).decode()


def open_management(router, **keys):
    router.config["management"] = {"listen": f"{router.host}:{MANAGEMENT_PORT}", **keys}
    return router


def fetch(router, path, user=None, ca=None):
    """The status and the text of a page of the management port."""
    url = f"{'https' if ca else 'http'}://{router.host}:{MANAGEMENT_PORT}{path}"
    request = urllib.request.Request(url, headers={"Authorization": basic(user)} if user else {})
    https = urllib.request.HTTPSHandler(context=ssl.create_default_context(cafile=ca))
    try:
        response = urllib.request.build_opener(urllib.request.ProxyHandler({}), https).open(request, timeout=PATIENCE)
    except urllib.error.HTTPError as error:
        response = error
    with response:
        return response.status, response.read().decode()


def reload(router):
    def reloads():
        return sum("reloaded the configuration" in line for line in router.process.log)

    before = reloads()
    (router.data_dir.parent / "apus.yaml").write_text(json.dumps(router.config))
    router.process.send_signal(signal.SIGHUP)
    router.process.wait_until(lambda: reloads() > before, "it has reloaded")


def logged(router, words):
    router.process.wait_until(lambda: any(words in line for line in router.process.log), f"it logs {words!r}")
