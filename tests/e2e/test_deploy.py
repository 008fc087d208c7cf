"""The files under deploy/, against real routers. `make check-deploy` gives each to its own tool."""

import re
import shlex
import shutil
import subprocess
from pathlib import Path

import pytest

from harness.deployed import DEPLOY, PORT_OFFSET, Running, apus, login, yaml
from harness.router import binary


@pytest.mark.parametrize("example", sorted(path.name for path in (DEPLOY / "examples").iterdir()))
def test_each_router_of_an_example_reaches_all_others(network, tmp_path, example):
    directory = shutil.copytree(
        DEPLOY / "examples" / example, tmp_path / example, ignore=shutil.ignore_patterns("data")
    )
    host, routers = network._claim_host(), {}
    for file in sorted(directory.glob("*.yaml")):
        file.write_text(
            re.sub(r"127\.0\.0\.1:(\d+)", lambda it: f"{host}:{int(it[1]) + PORT_OFFSET}", file.read_text())
        )
        routers[file.stem] = Running(network, file)
    for router in routers.values():
        router.wait_for_routes(len(routers) - 1)

    first, *_, last = routers
    routers[last].command("send", f"orders@{first}", "tea")
    assert routers[first].receive("orders") == "tea\n"


def follow_instructions(file, directory):
    """Runs the `apus init` that the file's comment gives."""
    [command] = re.findall(r"^#\s+apus (init .*)", file.read_text(), re.MULTILINE)
    apus(*command.split(), cwd=directory)


def checked(folder):
    return yaml.load(apus("check", "--print", "--config", folder / "apus.yaml").stdout)


def open_ports(settings):
    listeners = {name: settings[name].get("listen") or "" for name in ["amqp", "grpc", "routing", "management"]}
    return {name: int(listen.split(":")[1]) for name, listen in listeners.items() if listen.startswith("0.0.0.0:")}


def test_the_compose_file_fits_its_configurations(tmp_path):
    file = DEPLOY / "docker/compose.yaml"
    follow_instructions(file, tmp_path)
    services = yaml.load(file.read_text())["services"]
    for name, service in services.items():
        [(folder, mount)] = (volume.split(":") for volume in service["volumes"])
        settings = checked(tmp_path / folder)
        ports = open_ports(settings)
        assert settings["router"] == name
        assert f'CMD ["run", "--config", "{mount}/apus.yaml"]' in (DEPLOY / "docker/Dockerfile").read_text()
        assert f":{ports['management']}/" in service["healthcheck"]["test"][-1]
        assert {int(port.split(":")[-1]) for port in service.get("ports", [])} <= set(ports.values())
        dialled = [connector["url"] for connector in settings["routing"]["connectors"].values()]
        assert dialled == ([] if name == "hq" else ["https://hq:4100"])


def test_the_stateful_set_fits_its_configuration(tmp_path):
    file = DEPLOY / "kubernetes/apus.yaml"
    follow_instructions(file, tmp_path)
    settings = checked(tmp_path / re.search(r"--from-file (\S+)", file.read_text())[1])
    service, stateful_set = yaml.load_all(file.read_text())
    [container] = stateful_set["spec"]["template"]["spec"]["containers"]
    mounts = {mount["name"]: mount["mountPath"] for mount in container["volumeMounts"]}

    assert container["args"][-1] == f"{mounts['configuration']}/apus.yaml"
    assert Path(settings["data-dir"]).is_relative_to(mounts["data"])
    assert {port["name"]: port["containerPort"] for port in container["ports"]} == open_ports(settings)
    assert {port["targetPort"]: port["port"] for port in service["spec"]["ports"]} == open_ports(settings)


def test_the_unit_reloads_a_good_file_and_fails_for_a_bad_one(network, tmp_path):
    apus("init", f"hq={network._claim_host()}", "--dir", tmp_path, "--port-offset", PORT_OFFSET)
    unit = (DEPLOY / "systemd/apus@.service").read_text().replace("/etc/apus/%i", str(tmp_path / "hq"))
    file = Path(re.search(r"^ExecStart=apus run --config (\S+)$", unit, re.MULTILINE)[1])
    hq = Running(network, file, **login(tmp_path, "admin"))
    hq.logged("is ready")
    steps = " && ".join(re.findall(r"^ExecReload=(.*)", unit, re.MULTILINE))

    def reload(old, new):
        file.write_text(file.read_text().replace(old, new))
        script = f'apus() {{ {shlex.quote(str(binary()))} "$@"; }}; MAINPID={hq.process.pid}; {steps}'
        return subprocess.run(["sh", "-c", script], capture_output=True).returncode

    assert reload("# orders:", "orders:") == 0
    hq.logged("reloaded")
    assert "orders" in [queue["name"] for queue in hq.show("queues")]
    assert reload("max-messages", "max-mesages") == 1
