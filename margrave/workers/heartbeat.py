"""Something done at intervals in the background, such as renewing a lease."""

import logging
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from margrave import __version__
from margrave.errors import MargraveError, describe
from margrave.storage.site import Site

log = logging.getLogger(__name__)


def pulse(site: Site) -> float:
    """Seconds between renewals of a job's or a task's lease. A cancel is noticed at the next one."""
    return min(0.5, site.settings.lease_seconds / 4)


@contextmanager
def every(seconds: float, beat: Callable[[], object]) -> Iterator[None]:
    """Call ``beat`` on a thread of its own for as long as the block runs. An error does not stop it."""
    over = threading.Event()

    def repeat() -> None:
        last = None
        while not over.wait(seconds):
            try:
                beat()
                last = None
            except Exception as error:
                if type(error) is not last:
                    log.warning("%s", describe(error))
                last = type(error)

    thread = threading.Thread(target=repeat, name="margrave-heartbeat", daemon=True)
    thread.start()
    try:
        yield
    finally:
        over.set()
        thread.join()


@contextmanager
def membership(
    site: Site, name: str, role: str, threads: int, fault: Callable[[], str | None] = lambda: None
) -> Iterator[None]:
    """Be listed as a live worker or coordinator."""
    lease = site.settings.lease_seconds

    def renew() -> None:
        site.ledger.members.renew(name, role, __version__, threads, lease, fault())

    renew()
    try:
        with every(lease / 4, renew):
            yield
    finally:
        with suppress(MargraveError):
            site.ledger.members.leave(name)
