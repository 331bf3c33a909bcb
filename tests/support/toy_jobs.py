"""Jobs that run a function of the test's, in place of a method."""

from contextlib import contextmanager

from margrave.coordinator.executors import open_executor
from margrave.coordinator.jobs import new_job_id
from margrave.coordinator.recorded import RecordedRun


def add_job(site, seed=0, **columns):
    job_id = new_job_id()
    row = {"kind": "train", "method": "toy", "rows": 0, "params": {}, "seed": seed, "seconds": 0.0, "inputs": {}}
    site.ledger.jobs.add(job_id, None, 0, **row | columns)
    return job_id


@contextmanager
def running(site, job_id=None, broker=None):
    """A run of the job, or of a new one. The job stays leased to the test."""
    job = site.ledger.jobs.take(job_id or add_job(site), "test", 3600, "celery" if broker else "threads")
    with open_executor(site, job, broker) as executor:
        run = RecordedRun(site, job, executor)
        try:
            yield run
        finally:
            run.close()
