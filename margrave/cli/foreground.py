"""Seeing a job through to its end, by running it here or by watching it run elsewhere."""

import signal
import threading
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import replace
from typing import Any

from margrave.cli.output import say
from margrave.cli.progress import showing_progress
from margrave.coordinator.holder import Holder
from margrave.errors import MargraveError
from margrave.settings import Settings
from margrave.storage.ledger.jobs import LIVE
from margrave.storage.patience import patience
from margrave.storage.site import Site

_LOOK_SECONDS = 0.1
_IDLE_CACHE_MB = 64


@contextmanager
def holding(one_pass: bool = False) -> Iterator[Holder]:
    """What it takes to run jobs in this process."""
    settings = Settings.from_environment()
    if one_pass or settings.broker_url:  # no chunk is read here twice, so there is little to keep
        settings = replace(settings, cache_mb=min(settings.cache_mb, _IDLE_CACHE_MB))
    with Site(settings) as site, closing(Holder(site)) as holder:
        yield holder


def run_here(holder: Holder, job_id: str) -> None:
    """Run the job whenever it is free, until it has ended. Ctrl-C leaves it cancelled, for `resume`."""
    from margrave.cli.compiling import announcing_compilation

    jobs = holder.site.ledger.jobs
    try:
        with interruptible() as interrupted, showing_progress(holder.site.database, job_id), announcing_compilation():
            told = None
            while (found := _patiently(jobs.get, job_id)).state in LIVE:
                if job := _patiently(holder.take, job_id):
                    holder.run(job, interrupted.is_set)
                    if interrupted.is_set():  # it is back in the queue, and a coordinator may have taken it already
                        jobs.cancel(job_id)
                else:
                    if found.holder not in (None, told):
                        say(f"Job {job_id} is held by {found.holder}; it is taken over if that falls silent.")
                    told = found.holder
                    time.sleep(_LOOK_SECONDS)
                if interrupted.is_set():
                    raise KeyboardInterrupt
    except KeyboardInterrupt:
        if jobs.get(job_id).holder in (holder.name, None):
            jobs.cancel(job_id)
        say(f"Stopped. `margrave resume {job_id}` goes on from here.")
        raise


def watch(site: Site, job_id: str, timeout: float | None = None) -> None:
    """Show the job's progress until it has ended."""
    started = time.monotonic()
    site.ledger.jobs.get(job_id)
    with showing_progress(site.database, job_id):
        while (state := _patiently(site.ledger.jobs.get, job_id).state) in LIVE:
            if timeout is not None and time.monotonic() > started + timeout:
                raise MargraveError(f"job {job_id} is still {state} after {timeout:g} s")
            time.sleep(_LOOK_SECONDS)


@contextmanager
def interruptible() -> Iterator[threading.Event]:
    """Treat SIGTERM as Ctrl-C. The event is set too, because compiled code can swallow the exception."""
    interrupted = threading.Event()

    def interrupt(*_: Any) -> None:
        interrupted.set()
        raise KeyboardInterrupt

    numbers = (signal.SIGINT, signal.SIGTERM) if threading.current_thread() is threading.main_thread() else ()
    before = {number: signal.signal(number, interrupt) for number in numbers}
    try:
        yield interrupted
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)


def _patiently(action: Any, job_id: str) -> Any:
    with patience():
        return action(job_id)
