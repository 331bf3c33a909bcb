"""A job's time: how much of its limit each part of the program may use, and how much the whole still needs."""

import math
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from numbers import Real

from margrave.algorithms.clock import clock
from margrave.algorithms.threads import Stopped, checkpoint, stop_when
from margrave.errors import InputError
from margrave.storage.values import HURRIED, Stored

GRACE_SECONDS = 1.0
"""How long after its deadline a task may still hand in what it has."""


def check_time_limit(seconds: float | None) -> None:
    if seconds is not None and not (isinstance(seconds, Real) and 0 < seconds < math.inf):
        raise InputError(f"the time limit must be a number of seconds above 0, not {seconds!r}")


class Cut(BaseException):
    """There is no time for this round. ``Run.timed`` catches it."""


@dataclass
class Span:
    """A part of a program. Times are those of ``Schedule.now``."""

    schedule: "Schedule"
    share: float
    start: float
    deadline: float
    cuts: bool
    cut: bool = False
    """Whether a round of it was dropped, or a task of it gave less than it would have with more time."""
    length: float | None = None
    """The seconds that it is expected to take."""
    leg: tuple[float, float] | None = None
    """The shares of its work that are done before and after its next round, where that round is long."""

    def progress(self, done: float) -> None:
        """Say what share of the span's work is done. This moves the estimate of the time left, and no result."""
        if done > 0:
            self.length = (self.schedule.now() - self.start) / min(done, 1.0)


class Schedule:
    def __init__(self, limit: float | None = None) -> None:
        check_time_limit(limit)
        self.limit = math.inf if limit is None else limit
        self.shortened = False
        """Whether any span was cut."""
        self._origin = clock.now()
        self._spans: list[Span] = []

    def now(self) -> float:
        """The seconds that the program has run."""
        return clock.now() - self._origin

    def skip(self, seconds: float) -> None:
        """Count time that an earlier holder of the job spent."""
        self._origin -= seconds

    @property
    def over(self) -> bool:
        return self.limit == -math.inf

    def end(self) -> None:
        """Be out of time from now on."""
        self.limit = -math.inf
        for span in self._spans:
            span.deadline = -math.inf

    @contextmanager
    def span(self, share: float, cuts: bool) -> Iterator[Span]:
        now, end = self.now(), self._spans[-1].deadline if self._spans else self.limit
        span = Span(self, share, now, now + share * (end - now) if now < end < math.inf else end, cuts)
        self._spans.append(span)
        try:
            yield span
        except Cut:
            if not cuts:
                raise
            span.cut = self.shortened = True
        finally:
            self._spans.pop()
            if self._spans and not self._spans[-1].cuts and share > 0:
                self._spans[-1].length = span.start - self._spans[-1].start + (self.now() - span.start) / share

    def allowance(self) -> float:
        """The seconds that a round may take if it starts now."""
        return min((span.deadline for span in self._spans if span.cuts), default=math.inf) - self.now()

    @contextmanager
    def cutting(self) -> Iterator[None]:
        """Around the work of a round: raise ``Cut`` instead of starting it too late, or once it has overrun."""
        if (allowance := self.allowance()) <= 0:
            raise Cut
        if allowance == math.inf:
            yield
            return
        last = clock.now() + allowance + GRACE_SECONDS
        try:
            with stop_when(lambda: clock.now() > last):
                yield
        except Stopped:
            checkpoint()
            if clock.now() <= last:
                raise
            raise Cut from None

    def partway(self, share: float) -> None:
        """This share of the running round's tasks is done."""
        for span in list(self._spans):
            if share > 0 and (leg := span.leg):
                span.progress(leg[0] + share * (leg[1] - leg[0]))

    def notice(self, results: Iterable[Stored]) -> None:
        """A round has ended."""
        for span in self._spans:
            span.leg = None
        if any(result.facts.get(HURRIED) for result in results):
            self.shortened = True
            for span in [span for span in self._spans if span.cuts][-1:]:
                span.cut, span.deadline = True, -math.inf  # no later round may build on what was left half done

    def seconds_left(self) -> float | None:
        """Each span is taken to be its ``share`` of what was left of the one around it."""
        now, end = self.now(), None
        for span in reversed(list(self._spans)):
            if span.length is not None and (span.cuts or (end is None and now < span.start + span.length)):
                end = span.start + span.length
            if end is not None:
                end = min(max(end, now + 0.1 * (now - span.start)), max(span.deadline, now))
                end = span.start + (end - span.start) / max(span.share, 0.01)
        end = min(math.inf if end is None else end, self.limit)
        return max(end - now, 0.0) if end < math.inf else None
