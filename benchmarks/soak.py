"""Real jobs on real servers under seeded random faults. Each must end in the model of an undisturbed run.

    python -m benchmarks.soak --jobs 50 --seed 0

It starts PostgreSQL, Redis, two coordinators and three workers itself, as the tests do. The seed fixes the sequence of
faults, but not the point in a job at which each one strikes.
"""

import argparse
import os
import random
import sys
import tempfile
import time
from collections import Counter
from contextlib import ExitStack, closing
from pathlib import Path

import sqlalchemy as sa

from margrave.coordinator import training
from margrave.coordinator.holder import Holder
from margrave.coordinator.methods.params.svm import SvmParams
from margrave.settings import Settings
from margrave.storage import queries
from margrave.storage.blobs import BlobRef
from margrave.storage.patience import patience
from margrave.storage.site import Site
from margrave.storage.spec import DataSpec
from tests.support.cluster import Cluster, write_rings
from tests.support.servers import Postgres, Redis

LEASE_SECONDS = 2
JOBS_AT_ONCE = 4
STALL_SECONDS = 60
COSTS = (1.0, 3.0, 10.0, 30.0, 100.0)
COMMANDS = {"worker": ("worker", "--threads", 1), "coordinator": ("coordinator",)}


class Faults:
    """Each method is one fault, and returns when the damage has been mended."""

    def __init__(self, cluster, redis, postgres, seed):
        self.cluster, self.redis, self.postgres = cluster, redis, postgres
        self.random = random.Random(seed)
        self.members = {"worker": 3, "coordinator": 2}
        self.members = {role: [cluster.start(*COMMANDS[role]) for _ in range(n)] for role, n in self.members.items()}
        self.kinds = {
            "worker killed": lambda: self.kill("worker"),
            "coordinator killed": lambda: self.kill("coordinator"),
            "worker frozen": lambda: self.freeze(self.random.choice(self.members["worker"]), 4),
            "coordinator frozen": lambda: self.freeze(self.random.choice(self.members["coordinator"]), 4),
            "Redis frozen": lambda: self.freeze(redis.process, 7),
            "Redis restarted": lambda: self.restart(redis),
            "PostgreSQL restarted": lambda: self.restart(postgres),
            "doubling switched": self.switch_doubling,
        }

    def strike(self):
        kind = self.random.choice(list(self.kinds))
        self.kinds[kind]()
        time.sleep(self.random.uniform(0, 3))
        return kind

    def kill(self, role):
        victim = self.members[role].pop(self.random.randrange(len(self.members[role])))
        victim.kill()
        self.members[role].append(self.cluster.start(*COMMANDS[role]).wait_for("is ready"))

    def freeze(self, process, longest):
        process.freeze()
        time.sleep(self.random.uniform(0.5, longest))
        process.thaw()

    def restart(self, server):
        server.stop()
        time.sleep(self.random.uniform(0, 3))
        server.start()

    def switch_doubling(self):
        flag = self.cluster.folder / "twice"
        flag.unlink() if flag.exists() else flag.touch()


def model_checksum(site, job_id):
    return BlobRef.from_json(site.ledger.jobs.get(job_id).model).checksum


def undisturbed(folder, spec):
    with Site(Settings(f"sqlite:///{folder}/alone.db", str(folder / "alone"))) as site, closing(Holder(site)) as holder:
        for cost in COSTS:
            job_id = training.submit(site, spec, "svm", SvmParams(C=cost))
            holder.run(holder.take(job_id))
            yield cost, model_checksum(site, job_id)


def soak(site, faults, spec, jobs):
    """Returns each job's C, and the count of each fault."""
    costs, struck = {}, Counter()
    finished, progressed = 0, time.monotonic()
    while True:
        ended = [job for job in queries.list_jobs(site.database) if job["state"] not in ("queued", "running")]
        if len(ended) == jobs:
            return costs, struck
        if len(ended) > finished:
            finished, progressed = len(ended), time.monotonic()
        if time.monotonic() > progressed + STALL_SECONDS:
            sys.exit(f"{faults.cluster.logs()}\nNo job has ended for {STALL_SECONDS} s")
        while len(costs) < min(jobs, finished + JOBS_AT_ONCE):
            cost = COSTS[len(costs) % len(COSTS)]
            costs[training.submit(site, spec, "svm", SvmParams(C=cost))] = cost
        time.sleep(0.3)  # so that the fault finds the new jobs at work
        struck[kind := faults.strike()] += 1
        print(f"{time.strftime('%X')}  {finished} jobs ended; {kind}", file=sys.stderr)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--jobs", type=int, default=50)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        spec = DataSpec([write_rings(folder / "rings.csv")], chunks=4)
        expected = dict(undisturbed(folder, spec))
        redis, postgres = stack.enter_context(Redis()), stack.enter_context(Postgres())
        os.environ.update(
            MARGRAVE_DATABASE_URL=postgres.new_database(),
            MARGRAVE_BROKER_URL=redis.url,
            MARGRAVE_STORAGE_URL=str(folder / "blobs"),
            MARGRAVE_LEASE_SECONDS=str(LEASE_SECONDS),
        )
        site = stack.enter_context(Site.from_environment())
        cluster = stack.enter_context(Cluster(folder, ADDED_SECONDS="0.1"))  # so that faults find tasks running
        faults = Faults(cluster, redis, postgres, options.seed)
        for process in cluster.processes:
            process.wait_for("is ready")
        started = time.monotonic()
        with patience():
            costs, struck = soak(site, faults, spec, options.jobs)
            done = [job["job"] for job in queries.list_jobs(site.database, "done")]
            right = sum(model_checksum(site, job_id) == expected[costs[job_id]] for job_id in done)
            tasks, attempts = site.database.first(sa.text("SELECT count(*), sum(attempt) FROM tasks"))
        print(f"{right} of {options.jobs} jobs gave the undisturbed model, in {time.monotonic() - started:.0f} s")
        print(f"{tasks} tasks, {attempts - tasks} further attempts, {cluster.logs().count('taken over')} takeovers")
        print(f"{struck.total()} faults: {', '.join(f'{kind} {count}' for kind, count in sorted(struck.items()))}")
        for job in queries.list_jobs(site.database, "failed"):
            print(job["job"], job["error"])
        sys.exit(right != options.jobs)


if __name__ == "__main__":
    main()
