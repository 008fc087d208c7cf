"""`make dist`, with the debug binary. `make test-install` does the same with the trained one."""

import os
import signal
import subprocess
import zipfile

import pytest

from harness.deployed import TOP, environment
from harness.router import binary
from harness.waiting import PATIENCE, wait_until


def run(*command, **options):
    result = subprocess.run(command, capture_output=True, encoding="utf-8", timeout=4 * PATIENCE, **options)
    assert result.returncode == 0, result.stderr
    return result.stdout


@pytest.fixture(scope="module")
def dist(tmp_path_factory):
    directory = tmp_path_factory.mktemp("dist")
    run("make", "dist", f"APUS={binary()}", "GZIP_LEVEL=1", f"DIST={directory}", cwd=TOP)
    return directory


@pytest.fixture(scope="module", params=["deb", "tarball"])
def prefix(request, dist, tmp_path_factory):
    root = tmp_path_factory.mktemp(request.param)
    if request.param == "deb":
        run("dpkg-deb", "--extract", *dist.glob("*.deb"), root)
        return root / "usr"
    run("tar", "--extract", "--strip-components=1", "--file", *dist.glob("*.tar.gz"), "--directory", root)
    return root


def test_the_training_runs_to_its_end_and_leaves_nothing_behind(tmp_path):
    said = run(TOP / "deploy/package/train", binary(), "5000", cwd=tmp_path, env=environment(TMPDIR=str(tmp_path)))
    assert said.splitlines()[-1] == "Training: TLS and logins"
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("ending", [signal.SIGHUP, signal.SIGTERM])
def test_an_interrupted_training_stops_its_routers_and_removes_their_data(tmp_path, ending):
    # Under nohup it would inherit an ignored SIGHUP, which a shell cannot trap.
    command = ["env", "--default-signal", TOP / "deploy/package/train", binary(), "5000000"]
    with subprocess.Popen(command, env=environment(TMPDIR=str(tmp_path)), process_group=0) as training:
        try:
            wait_until(lambda: any(int(log.stem) > 1 for log in tmp_path.glob("*/hq/journal/*.log")), "it sends")
            os.killpg(training.pid, ending)
            assert training.wait(PATIENCE) != 0
        finally:
            if training.poll() is None:
                os.killpg(training.pid, signal.SIGKILL)
    assert not list(tmp_path.iterdir())
    with pytest.raises(ProcessLookupError):
        os.killpg(training.pid, 0)


def test_it_runs_the_demo(prefix, tmp_path):
    story = run(prefix / "bin/apus", "demo", cwd=tmp_path, env=environment(APUS_LOG_FORMAT="json"))
    assert "10000 arrived: 0 lost, 0 duplicated, 0 out of order" in story


def test_the_router_finds_its_connector(prefix, network, tmp_path, monkeypatch):
    java, told = tmp_path / "java", tmp_path / "arguments"
    java.write_text(f"#!/bin/sh\nprintf '%s\\n' \"$@\" >'{told}.new' && mv '{told}.new' '{told}'\n")
    java.chmod(0o755)
    names = {"connection-factory-name": "factory", "destination-name": "orders", "jms-mode": "ptp"}
    monkeypatch.setenv("APUS_TEST_BINARY", str(prefix / "bin/apus"))
    network.router("hq", bridges={"foreign": {"legacy": {"driver": "jms", "java": str(java), **names}}}).start()

    wait_until(told.exists, "the connector is started")
    *_, jar, main = told.read_text().splitlines()
    assert jar.startswith(str(prefix.resolve()))
    assert f"{main.replace('.', '/')}.class" in zipfile.ZipFile(jar).namelist()
    assert "apus/jndi/ApusContextFactory.class" in zipfile.ZipFile(prefix / "share/apus/apus-jndi.jar").namelist()


@pytest.mark.parametrize(("line", "offered"), [("apus ini", "init"), ("apus init --topology r", "ring")])
def test_bash_completes_commands_and_values(prefix, line, offered):
    script = """
        . "$1"; shift; COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1))
        _apus apus "${COMP_WORDS[-1]}" "${COMP_WORDS[-2]}"; echo "${COMPREPLY[@]}"
    """
    completions = prefix / "share/bash-completion/completions/apus"
    assert run("bash", "-c", script, "bash", completions, *line.split()) == f"{offered}\n"
