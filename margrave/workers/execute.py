"""One attempt at a claimed task: load, call, store, commit. Both executors come through here."""

import logging
import math
import time
from collections.abc import Callable
from contextlib import suppress
from functools import lru_cache
from typing import Any

from margrave.algorithms.clock import clock
from margrave.algorithms.threads import Stopped
from margrave.errors import MargraveError, Unreachable, describe, exit_status
from margrave.storage import codec
from margrave.storage.blobs import BlobRef, Spoilt
from margrave.storage.ledger.tasks import Claim
from margrave.storage.patience import patience
from margrave.storage.site import Site
from margrave.workers.calling import Place, Task, call_task, find_task

log = logging.getLogger(__name__)


class Runner:
    def __init__(self, site: Site) -> None:
        self._site = site
        self._context: Callable[[int], tuple[Task, dict[str, Any], int, float]] = lru_cache(32)(self._read_context)

    def run(self, claim: Claim) -> None:
        """Leave the task done, failed, or pending if it was called off; in the last two cases, raise as well.

        An outage is no fault of the task, so ``Unreachable`` leaves it claimed, for the caller to deal with.
        """
        try:
            self._attempt(claim)
        except (Stopped, KeyboardInterrupt):
            with patience(0), suppress(MargraveError):  # failing that, its lease runs out
                self._site.ledger.tasks.give_back(claim)
            raise
        except Unreachable:
            raise
        except Exception as error:
            if isinstance(error, Spoilt):
                self._site.ledger.tasks.blame(claim, error.ref.to_json())
            if not self._site.ledger.tasks.fail(claim, describe(error), exit_status(error)):
                raise Stopped from error  # the job went on without it, and may have deleted its inputs
            raise

    def _attempt(self, claim: Claim) -> None:
        started = time.perf_counter()
        task, shared, seed, deadline = self._context(claim.round_id)
        if deadline < math.inf:  # a resume moves it
            deadline = max(deadline, self._read_context(claim.round_id)[-1])
        arguments = {**codec.decode(claim.arguments), **shared}
        output = call_task(task, arguments, self._site.load, Place(seed, claim.path, claim.position), deadline)
        facts = codec.encode(output.facts)
        refs = self._site.store(claim, output.parts)
        if not self._site.ledger.tasks.finish(claim, codec.encode(refs), facts, time.perf_counter() - started):
            log.warning("task %d of %s was given to another worker meanwhile", claim.position, claim.path)
            self._site.blobs.delete(ref.key for ref in refs.values() if isinstance(ref, BlobRef))

    def _read_context(self, round_id: int) -> tuple[Task, dict[str, Any], int, float]:
        if not (context := self._site.ledger.tasks.context(round_id)):
            raise Stopped  # the job was pruned or restarted
        left = (context.hurry_at - context.now).total_seconds() if context.hurry_at else math.inf
        return find_task(context.function), codec.decode(context.shared), context.seed, clock.now() + left
