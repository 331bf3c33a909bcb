"""Write the fixtures of this version, which every later one must open: ``python -m tests.support.released``.

Run it as the last step before a release. It replaces the folder of this version, and touches no other.
"""

import json
import os
import shutil
import sqlite3
import tempfile
import zipfile
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from unittest import mock

import numpy as np
from click.testing import CliRunner

import margrave
from margrave.cli.main import main
from margrave.coordinator.methods import METHODS
from margrave.coordinator.recorded import RecordedRun
from margrave.coordinator.stages import patchwork, rough
from margrave.models.predictors import KINDS, is_pairwise, kind_of
from margrave.storage import model_file
from tests.support.tables import write

RELEASED = Path(__file__).parents[1] / "storage" / "released"

MODELS = {
    "svm": "--method svm --probability",
    "svm-linear": "--method svm --kernel linear",
    "svm-sparse": "--method svm --kernel poly --text lot",
    "cascade": "--method cascade --leaves 2",
    "hsvm-knn": "--method hsvm-knn --leaves 2 --xi 0.6",
    "giesvm": "--method giesvm --bags 3 --noise-margin 0.5",
    "giesvm-published": "--method giesvm --bags 3 --as-published",
    "rbfo-psvm": "--method rbfo-psvm --tune-fits 4 --features-kept 2",
    "deep-forest": "--method deep-forest --trees 4 --forests 2 --max-layers 2 --s-rsee on --scan-pieces 1",
}
"""Between them, and with the patchwork, they have every method and every kind of predictor."""
JOBS = {
    "--method svm --chunks 2 --holdout 0.2": "pass-2/",
    "--method deep-forest --trees 4 --forests 2 --max-layers 2": "layer-1/join",
    "--method giesvm --bags 1 --noise-margin 0.5": None,
    "--method svm --tune --tune-fits 4": None,
}
"""The ledger's finished jobs, which fill every view; and the round before which a twin of each is cancelled."""


def table(count, seed):
    """The columns of three classes in rings."""
    random = np.random.default_rng(seed)
    x = random.normal(size=(count, 3)).round(2)
    ring = np.digitize(np.hypot(x[:, 0], x[:, 1]) + random.normal(0, 0.1, count), [0.9, 1.5])
    columns = {**dict(zip("abc", x.T, strict=True)), "colour": random.choice(["red", "grün"], count)}
    columns |= {"lot": random.integers(60, size=count), "label": np.array(["in", "mid", "out"])[ring]}
    return {name: column.tolist() for name, column in columns.items()}


def answers(model, rows):
    """Everything that the model says of the rows."""
    said = {"predict": model.predict(rows).tolist()}
    if model.gives_probabilities:
        said["predict_proba"] = model.predict_proba(rows).round(6).tolist()
    if is_pairwise(model.predictor):
        said["decision_function"] = model.decision_function(rows).round(6).tolist()
    return said


def train(home, options, *more, status=0):
    arguments = ["train", str(home.parent / "rings.csv"), *options.split(), *map(str, more)]
    result = CliRunner().invoke(main, arguments, env={"MARGRAVE_HOME": str(home)}, catch_exceptions=False)
    assert result.exit_code == status, result.output


def write_models(folder, home):
    for name, options in MODELS.items():
        train(home, options, "-o", folder / f"{name}.safetensors")

    # A job ends with a patchwork only if it is cut at the right moment, so take the one that it holds in reserve.
    made, path = [], folder / "patchwork.safetensors"
    with (
        mock.patch.object(patchwork, "CLASS_ROWS", 4),
        mock.patch.object(rough, "patch", lambda *arguments: made.append(patchwork.patch(*arguments))),
    ):
        train(home, "--time-limit 1h", "-o", path)
    model_file.save(replace(margrave.load(path), predictor=made[0]), path)

    models, rows = {path.name: margrave.load(path) for path in sorted(folder.glob("*.safetensors"))}, table(20, 1)
    assert {kind_of(model.predictor) for model in models.values()} == set(KINDS)
    assert {options.split()[1] for options in MODELS.values()} == set(METHODS)
    expected = {"rows": rows, "models": {name: answers(model, rows) for name, model in models.items()}}
    (folder / "answers.json").write_text(json.dumps(expected) + "\n")


def stopping_before(path):
    """Inside this, Ctrl-C is pressed before the first round that starts with ``path``."""

    def stop_or_map(run, name, *arguments, real=RecordedRun.map, **shared):
        if (run.path + name).startswith(path):
            raise KeyboardInterrupt
        return real(run, name, *arguments, **shared)

    return mock.patch.object(RecordedRun, "map", stop_or_map)


def write_ledger(folder, home):
    for options, stop in JOBS.items():
        train(home, options)
        if stop:
            with stopping_before(stop):
                train(home, options, status=130)
    with closing(sqlite3.connect(home / "ledger.db")) as ledger:
        dump = "\n".join(ledger.iterdump()).replace(str(home.parent), "/data")
    with zipfile.ZipFile(folder / "ledger.zip", "w", zipfile.ZIP_LZMA) as archive:
        archive.writestr("ledger.sql", dump)
        for path in sorted((home / "blobs").rglob("*")):
            if path.is_file():
                archive.writestr(path.relative_to(home).as_posix(), path.read_bytes())


def write_fixtures():
    outside = {name: value for name, value in os.environ.items() if not name.startswith("MARGRAVE_")}
    with (
        tempfile.TemporaryDirectory() as scratch,
        mock.patch.dict(os.environ, outside, clear=True),
        mock.patch("socket.gethostname", return_value="host"),
    ):
        root, columns = Path(scratch).resolve(), table(90, 0)
        write(root / "rings.csv", [columns, *zip(*columns.values(), strict=True)])
        (folder := root / "fixtures").mkdir()
        write_models(folder, root / "models")
        write_ledger(folder, root / "ledger")
        shutil.rmtree(RELEASED / margrave.__version__, ignore_errors=True)
        shutil.copytree(folder, RELEASED / margrave.__version__)


if __name__ == "__main__":
    write_fixtures()
