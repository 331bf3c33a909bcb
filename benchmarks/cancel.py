"""How soon two busy workers are free after a job is cancelled.

    python -m benchmarks.cancel

The job is a real fit of 200,000 noisy rows. It is cancelled and resumed ten times, each time at another point.
"""

import os
import random
import statistics
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

from margrave.coordinator import training
from margrave.coordinator.methods.params.svm import SvmParams
from margrave.storage import queries
from margrave.storage.site import Site
from margrave.storage.spec import DataSpec
from tests.support.cluster import Cluster, write_rings
from tests.support.servers import Redis, wait_until

REPEATS = 10


def main():
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        redis = stack.enter_context(Redis())
        os.environ.update(
            MARGRAVE_DATABASE_URL=f"sqlite:///{folder}/ledger.db",
            MARGRAVE_STORAGE_URL=str(folder / "blobs"),
            MARGRAVE_BROKER_URL=redis.url,
        )
        site, cluster = stack.enter_context(Site.from_environment()), stack.enter_context(Cluster(folder))
        cluster.workers(2)
        cluster.start("coordinator")
        spec = DataSpec([write_rings(folder / "rings.csv", 200_000)])
        job_id = training.submit(site, spec, "svm", SvmParams(C=1000.0))

        def busy():
            return sum(worker["busy"] for worker in queries.list_members(site.database, "worker"))

        delays, moments = [], random.Random(0)
        for _ in range(REPEATS):
            wait_until(busy, cluster.logs)
            time.sleep(moments.uniform(0, 3))
            wait_until(busy, cluster.logs)
            started = time.perf_counter()
            site.ledger.jobs.cancel(job_id)
            wait_until(lambda: not busy(), cluster.logs)
            delays.append(time.perf_counter() - started)
            site.ledger.jobs.requeue(job_id)
        called_off = cluster.logs().count("called off")
    median, most = statistics.median(delays), max(delays)
    print(f"free after {median:.2f} s (median), {most:.2f} s (most); {called_off} tasks cut short")


if __name__ == "__main__":
    main()
