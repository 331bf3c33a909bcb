"""What cannot be ridden out fails the job and names the cause. Once that is mended, `resume` finishes."""

import json
import signal
import subprocess
from contextlib import suppress

import pytest
import sqlalchemy as sa

from margrave.algorithms.threads import Stopped
from margrave.coordinator.recorded import RecordedRun
from margrave.storage import queries
from margrave.storage.ledger.tasks import MOST_LOSSES

on_sqlite = pytest.mark.parametrize("database_url", ["sqlite"], indirect=True)


@pytest.fixture
def resumes(cli, site, reference, tmp_path):
    def resumes():
        [job] = queries.list_jobs(site.database)
        result = cli("resume", job["job"], "-o", tmp_path / "resumed")
        assert result.exit_code == 0, result.stderr
        return reference.matches(tmp_path / "resumed")

    return resumes


def failure(process):
    assert process.wait() == 1, process.text
    status = json.loads(process.output.read_text())
    assert status["state"] == "failed"
    assert status["error"] in process.text
    assert "Traceback" not in process.text
    return status["error"]


@on_sqlite
def test_a_task_that_always_kills_its_worker(cluster, reference, resumes):
    cluster.environment["MARGRAVE_LEASE_SECONDS"] = "1"
    cluster.set_traps({reference.middle: "kill"})
    cluster.workers(MOST_LOSSES + 1)
    error = failure(cluster.start("train", *reference.arguments))
    assert f"task 0 of {reference.middle}" in error
    assert f"{MOST_LOSSES} workers were lost" in error
    cluster.set_traps({})
    assert resumes()


@on_sqlite
def test_a_job_that_always_kills_its_holder(site, reference, cli, resumes):
    job_id = json.loads(cli("submit", *reference.arguments).stdout)["job"]
    for number in range(MOST_LOSSES):
        assert site.ledger.jobs.take(job_id, f"dead-{number}", -1, "threads")
    result = cli("resume", job_id)
    assert (result.exit_code, "died while holding the job" in result.stderr) == (1, True)
    assert resumes()


@pytest.fixture
def small_disk(root, home):
    folder = home / "blobs"
    folder.mkdir()
    subprocess.run(["mount", "-t", "tmpfs", "-o", "size=32m", "tmpfs", folder], check=True)
    yield folder
    subprocess.run(["umount", "--lazy", folder], check=True)


@on_sqlite
def test_a_full_disk(small_disk, cluster, reference, resumes):
    cluster.set_traps({reference.paths[0]: "hold"})
    cluster.start("worker", "--threads", 1)
    train = cluster.start("train", *reference.arguments)
    cluster.caught(reference.paths[0])
    with pytest.raises(OSError, match="No space"):
        (small_disk / "ballast").write_bytes(bytes(33 * 2**20))
    cluster.set_traps({})
    assert "No space left on device" in failure(train)
    (small_disk / "ballast").unlink()
    assert resumes()


@on_sqlite
@pytest.mark.parametrize("cause", ["damaged", "missing"])
def test_a_spoilt_blob(cluster, home, reference, resumes, cause):
    cluster.set_traps({reference.middle: "hold"})
    cluster.start("worker", "--threads", 1, MARGRAVE_CACHE_MB="0")
    train = cluster.start("train", *reference.arguments)
    cluster.caught(reference.middle)
    backup = {}
    for path in [path for path in (home / "blobs" / "jobs").rglob("*") if path.is_file()]:
        with suppress(FileNotFoundError):  # discarded meanwhile
            backup[path] = path.read_bytes()
            path.unlink() if cause == "missing" else path.write_bytes(backup[path].replace(b"\xbf", b"\x3f"))
    cluster.set_traps({})
    error = failure(train)
    assert f"is {cause}" in error
    assert any(path.name in error for path in backup)
    if cause == "damaged":
        for path, content in backup.items():
            path.write_bytes(content)
    assert resumes()
    assert ((reference.paths[0], 0) in cluster.repeats()) == (cause == "missing"), "only a lost blob costs a restart"


@on_sqlite
def test_a_job_says_that_it_waits_and_a_worker_of_another_version_refuses(cluster, reference, site):
    train = cluster.start("train", *reference.arguments, "-o", "model")
    train.wait_for("waiting for a worker: start one")
    stranger = cluster.start("worker", "--threads", 1, PRETENDED_VERSION="0.0.1")
    stranger.wait_for("refusing job")
    train.wait_for("those alive have 0.0.1")
    assert cluster.attempts() == []
    cluster.start("worker", "--threads", 2)
    assert cluster.result(train)["executor"] == "celery"
    assert reference.matches(cluster.folder / "model")
    assert stranger.child.pid not in {pid for *_, pid in cluster.attempts()}


def test_cancel_frees_the_worker(cluster, reference, site, cli, resumes):
    cluster.set_traps({reference.middle: "hold"})
    cluster.start("worker", "--threads", 1)
    train = cluster.start("train", *reference.arguments)
    worker = cluster.caught(reference.middle)
    [job] = queries.list_jobs(site.database)
    assert json.loads(cli("workers", "--json").stdout)[0]["busy"] == 1
    assert cli("cancel", job["job"]).exit_code == 0
    worker.wait_for("called off")
    assert json.loads(cli("workers", "--json").stdout)[0]["busy"] == 0
    assert train.wait() == 1
    assert json.loads(train.output.read_text())["state"] == "cancelled"
    cluster.set_traps({})
    assert resumes()


@on_sqlite
@pytest.mark.parametrize(("number", "state"), [(signal.SIGINT, "cancelled"), (signal.SIGKILL, "running")])
def test_train_is_interrupted(alone, reference, site, resumes, number, state):
    alone.set_traps({reference.middle: "hold"})
    train = alone.start("train", *reference.arguments)
    alone.caught(reference.middle)
    assert train.kill(number) == (130 if number == signal.SIGINT else -number)
    assert [job["state"] for job in queries.list_jobs(site.database)] == [state]
    assert ("margrave resume" in train.text) == (number == signal.SIGINT)
    assert resumes()


def test_a_job_stopped_after_every_round_gives_the_same_model(site, reference, cli, resumes, monkeypatch):
    """Each `resume` has an empty cache, replays all rounds so far, and stops where it would begin a second new one."""
    plain, stops = RecordedRun.map, []

    def one_new_round(run, name, *arguments, **shared):
        if run.advanced:
            stops.append(run.path + name)
            site.ledger.jobs.cancel(run.job.id)
            raise Stopped
        return plain(run, name, *arguments, **shared)

    monkeypatch.setattr(RecordedRun, "map", one_new_round)
    job_id = json.loads(cli("train", *reference.arguments).stdout)["job"]
    for _ in reference.paths[2:]:
        assert cli("resume", job_id).exit_code == 1
    assert resumes()
    assert stops == reference.paths[1:]
    assert site.database.first(sa.text("SELECT max(attempt) FROM tasks")) == (1,)
    assert site.blobs.list_below("jobs") == []


def test_a_broker_that_is_down_is_named_before_the_data_is_read(cluster, redis, cli):
    redis.stop()
    result = cli("train", "example:iris")
    assert result.exit_code == 1
    assert "cannot reach the broker redis://:***@" in result.stderr
    assert json.loads(cli("jobs", "--json").stdout) == []
