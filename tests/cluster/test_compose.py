"""compose.yaml as Docker Compose reads it. No container runs: its commands and settings run as processes."""

import json
import os
import re
import signal
import subprocess
import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path

import pytest

from tests.support.cluster import ROOT
from tests.support.network import Network, with_mount
from tests.support.servers import PASSWORD, Postgres, Process, find, wait_until

PASSWORDS = {f"{name}_PASSWORD": PASSWORD for name in ("POSTGRES", "REDIS", "STORAGE")}
DOCKERFILE = (ROOT / "Dockerfile").read_text()


@pytest.fixture
def configure(needed):
    with needed():
        program = find("docker-compose", "micromamba install -c conda-forge docker-compose")
    command = [program, "--env-file", os.devnull, "--profile", "client", "config", "--format", "json"]
    return lambda values: subprocess.run(command, cwd=ROOT, env=values, capture_output=True, text=True)


@pytest.fixture
def services(configure):
    result = configure(PASSWORDS)
    assert result.returncode == 0, result.stderr
    return json.loads(result.stdout)["services"]


@pytest.mark.parametrize("name", PASSWORDS)
def test_no_password_is_built_in(configure, name):
    result = configure(PASSWORDS | {name: ""})
    assert result.returncode != 0
    assert name in result.stderr


def test_the_defaults_are_safe(services):
    del services["client"]
    images = [service["image"] for service in services.values() if "build" not in service]
    assert all(re.search(r":\d+\.\d+", image) for image in [*images, *re.findall("^FROM (.*)", DOCKERFILE, re.M)])
    assert all(service["restart"] and service["healthcheck"]["test"] for service in services.values())
    assert {port["host_ip"] for service in services.values() for port in service.get("ports", [])} == {"127.0.0.1"}
    assert not {"ports", "container_name"} & services["worker"].keys(), "either would stop --scale"
    assert re.findall("^USER (.*)", DOCKERFILE, re.M) == ["margrave"]


def test_its_commands_make_a_cluster(root, needed, services, reference, tmp_path):
    (tmp_path / "hosts").write_text(f"127.0.0.1 localhost {' '.join(services)}\n")
    with ExitStack() as stack:
        with needed():
            host = stack.enter_context(Network()).add_host()
            for program in "wget", "redis-server":
                find(program, f"apt-get install {program}")
            entrypoints = {"postgres": [], "redis": [], "storage": [find("weed", "micromamba install seaweedfs")]}
            postgres = stack.enter_context(Postgres())
        # The image's entrypoint creates the user and the database that the environment names.
        wanted = services["postgres"]["environment"]
        assert postgres.url().startswith(f"postgresql://{wanted['POSTGRES_USER']}:{wanted['POSTGRES_PASSWORD']}@")
        postgres.new_database(wanted["POSTGRES_DB"])
        postgres.stop()
        entrypoints["postgres"] = [*postgres.user, "env", f"PGDATA={postgres.folder}/data"]
        folders = [Path(sys.executable).parent, Path(Postgres.program("postgres")).parent, os.environ["PATH"]]
        margrave = json.loads(re.findall("^ENTRYPOINT (.*)", DOCKERFILE, re.M)[0])

        processes = []

        def start(name, *command):
            environment = {"PATH": os.pathsep.join(map(str, folders)), **services[name]["environment"]}
            inside = [*host.inside, *with_mount("--bind", tmp_path / "hosts", "/etc/hosts")]
            folder = Path(tempfile.mkdtemp(dir=postgres.folder))
            folder.chmod(0o755)
            process = Process([*inside, *command], folder / "log", env=environment, cwd=folder)
            stack.callback(process.kill, signal.SIGQUIT if name == "postgres" else signal.SIGKILL)
            processes.append(process)
            return process

        def up(*names):
            started = {
                name: start(name, *entrypoints.get(name, margrave), *services[name]["command"]) for name in names
            }
            for name, process in started.items():
                check = services[name]["healthcheck"]["test"][1:]
                wait_until(lambda: start(name, *check).wait() == 0, lambda: f"{name}:\n{process.text}")  # noqa: B023

        up(*services["worker"]["depends_on"])
        assert start("worker", *services["worker"]["healthcheck"]["test"][1:]).wait() == 1
        up("coordinator", "worker", "worker")
        for arguments in ["submit", *reference.arguments, "-o", tmp_path / "model"], ["doctor"]:
            client = start("client", *margrave, *arguments)
            assert client.wait() == 0, client.text
        wait_until((tmp_path / "model").exists, "the model")
        assert reference.matches(tmp_path / "model")
        running = [process.child.pid for process in processes if process.child.poll() is None]
        shown = [Path(f"/proc/{pid}/cmdline").read_text() for pid in running] + [process.text for process in processes]
        assert not [text for text in shown if PASSWORD in text]
