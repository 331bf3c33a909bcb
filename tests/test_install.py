"""Margrave works away from the checkout. Its dependencies are borrowed from the environment that runs the tests."""

import json
import os
import shutil
import subprocess
import sys
import sysconfig
import venv

import pytest

from tests.support.cluster import ROOT, write_rings


def run(*command, **options):
    result = subprocess.run([*map(str, command)], capture_output=True, text=True, **options)
    assert result.returncode == 0, result.stdout + result.stderr
    return result


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    folder = tmp_path_factory.mktemp("repository")
    shutil.copytree(ROOT / "margrave", folder / "margrave")
    for name in "pyproject.toml", "README.md", ".gitignore":
        shutil.copy(ROOT / name, folder)
    for command in "init -q", "add .", "-c user.name=Test -c user.email=test@example.com commit -qm Test":
        run("git", *command.split(), cwd=folder, env={"PATH": os.environ["PATH"]})
    return folder


@pytest.fixture(scope="module")
def environment(tmp_path_factory):
    """One for both ways, so that the kernels are compiled once."""
    folder = tmp_path_factory.mktemp("environment")
    venv.create(folder, symlinks=True)
    [packages] = folder.glob("lib/*/site-packages")
    (packages / "borrowed.pth").write_text(sysconfig.get_path("purelib"))
    return folder


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_it_trains_and_predicts_once_installed(source, repository, environment, tmp_path):
    python, margrave = environment / "bin/python", environment / "bin/margrave"
    if source == "wheel":
        run(sys.executable, "-m", "build", "--no-isolation", "--outdir", tmp_path, repository)
    package = next(tmp_path.glob("*.whl")) if source == "wheel" else f"git+{repository.as_uri()}"
    run(python, "-m", "pip", "install", "--no-deps", "--no-index", "--no-build-isolation", "--force-reinstall", package)
    here = {"cwd": tmp_path, "env": {**os.environ, "PYTHONPATH": ""}}
    assert run(python, "-c", "import margrave; print(margrave.__file__)", **here).stdout.startswith(str(environment))

    write_rings(tmp_path / "rings.csv", 400)
    status = json.loads(run(margrave, "train", "rings.csv", "--holdout", 0.2, "-o", "model", "--json", **here).stdout)
    assert status["metrics"]["accuracy"] > 0.8
    run(margrave, "predict", "model", "rings.csv", "-o", "out.csv", **here)
    assert len((tmp_path / "out.csv").read_text().splitlines()) == 401
