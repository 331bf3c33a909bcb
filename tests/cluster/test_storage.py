"""S3 goes away in mid-job, for one worker or for all."""

import json

import pytest
import sqlalchemy as sa

from tests.support.relay import Relay
from tests.support.servers import PASSWORD, wait_until


@pytest.fixture
def relay(s3, s3_url, monkeypatch):
    monkeypatch.setenv("MARGRAVE_STORAGE_URL", s3_url)
    monkeypatch.setenv("AWS_MAX_ATTEMPTS", "1")
    with Relay(s3.port) as relay:
        yield relay


@pytest.mark.parametrize("database_url", ["sqlite"], indirect=True)
def test_a_worker_without_storage_hands_its_task_back_and_returns_with_it(relay, cluster, site, reference, cli):
    cluster.set_traps({reference.middle: "hold", "model": "hold"})
    cluster.start("worker", "--threads", 1, AWS_ENDPOINT_URL=relay.url)
    train = cluster.start("train", *reference.arguments, "-o", "model")
    unlucky = cluster.caught(reference.middle)
    relay.open = False
    cluster.set_traps({"model": "hold"})
    train.wait_for("waiting for a worker that reaches the storage")
    assert "cannot write" in json.loads(cli("workers", "--json").stdout)[0]["fault"]

    healthy = cluster.start("worker", "--threads", 1)
    assert cluster.caught("model") is healthy
    assert [pid for *_, pid in cluster.attempts()].count(unlucky.child.pid) == unlucky.text.count(" took ") + 1
    assert site.database.first(sa.text("SELECT max(losses) FROM tasks")) == (0,)

    healthy.kill()
    relay.open = True
    cluster.set_traps({})
    assert cluster.result(train)["state"] == "done"
    assert reference.matches(cluster.folder / "model")
    wait_until(lambda: [row["fault"] for row in json.loads(cli("workers", "--json").stdout)] == [None], cluster.logs)
    assert PASSWORD not in cluster.logs()


def test_a_job_in_one_process_waits_for_the_storage(relay, alone, reference):
    alone.set_traps({reference.middle: "hold"})
    train = alone.start("train", *reference.arguments, "-o", "model", AWS_ENDPOINT_URL=relay.url)
    alone.caught(reference.middle)
    relay.open = False
    alone.set_traps({})
    train.wait_for("trying again")
    relay.open = True
    assert alone.result(train)["state"] == "done"
    assert reference.matches(alone.folder / "model")
    assert not alone.repeats()
