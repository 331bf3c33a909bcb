"""Rounds that are cut by a time limit, and the model of a job that has not finished."""

import json

import pytest

import margrave
from margrave.coordinator import schedule
from margrave.coordinator.run import MemoryRun
from margrave.storage import queries
from margrave.workers import toy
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
