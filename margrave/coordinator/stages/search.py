"""One step of MR-HBFO as three rounds: move the swarm, score each bacterium, and merge the bests."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from margrave.coordinator.methods.params.svm import SvmParams
from margrave.coordinator.run import Run
from margrave.coordinator.stages.pool import LEAST_ROWS
from margrave.coordinator.stages.posing import pose
from margrave.storage.values import Dataset, Facts, Ref, Stored
from margrave.workers.calling import Task
from margrave.workers.foraging import merge
from margrave.workers.trials import Split, try_setting


class Tuned(NamedTuple):
    chosen: Facts
    why: str
    marks: dict[str, Ref] | None = None
    """For KCS: the ``pool``, and the ``evidence`` of the fits on its last split."""
    held: Sequence[Stored] = ()
    """To discard once the marks are read."""


@dataclass
class Search:
    """The latest results of a swarm's rounds."""

    data: Dataset
    params: SvmParams
    weight: float
    """lambda."""
    wary: bool = False
    """Whether the given C and gamma are tried too, and stay unless they are clearly beaten."""
    pool: Stored | None = None
    split: Split | None = None
    merged: Stored | None = None
    trials: list[Stored] = field(default_factory=list)
    given: list[Stored] = field(default_factory=list)
    """The trial of the given C and gamma on the present split, if there is one."""
    fits: int = 0
    path: str = ""

    @property
    def accuracy(self) -> float:
        """The leader's, on held-out rows."""
        return self.merged.facts.get("accuracy", 0.0) if self.merged else 0.0

    def begin(self, pool: Stored) -> int:
        """Returns the pool's rows, or 0 if they are too few."""
        self.pool = pool
        return pool.facts["rows"] if pool.facts["rows"] >= LEAST_ROWS else 0

    def step(self, run: Run, split: Split, move: Task, **arguments: Any) -> None:
        """Each fit starts from the last of the bacterium that it was, or was copied from."""
        assert self.pool
        [moved] = run.map("move", move, [arguments])
        fresh, count = split != self.split, len(moved.facts["settings"])
        calls = [
            self._call(setting, self.trials[origin]["start"] if self.trials else None)
            for setting, origin in zip(moved.facts["settings"], moved.facts["origins"], strict=True)
        ]
        calls += [self._call([], None)] if fresh and self.wary else []
        scored = run.map("score", try_setting, calls, pool=self.pool["pool"], split=list(split))
        trials, given = scored[:count], scored[count:] if fresh else self.given
        call = {
            "swarm": moved["state"],
            "trials": [trial["trial"] for trial in trials],
            "scores": [trial.facts for trial in trials],
            "earlier": self.merged["evidence"] if self.merged and not fresh else None,
            "given": given[0]["trial"] if given else None,
        }
        [merged] = run.map("merge", merge, [call], weight=self.weight, rows=split.rows)
        if merged.facts["leader"]:
            run.note("merge", score=merged.facts["accuracy"])
        run.discard([moved, *self.trials, *filter(None, [self.merged]), *(self.given if fresh else [])])
        self.merged, self.trials, self.given, self.split = merged, trials, given, split
        self.fits, self.path = self.fits + count, f"{run.path}merge"

    def conclude(self, run: Run) -> Tuned:
        """The swarm's best setting, unless the given one did about as well."""
        run.discard([*self.trials, *self.given])
        held = [own for own in (self.pool, self.merged) if own]
        if not (self.pool and self.merged and self.merged.facts["leader"]):
            few = self.pool and self.pool.facts["rows"] < LEAST_ROWS
            lack = "there are too few rows to hold any out" if few else "there was no time to search"
            why = "the fits that were tried were all cut short" if self.merged else lack
            return Tuned({}, f"Kept the given C and gamma: {why}.", held=held)

        facts = self.merged.facts
        chosen = _named(facts["leader"])
        best = " and ".join(f"{name} = {value:g}" for name, value in chosen.items())
        why = f"Chose {best}, the best of {self.fits} tries: {facts['accuracy']:.2%} of held-out rows right"
        if self.wary:
            (gain, error), theirs = facts["advantage"], self.given[0].facts["accuracy"]
            why += f", against {theirs:.2%} untuned"
            if not clearly_better(gain, error):
                chosen, why = {}, f"Kept the given C and gamma, with {theirs:.2%} of held-out rows right"
                why += f": the best of {self.fits} tries, {best}, had {facts['accuracy']:.2%}"
        run.note(self.path.removeprefix(run.path), why=f"{why}.")
        return Tuned(chosen, f"{why}.", {"pool": self.pool["pool"], "evidence": self.merged["evidence"]}, held)

    def _call(self, setting: list[float], start: Ref | None) -> dict[str, Any]:
        return {"problem": pose(self.data, replace(self.params, **_named(setting))).to_json(), "start": start}


def clearly_better(gain: float, error: float) -> bool:
    """The best of many tries looks better than it is. So it must lead by half a standard error, and must not be half a
    point behind even if it was flattered by one and a half."""
    return gain - 0.5 * error > 1e-12 and gain - 1.5 * error > -0.005


def _named(setting: list[float]) -> Facts:
    return dict(zip(("C", "gamma"), setting, strict=False))
