"""Taking the best model so far from a job on workers, and a time limit there."""

import json

import margrave


def test_a_running_or_cancelled_job_gives_a_model_and_still_ends_as_it_would(cluster, reference, cli, tmp_path):
    cluster.set_traps({reference.middle: "hold"})
    cluster.workers(1)
    train = cluster.start("train", *reference.arguments)
    cluster.caught(reference.middle)
    [job] = json.loads(cli("jobs", "--json").stdout)
    for state in "running", "cancelled":
        result = cli("export", job["job"], "-o", tmp_path / state)
        assert result.exit_code == 0, result.stderr
        assert "not converged" in result.stderr
        assert (
            json.loads(cli("evaluate", tmp_path / state, reference.arguments[0], "--json").stdout)["metrics"][
                "accuracy"
            ]
            > 0.85
        )
        assert margrave.load(tmp_path / state).about["converged"] is False
        cli("cancel", job["job"])
    train.wait()
    cluster.set_traps({})
    assert cli("resume", job["job"], "-o", tmp_path / "model").exit_code == 0
    assert reference.matches(tmp_path / "model")


def test_a_task_that_outlasts_the_limit_is_called_off(cluster, reference):
    cluster.set_traps({reference.middle: "hold"})
    cluster.workers(1)
    report = cluster.result(cluster.start("train", *reference.arguments, "--time-limit", 2))
    assert (report["state"], report["converged"], report["out_of_time"]) == ("done", False, True)
    assert report["metrics"]["accuracy"] > 0.85
