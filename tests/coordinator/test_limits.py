"""Rounds that are cut by a time limit, and the model of a job that has not finished."""

import json
from types import SimpleNamespace

import pytest

import margrave
from margrave.algorithms.threads import Stopped
from margrave.coordinator import schedule
from margrave.coordinator.recorded import RecordedRun
from margrave.coordinator.run import MemoryRun
from margrave.coordinator.stages import patchwork
from margrave.storage import queries
from margrave.workers import toy
from margrave.workers.execute import Runner
from tests.support.cluster import write_rings
from tests.support.toy_jobs import add_job, running


def program(run, hurries):
    with run.timed() as timed:
        first = run.map("first", toy.draw, [{}])
        slow = run.map("slow", toy.dawdle, [{"hurries": hurries}] * 3)
        run.map("never", toy.complain, [{"message": "too late", "bad_input": False}])
    [last] = run.map("last", toy.draw, [{}])
    return timed.cut, first[0].facts, last.facts, [done.facts for done in slow] if hurries else None


@pytest.mark.parametrize("hurries", [True, False])
def test_a_round_is_hurried_or_dropped_and_a_replay_is_cut_at_the_same_place(site, monkeypatch, hurries):
    monkeypatch.setattr(schedule, "GRACE_SECONDS", 30 if hurries else 0.05)
    expected = program(MemoryRun(0, 0.1), hurries)
    assert expected[0]
    job_id = add_job(site, inputs={"time_limit": 1.0})
    with running(site, job_id) as run:
        assert program(run, hurries) == expected
    rounds = queries.list_rounds(site.database, job_id)
    cut = [(step["path"], step["done"], step["running"]) for step in rounds if step["facts"].get("cut")]
    assert cut == [("never" if hurries else "slow", 0, 0)]
    with running(site, job_id) as run:
        run.schedule.limit = 1e6
        assert program(run, hurries) == expected
        assert not run.advanced


def test_reaching_the_limit_is_no_failure(cli, tmp_path):
    table = write_rings(tmp_path / "rings.csv")
    options = ("--chunks", 3, "--holdout", 0.2, "--probability", "--json", "-o", tmp_path / "model")
    result = cli("train", table, "--time-limit", 0.0001, *options)
    report = json.loads(result.stdout)
    assert (result.exit_code, report["state"], report["converged"]) == (0, "done", False)
    assert report["metrics"]["accuracy"] > 0.85
    assert "time limit" in result.stderr
    assert margrave.load(tmp_path / "model").predict_proba([[0, 0, 0]])[0, 0] > 0.9
    assert json.loads(cli("train", table, "--time-limit", "2h", *options).stdout)["converged"]
    for wrong in "0", "-1", "soon":
        assert cli("train", table, "--time-limit", wrong).exit_code == 2


def test_a_job_that_has_not_begun_has_no_model(cli, tmp_path):
    job_id = cli("submit", "example:iris").stdout.strip()
    result = cli("export", job_id, "-o", tmp_path / "model")
    assert result.exit_code == 2
    assert "no model" in result.stderr


class Crash(BaseException):
    pass


def test_a_round_that_was_opened_too_late_stays_cut_after_a_crash(site, monkeypatch):
    def late(run):
        with run.timed() as timed:
            run.map("late", toy.draw, [{}])
        return timed.cut

    def open_and_crash(*arguments, real=site.ledger.rounds.open):
        real(*arguments)
        raise Crash

    job_id = add_job(site, inputs={"time_limit": 60})
    with monkeypatch.context() as patch, running(site, job_id) as run, pytest.raises(Crash):
        patch.setattr(site.ledger.rounds, "open", open_and_crash)
        run.schedule.skip(61)
        late(run)
    with running(site, job_id) as run:
        assert late(run)


def test_a_holder_that_wakes_after_a_takeover_does_not_undo_a_cut(site):
    def slow(run):
        with run.timed() as timed:
            run.map("slow", toy.draw, [{}])
        return timed.cut

    def freeze(*_):
        site.ledger.jobs.release(first.job, 0)
        second = RecordedRun(site, site.ledger.jobs.take(job_id, "second", 60, "threads"), None)
        second.schedule.skip(61)
        assert slow(second)
        site.ledger.jobs.release(second.job, 0)

    job_id = add_job(site, inputs={"time_limit": 60})
    with pytest.raises(Stopped), running(site, job_id) as first:
        first._executor.finish = freeze
        slow(first)
    with running(site, job_id) as run:
        assert slow(run)


def test_the_time_that_a_job_stood_cancelled_does_not_hurry_its_tasks(site):
    worker, job_id = Runner(site), add_job(site, inputs={"time_limit": 60})

    def work(count):
        for _ in range(count):
            worker.run(site.ledger.tasks.claim_next("worker", margrave.__version__, 60))

    def take():
        return site.ledger.jobs.take(job_id, "test", 60, "celery")

    def ask(job, finish):
        run = RecordedRun(site, job, SimpleNamespace(finish=finish))
        with run.timed():
            return run.map("ask", toy.is_hurried, [{}] * 3)

    def stand(round_id, _):
        site.ledger.rounds.allow(round_id, 0)
        work(1)  # the worker now knows a deadline that has passed
        site.ledger.jobs.cancel(job_id)
        raise Crash

    with pytest.raises(Crash):
        ask(take(), stand)
    site.ledger.jobs.requeue(job_id)
    job = take()
    work(1)  # before the holder has replayed as far as this round
    assert [done.facts["late"] for done in ask(job, lambda *_: work(1))] == [True, False, False]


def test_an_export_knows_the_patchwork_of_a_job_with_a_limit(cli, tmp_path, monkeypatch):
    def until_the_exact_solve(run, *arguments, real=RecordedRun.map, **shared):
        if not run.path.startswith("patchwork"):
            raise KeyboardInterrupt
        return real(run, *arguments, **shared)

    monkeypatch.setattr(patchwork, "CLASS_ROWS", 20)
    monkeypatch.setattr(RecordedRun, "map", until_the_exact_solve)
    cli("train", write_rings(tmp_path / "rings.csv"), "--chunks", 2, "--time-limit", "1h", "-o", tmp_path / "never")
    [job] = json.loads(cli("jobs", "--json").stdout)
    result = cli("export", job["job"], "-o", tmp_path / "model")
    assert (job["state"], result.exit_code) == ("cancelled", 0), result.stderr
    assert margrave.load(tmp_path / "model").about["converged"] is False
