import sqlite3
from contextlib import closing

import margrave
from margrave.settings import PLACEMENTS
from tests.support.cluster import Cluster, write_rings


def test_placement_changes_neither_the_model_nor_a_fingerprint(redis, home, tmp_path, monkeypatch):
    path, rounds, models = write_rings(tmp_path / "rings.csv", 1000), set(), set()
    monkeypatch.setenv("MARGRAVE_BROKER_URL", redis.url)
    with Cluster(tmp_path) as cluster, closing(sqlite3.connect(home / "ledger.db")) as ledger:
        cluster.workers(2)
        for placement in PLACEMENTS:
            job = margrave.train(path, chunks=4, placement=placement, output=tmp_path / "model").report["job"]
            query = "SELECT path, tasks, fingerprint FROM rounds WHERE job_id = ? ORDER BY number"
            found = ledger.execute(query, [job]).fetchall()
            # Later rounds name blobs of their own job.
            rounds.add((found[0], *(own[:2] for own in found)))
            models.add((tmp_path / "model").read_bytes())
            [[seated]] = ledger.execute("SELECT count(preferred_worker) FROM tasks WHERE job_id = ?", [job])
            assert (seated > 0) == (placement == "sca")
    assert len(rounds) == len(models) == 1
