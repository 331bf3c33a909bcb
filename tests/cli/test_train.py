import json
import os
import pty
import shutil
import signal
import subprocess
import sys
from contextlib import suppress

import pytest
import sqlalchemy as sa

import margrave
from margrave.cli.main import main
from tests.support.cluster import write_rings
from tests.support.servers import Process


def report(result):
    assert result.exit_code == 0, result.stderr
    return json.loads(result.stdout)


@pytest.fixture
def rings(tmp_path):
    return write_rings(tmp_path / "[b]'rings;.csv", 600)


def test_a_job_is_reported_as_sql_has_it(site, cli, rings, tmp_path):
    result = cli("train", rings, "--holdout", 0.25, "--chunks", 2, "-o", tmp_path / "model", "--json")
    status = report(result)
    assert (status["state"], status["method"], status["rows"], status["converged"]) == ("done", "svm", 450, True)
    assert status["kkt_gap"] <= 1e-3
    assert status["metrics"]["accuracy"] > 0.8
    assert report(cli("status", status["job"], "--json")) == report(cli("wait", status["job"], "--json")) == status
    assert [job["job"] for job in report(cli("jobs", "--json"))] == [status["job"]]

    paths = [row.path for row in site.database.rows(sa.text("SELECT path FROM rounds ORDER BY number"))]
    assert [row["path"] for row in report(cli("rounds", status["job"], "--json"))] == paths
    assert len(paths) == status["rounds"]
    assert all(path in result.stderr and path in cli("rounds", status["job"]).stdout for path in paths)
    last_set = "SELECT count(*) FROM support_sets WHERE round = (SELECT max(round) FROM support_sets)"
    assert site.database.first(sa.text(last_set)) == (status["support_vectors"],)
    assert str(rings) in cli("jobs").stdout
    assert margrave.load(tmp_path / "model").predict([[0, 0, 0], [2, 2, 0]]).tolist() == [0, 1]


def test_a_dataset_is_reused_until_its_file_or_its_blobs_change(site, cli, rings, home):
    def datasets_after_training(*options):
        report(cli("train", rings, "--json", *options))
        return site.database.first(sa.text("SELECT count(DISTINCT dataset) FROM jobs"))[0]

    assert [datasets_after_training(), datasets_after_training("-C", 2)] == [1, 1]
    shutil.rmtree(home / "blobs" / "datasets")
    assert datasets_after_training() == 2
    write_rings(rings, 500)
    assert datasets_after_training() == 3


def test_a_fit_that_does_not_converge_warns(cli, rings):
    result = cli("train", rings, "-C", 1000, "--max-iter", 5)
    assert result.exit_code == 0
    assert "Warning: not converged" in result.stderr


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["train", "example:iris", "-C", "0"], "C must be"),
        (["train", "example:iris", "--gamma", "large"], "--gamma"),
        (["train", "example:iris", "-o", "no/such/folder/model"], "cannot write"),
        (["train", "absent.csv"], "absent.csv"),
        (["worker"], "MARGRAVE_BROKER_URL"),
        (["prune", "--older-than", "7"], "--older-than"),
        *(([name, "x\x1b'"], "no job") for name in ("status", "wait", "rounds", "cancel", "resume", "prune")),
    ],
)
def test_a_wrong_call_exits_with_2_and_leaves_no_job(cli, arguments, words):
    result = cli(*arguments)
    assert (result.exit_code, result.stdout) == (2, "")
    assert words in result.stderr
    assert "\x1b" not in result.stderr
    assert report(cli("jobs", "--json")) == []


def test_a_submitted_job_waits_for_a_coordinator_which_needs_no_broker(cli, rings, tmp_path):
    job_id = cli("submit", rings, "-o", tmp_path / "model").stdout.removesuffix("\n")
    rings.unlink()
    result = cli("wait", job_id, "--timeout", 0)
    assert result.exit_code == 1
    assert "waiting for a coordinator" in result.stderr
    assert cli("export", job_id, "-o", tmp_path / "early").exit_code == 2
    assert report(cli("cancel", job_id, "--json"))["state"] == "cancelled"
    assert cli("wait", job_id).exit_code == 1
    assert report(cli("resume", job_id, "--queue", "--json"))["state"] == "queued"
    coordinator = Process([sys.executable, "-m", "margrave", "coordinator"], tmp_path / "log")
    try:
        assert report(cli("wait", job_id, "--timeout", 100, "--json"))["state"] == "done"
    finally:
        coordinator.kill()
    assert margrave.load(tmp_path / "model").classes_.tolist() == [0, 1]
    assert cli("cancel", job_id).exit_code == 2


def test_a_defect_shows_its_traceback_only_on_request(cli, monkeypatch):
    monkeypatch.setattr("margrave.coordinator.stages.training.train_model", lambda *_: 1 / 0)
    result = cli("train", "example:iris", "--json")
    assert (result.exit_code, json.loads(result.stdout)["error"]) == (1, "ZeroDivisionError: division by zero")
    for arguments in ["--debug", "train", "example:iris"], ["train", "example:iris", "--debug"]:
        with pytest.raises(ZeroDivisionError):
            cli(*arguments)


def test_on_a_terminal_there_is_a_bar_as_well():
    screen, terminal = pty.openpty()
    command = [sys.executable, "-m", "margrave", "train", "example:iris"]
    with subprocess.Popen(command, stdout=terminal, stderr=terminal, env={**os.environ, "TERM": "xterm"}) as child:
        os.close(terminal)
        shown = b""
        with suppress(OSError):  # the end of a terminal's output
            while more := os.read(screen, 4096):
                shown += more
    os.close(screen)
    assert child.returncode == 0
    assert all(words in shown for words in (b"\x1b[?25l", b"\x1b[?25h", b"test/score", b"accuracy"))


def test_help_loads_nothing_heavy():
    result = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "margrave", "--help"], capture_output=True, text=True
    )
    loaded = {line.split("|")[-1].strip() for line in result.stderr.splitlines()}
    assert "click" in loaded
    assert not loaded & {"numpy", "numba", "sqlalchemy", "celery", "pyarrow", "rich"}
    assert all(name in result.stdout for name in main.list_commands(None))


def test_ctrl_c_cancels_a_job_that_a_coordinator_snatches(cli, monkeypatch):
    def run(holder, job, leaving):
        with suppress(KeyboardInterrupt):  # as compiled code does
            signal.raise_signal(signal.SIGINT)
        holder.site.ledger.jobs.release(job, 0)
        assert holder.site.ledger.jobs.take(job.id, "coordinator", 3600, "threads")

    monkeypatch.setattr("margrave.coordinator.holder.Holder.run", run)
    assert cli("train", "example:iris").exit_code == 130
    assert [job["state"] for job in report(cli("jobs", "--json"))] == ["cancelled"]


def test_it_warns_that_probabilities_undo_class_weights(cli):
    for method, warned in ("svm", True), ("deep-forest", False):
        result = cli("submit", "example:iris", "--method", method, "--class-weight", "balanced", "--probability")
        assert ("undoes most of what --class-weight does" in result.stderr) == warned
