"""A missing or damaged blob fails the job. `resume` makes it again, or says why it cannot."""

import json
import shutil

import pytest
import sqlalchemy as sa

from margrave.algorithms.threads import Stopped
from margrave.coordinator.recorded import RecordedRun
from tests.support.cluster import write_rings

pytestmark = pytest.mark.parametrize("database_url", ["sqlite"], indirect=True)


@pytest.fixture
def stopped(site, cli, tmp_path, monkeypatch):
    """A job that was cancelled just before its last round. The file ``expected`` is the model that it should give."""
    arguments = (write_rings(tmp_path / "rings.csv", 600), "--chunks", 2, "--json")
    assert cli("train", *arguments, "-o", tmp_path / "expected").exit_code == 0
    plain = RecordedRun.map

    def until_the_last(run, name, *values, **shared):
        if name == "model":
            site.ledger.jobs.cancel(run.job.id)
            raise Stopped
        return plain(run, name, *values, **shared)

    with monkeypatch.context() as patch:
        patch.setattr(RecordedRun, "map", until_the_last)
        return json.loads(cli("train", *arguments).stdout)["job"]


@pytest.fixture
def resume(cli, stopped, tmp_path):
    def resume(status, words, *options):
        result = cli("resume", stopped, "-o", tmp_path / "model", *options)
        assert (result.exit_code, words in result.stderr) == (status, True), result.stderr
        assert status or (tmp_path / "model").read_bytes() == (tmp_path / "expected").read_bytes()

    return resume


def first_task(site, job_id):
    return site.database.first(sa.text("SELECT min(id) FROM tasks WHERE job_id = :job"), job=job_id)


def test_a_lost_result_is_computed_again(resume, home):
    shutil.rmtree(home / "blobs" / "jobs")
    resume(1, "makes the blob again")
    resume(0, "Starting again")


@pytest.mark.parametrize("name", ["train-0", "encoding"])
def test_a_damaged_dataset_is_read_again_and_the_rounds_are_kept(resume, home, site, stopped, name):
    before = first_task(site, stopped)
    [blob] = (home / "blobs" / "datasets").glob(f"*/{name}")
    blob.write_bytes(blob.read_bytes()[:-1])
    resume(1, "is damaged")
    resume(0, "Reading the files again")
    assert first_task(site, stopped) == before


def test_a_lost_dataset_is_not_replaced_by_other_rows(resume, home, tmp_path):
    shutil.rmtree(home / "blobs" / "datasets")
    resume(1, "is missing")
    write_rings(tmp_path / "rings.csv", 600, seed=1)
    resume(1, "its files have changed; restore datasets/")
    (tmp_path / "rings.csv").unlink()
    resume(1, "resume where its files are")


def test_the_wrong_storage_costs_no_rounds(resume, site, stopped, monkeypatch, tmp_path):
    before = first_task(site, stopped)
    with monkeypatch.context() as patch:
        patch.setenv("MARGRAVE_STORAGE_URL", str(tmp_path / "elsewhere"))
        resume(1, "is missing")
        resume(1, "Check MARGRAVE_STORAGE_URL")
    resume(0, "Wrote")
    assert first_task(site, stopped) == before


def test_a_restart_needs_only_the_files(resume, home):
    shutil.rmtree(home / "blobs")
    resume(0, "Reading the files again", "--restart")
