"""The coordinator: takes jobs that are queued or abandoned, and runs several at once."""

import logging
import threading
from collections.abc import Callable

from margrave.coordinator.holder import Holder
from margrave.errors import MargraveError, describe
from margrave.storage.ledger.jobs import Job
from margrave.workers.heartbeat import every, membership

log = logging.getLogger(__name__)

_LOOK_SECONDS = 0.2


class Service:
    def __init__(self, holder: Holder, most_jobs: int) -> None:
        self._holder = holder
        self._most_jobs = most_jobs
        self._running: dict[str, threading.Thread] = {}
        self._leaving = False

    def serve(self, until: Callable[[], object]) -> None:
        """Run jobs until ``until()`` returns or raises. Those that are unfinished then go back to the queue."""
        with membership(self._holder.site, self._holder.name, "coordinator", self._most_jobs):
            log.info("coordinator %s is ready (jobs at once: %d)", self._holder.name, self._most_jobs)
            try:
                with every(_LOOK_SECONDS, self._take_jobs):
                    until()
            finally:
                self._leaving = True
                for thread in self._running.values():
                    thread.join()

    def _take_jobs(self) -> None:
        self._running = {job_id: thread for job_id, thread in self._running.items() if thread.is_alive()}
        for job_id in self._holder.site.ledger.jobs.free(self._most_jobs - len(self._running)):
            if job_id not in self._running and (job := self._holder.take(job_id)):
                self._running[job_id] = threading.Thread(target=self._run, args=[job], name=job_id, daemon=True)
                self._running[job_id].start()

    def _run(self, job: Job) -> None:
        log.info("job %s: taken%s", job.id, " over" if job.takeovers else "")
        try:
            self._holder.run(job, lambda: self._leaving)
            log.info("job %s: %s", job.id, self._holder.site.ledger.jobs.get(job.id).state)
        except Exception as error:
            log.error("job %s failed: %s", job.id, describe(error), exc_info=not isinstance(error, MargraveError))
