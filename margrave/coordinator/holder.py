"""Holding a job: take its lease, run its program, and record how it ended."""

import logging
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from importlib import import_module
from typing import TYPE_CHECKING

from margrave.algorithms.threads import Stopped, stop_when
from margrave.coordinator.executors import open_executor
from margrave.coordinator.jobs import Outcome
from margrave.coordinator.recorded import RecordedRun
from margrave.errors import MargraveError, describe, exit_status
from margrave.storage import codec
from margrave.storage.blobs import Spoilt
from margrave.storage.ledger.jobs import Job
from margrave.storage.ledger.tasks import MOST_LOSSES
from margrave.storage.patience import patience
from margrave.storage.site import Site, job_folder, process_name
from margrave.workers.heartbeat import every, pulse

if TYPE_CHECKING:
    from margrave.workers.app import Broker

log = logging.getLogger(__name__)

KINDS = {"train": "training", "predict": "predicting"}
"""The module here whose ``perform(run)`` does each kind of job."""


class Holder:
    """Runs jobs, on the workers if there is a broker. Threads may share one."""

    def __init__(self, site: Site) -> None:
        self.name = process_name()
        self.site = site
        self.broker: Broker | None = None
        if site.settings.broker_url:
            from margrave.workers import app

            self.broker = app.Broker(site.settings.broker_url)

    def close(self) -> None:
        if self.broker:
            self.broker.close()

    def take(self, job_id: str) -> Job | None:
        """Lease the job, if it is free."""
        executor = "celery" if self.broker else "threads"
        return self.site.ledger.jobs.take(job_id, self.name, self.site.settings.lease_seconds, executor)

    def run(self, job: Job, leaving: Callable[[], bool] = bool) -> None:
        """Run a job that was taken, until it ends, is cancelled or is taken over. If it fails, raise as well.

        Once ``leaving()`` is true it goes back to the queue. Ctrl-C cancels it.
        """
        jobs = self.site.ledger.jobs
        started = time.monotonic() - job.seconds
        try:
            with patience(), stop_when(leaving), self._leased(job, started) as run:
                outcome = _perform(run)
                run.close()
                model = outcome.model.to_json() if outcome.model else None
                if jobs.finish(job, time.monotonic() - started, codec.encode(outcome.report), model):
                    self._clean_up(job)
        except Stopped:
            jobs.release(job, time.monotonic() - started)
        except KeyboardInterrupt:
            jobs.cancel(job.id)
            raise
        except Exception as error:
            with patience(self.site.settings.lease_seconds), suppress(MargraveError):  # the ledger may be the cause
                if isinstance(error, Spoilt):
                    jobs.blame(job, error.ref.to_json())
                if not jobs.fail(job, time.monotonic() - started, describe(error), exit_status(error)):
                    return  # the job went on without this holder, and may have deleted what it wanted
            raise

    @contextmanager
    def _leased(self, job: Job, started: float) -> Iterator[RecordedRun]:
        lost = threading.Event()
        run: RecordedRun | None = None

        def renew() -> None:
            seconds, advanced = time.monotonic() - started, bool(run and run.advanced)
            outlook = run.outlook() if run else None
            if not self.site.ledger.jobs.renew(job, self.site.settings.lease_seconds, seconds, advanced, outlook):
                lost.set()

        with (
            every(pulse(self.site), renew),
            stop_when(lost.is_set),
            open_executor(self.site, job, self.broker) as executor,
        ):
            run = RecordedRun(self.site, job, executor)
            try:
                yield run
            except BaseException:
                with patience(0), suppress(MargraveError):
                    run.close()
                raise

    def _clean_up(self, job: Job) -> None:
        try:
            with patience(0):
                self.site.database.flush()
                self.site.blobs.delete_below(job_folder(job.id))
        except MargraveError as error:
            log.warning("%s; `margrave prune` will delete what is left", error)


def _perform(run: RecordedRun) -> Outcome:
    if run.job.takeovers >= MOST_LOSSES:
        raise MargraveError(f"{MOST_LOSSES} processes in a row died while holding the job; it may need more memory")
    if run.job.kind not in KINDS:
        raise MargraveError(f"this version of Margrave cannot run a job of the kind {run.job.kind!r}")
    return import_module(f"{__package__}.{KINDS[run.job.kind]}").perform(run)
