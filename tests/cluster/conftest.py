import json
import os
import subprocess
from dataclasses import dataclass
from pathlib import Path

import pytest

from tests.support.cluster import Cluster, write_rings
from tests.support.servers import Missing, find


@dataclass(frozen=True)
class Reference:
    """A job of the real solver, and what it gives when nothing goes wrong."""

    arguments: tuple
    model: bytes
    paths: list
    middle: str
    """A round with several tasks, which has finished rounds before it."""

    def matches(self, path):
        return Path(path).read_bytes() == self.model


@pytest.fixture(scope="session")
def reference(tmp_path_factory, cli):
    folder = tmp_path_factory.mktemp("reference")
    arguments = (write_rings(folder / "rings.csv"), "-C", 10, "--chunks", 4, "--holdout", 0.1, "--json")
    result = cli("train", *arguments, "-o", folder / "model")
    assert result.exit_code == 0, result.stderr
    rounds = json.loads(cli("rounds", json.loads(result.stdout)["job"], "--json").stdout)
    wide = [row["path"] for row in rounds[1:] if row["tasks"] > 1]
    return Reference(arguments, (folder / "model").read_bytes(), [row["path"] for row in rounds], wide[len(wide) // 2])


@pytest.fixture
def alone(tmp_path):
    """Processes without a broker."""
    with Cluster(tmp_path, MARGRAVE_LEASE_SECONDS="2") as cluster:
        yield cluster


@pytest.fixture
def cluster(alone, redis, monkeypatch):
    monkeypatch.setenv("MARGRAVE_BROKER_URL", redis.url)
    return alone


@pytest.fixture
def root(needed):
    with needed():
        probe = [find("unshare", "apt-get install util-linux"), "--mount", "--net", "true"]
        if os.geteuid() != 0 or subprocess.run(probe, capture_output=True).returncode:
            raise Missing("namespaces and mounts need root, with the capability SYS_ADMIN")
