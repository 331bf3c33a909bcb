"""What a worker does when it is woken: claim tasks from the ledger until none is left."""

import logging
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from margrave import __version__
from margrave.algorithms.threads import Stopped, occupied, stop_when, use_threads
from margrave.errors import MargraveError, Unreachable, describe
from margrave.storage import queries
from margrave.storage.ledger.tasks import Claim
from margrave.storage.patience import patience
from margrave.storage.site import Site, process_name
from margrave.workers.checkup import storage_outage
from margrave.workers.execute import Runner
from margrave.workers.heartbeat import every, membership, pulse

log = logging.getLogger(__name__)


class Worker:
    """Runs up to ``threads`` tasks at once, and calls ``report(job_id)`` when a job's holder has something to see."""

    def __init__(self, site: Site, threads: int, report: Callable[[str], None]) -> None:
        self.name = process_name()
        self.site = site
        self.threads = threads
        self.leaving = False
        self._report = report
        self._runner = Runner(site)
        self._running: dict[int, tuple[Claim, threading.Event]] = {}
        self._refused: set[str] = set()
        self._outage: str | None = None
        site.blobs.most_patience = site.settings.lease_seconds  # another worker may be better placed

    @contextmanager
    def alive(self) -> Iterator[None]:
        with (
            membership(self.site, self.name, "worker", self.threads, lambda: self._outage),
            every(pulse(self.site), self._renew),
            every(4 * pulse(self.site), self._refuse_other_versions),
        ):
            try:
                yield
            finally:  # a second Ctrl-C does not wait for the running tasks
                self.leaving = True
                for _, unwanted in list(self._running.values()):
                    unwanted.set()

    def work(self) -> None:
        with patience(), use_threads(self.threads):
            claim = self._claim()
            while claim:
                finished = self._run(claim)
                following = self._claim()
                # While the round has tasks left for this worker, it is not over.
                if not (finished and following and following.round_id == claim.round_id):
                    self._report(claim.job_id)
                claim = following

    def _claim(self) -> Claim | None:
        # Waiting here keeps this thread from swallowing the messages that would wake other workers.
        while self._outage and not self.leaving:
            time.sleep(pulse(self.site))
            self._outage = storage_outage(self.site.blobs)
        if self.leaving:
            return None
        return self.site.ledger.tasks.claim_next(self.name, __version__, self.site.settings.lease_seconds)

    def _run(self, claim: Claim) -> bool:
        what = f"job {claim.job_id}: task {claim.position} of {claim.path}"
        unwanted = threading.Event()
        self._running[threading.get_ident()] = (claim, unwanted)
        started = time.perf_counter()
        try:
            with stop_when(unwanted.is_set), occupied():
                self._runner.run(claim)
        except Stopped:
            log.info("%s was called off", what)
        except Unreachable as error:
            log.warning("%s is handed back: %s", what, describe(error))
            self._hand_back(claim, error)
        except Exception as error:
            log.error("%s failed: %s", what, describe(error), exc_info=not isinstance(error, MargraveError))
        else:
            log.info("%s took %.3f s", what, time.perf_counter() - started)
            return True
        finally:
            del self._running[threading.get_ident()]
        return False

    def _hand_back(self, claim: Claim, error: Unreachable) -> None:
        self._outage = outage = storage_outage(self.site.blobs)
        if outage:
            self.site.ledger.tasks.give_back(claim)
        else:  # the trouble may be with one of its blobs, and then it must not go round for ever
            self.site.ledger.tasks.lose(claim, describe(error))

    def _renew(self) -> None:
        if running := list(self._running.values()):
            wanted = self.site.ledger.tasks.renew([claim for claim, _ in running], self.site.settings.lease_seconds)
            for claim, unwanted in running:
                if (claim.id, claim.attempt) not in wanted:
                    unwanted.set()

    def _refuse_other_versions(self) -> None:
        others = queries.jobs_of_other_versions(self.site.database, __version__)
        for job_id in others.keys() - self._refused:
            log.warning("refusing job %s: it needs version %s, and this is %s", job_id, others[job_id], __version__)
        self._refused = set(others)
