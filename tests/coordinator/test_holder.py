import json
import shutil

import pytest

from margrave.algorithms.threads import Stopped
from margrave.coordinator import training
from margrave.storage import queries
from margrave.workers import toy
from tests.support.toy_jobs import running


def test_a_holder_that_missed_a_restart_opens_no_round(site):
    with running(site) as run:
        run.map("first", toy.nothing, [{}])
        site.ledger.jobs.cancel(run.job.id)
        site.ledger.jobs.requeue(run.job.id, restart=True)
        site.ledger.jobs.take(run.job.id, "next", 3600, "threads")
        with pytest.raises(Stopped):
            run.map("second", toy.nothing, [{}])
    assert queries.list_rounds(site.database, run.job.id) == []


def test_train_delivers_a_job_that_another_host_finished(cli, tmp_path, monkeypatch):
    perform = training.perform

    def overtaken(run):
        jobs = run.site.ledger.jobs
        with monkeypatch.context() as patch:
            patch.setattr("socket.gethostname", lambda: "elsewhere")
            outcome = perform(run)
        jobs.release(run.job, 0)
        jobs.finish(jobs.take(run.job.id, "other", 3600, "threads"), 0, outcome.report, outcome.model.to_json())
        raise FileNotFoundError("the other holder has cleaned up")

    monkeypatch.setattr(training, "perform", overtaken)
    result = cli("train", "example:iris", "-o", tmp_path / "model")
    assert (result.exit_code, (tmp_path / "model").exists()) == (0, True), result.stderr


def test_a_model_is_kept_when_its_file_cannot_be_written(cli, tmp_path):
    (tmp_path / "gone").mkdir()
    job_id = cli("submit", "example:iris", "-o", tmp_path / "gone" / "model").stdout.strip()
    shutil.rmtree(tmp_path / "gone")
    result = cli("resume", job_id, "--json")
    assert (result.exit_code, json.loads(result.stdout)["state"]) == (1, "done")
    assert f"margrave export {job_id}" in result.stderr
    assert cli("export", job_id, "-o", tmp_path / "model").exit_code == 0
