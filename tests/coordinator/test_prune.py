import json
import os

import numpy as np
import pytest
import sqlalchemy as sa

from margrave.coordinator import prune
from margrave.storage import queries


@pytest.fixture
def jobs(site, cli, monkeypatch):
    """A job in each of three states, each with a dataset of its own."""
    monkeypatch.setattr(prune, "GRACE_SECONDS", 0.0)
    ids = {
        state: json.loads(cli(command, "example:iris", "--seed", seed, "--json").stdout)["job"]
        for seed, (state, command) in enumerate({"done": "train", "cancelled": "submit", "queued": "submit"}.items())
    }
    cli("cancel", ids["cancelled"])
    return ids


def removed(cli, *options):
    result = cli("prune", "--json", *options)
    assert result.exit_code == 0, result.stderr
    return [(row["kind"], row["name"]) if row["kind"] == "job" else row["kind"] for row in json.loads(result.stdout)]


def test_what_is_needed_stays(site, cli, jobs, tmp_path):
    assert removed(cli) == []
    everything = site.blobs.list_below("datasets")
    expected = [("job", jobs["cancelled"]), "dataset", "dataset"]
    assert removed(cli, "--older-than", 0, "--dry-run") == expected
    assert (site.blobs.list_below("datasets"), len(queries.list_jobs(site.database))) == (everything, 3)
    assert removed(cli, "--older-than", 0) == expected
    assert len({key.split("/")[1] for key, _, _ in site.blobs.list_below("datasets")}) == 1
    assert cli("export", jobs["done"], "-o", tmp_path / "model").exit_code == 0
    assert cli("resume", jobs["queued"]).exit_code == 0
    assert cli("train", "example:iris").exit_code == 0, "a pruned dataset is read again"


def test_models_go_only_when_asked(site, cli, jobs):
    assert cli("prune", jobs["done"], jobs["queued"]).exit_code == 2
    assert ("job", jobs["done"]) in removed(cli, "--older-than", "0s", "--models", "--dry-run")
    assert removed(cli, jobs["done"]) == [("job", jobs["done"])]
    assert site.blobs.list_below("models") == []
    for table in "rounds", "tasks", "packs":
        assert not site.database.rows(sa.text(f"SELECT 1 FROM {table}"))


def test_only_old_leftovers_of_ours_go(site, cli, home):
    keys = {"datasets/0123456789abcdef/old": 0, "datasets/fedcba9876543210/new": None, "models/embedding/old": 0}
    for key, moment in keys.items():
        site.blobs.write(key, {"part": {"x": np.ones(1)}})
        os.utime(home / "blobs" / key, moment if moment is None else (moment, moment))
    assert removed(cli, "--older-than", 0) == ["leftover"]
    assert [(home / "blobs" / key).exists() for key in keys] == [False, True, True]


def test_another_ledgers_blobs_are_no_leftovers(site, cli, jobs, monkeypatch, tmp_path):
    everything = [site.blobs.list_below(top) for top in ("datasets", "models")]
    monkeypatch.setenv("MARGRAVE_DATABASE_URL", f"sqlite:///{tmp_path}/other.db")
    assert "another ledger" in cli("prune").stderr
    assert [site.blobs.list_below(top) for top in ("datasets", "models")] == everything
    site.blobs.delete_below("ledgers")
    assert removed(cli) == ["leftover"] * 4
