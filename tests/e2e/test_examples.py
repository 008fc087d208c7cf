"""The examples that docs/clients.md points to. Each sends an order, and prints it when it has received it."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from harness import TARGET, built
from harness.java import JVM_OPTIONS
from harness.native import target
from harness.router import binary
from harness.waiting import PATIENCE

EXAMPLES = TARGET.parent / "docs/examples"


def java(router, directory):
    (directory / "jndi.properties").write_text(
        f"java.naming.factory.initial=apus.jndi.ApusContextFactory\njava.naming.provider.url={router.amqp_url}\n"
    )
    jars = [built("java/provider/apus-jndi.jar"), built("java/jakarta/lib") / "*"]
    return [
        "java",
        *JVM_OPTIONS,
        "-cp",
        os.pathsep.join(map(str, [directory, built("java/examples"), *jars])),
        "Orders",
    ]


COMMANDS = {
    "java": java,
    "proton": lambda router, _: [sys.executable, EXAMPLES / "orders_proton.py", router.amqp_url],
    "grpcio": lambda router, _: [sys.executable, EXAMPLES / "orders_grpc.py", target(router)],
    "rust": lambda router, _: [built("debug/examples/orders"), f"http://{target(router)}"],
    "shell": lambda *_: [EXAMPLES / "orders.sh"],
}


@pytest.mark.parametrize("language", COMMANDS)
def test_the_example_sends_an_order_and_receives_it(hq, tmp_path, language):
    hq.send("orders", ["not selected"])
    environment = os.environ | {
        "APUS_URL": f"http://{target(hq)}",
        "PATH": f"{Path(binary()).parent}{os.pathsep}{os.environ['PATH']}",
        "PYTHONPATH": str(built("python")),
    }

    command = COMMANDS[language](hq, tmp_path)
    result = subprocess.run(command, env=environment, capture_output=True, encoding="utf-8", timeout=PATIENCE)

    assert (result.returncode, result.stdout) == (0, "green tea\n"), result.stderr
    hq.wait_for_depth("orders", 1)
