"""The rounds that all cascades share: solving sets side by side, merging them, and feeding the result back."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from margrave.algorithms import memory
from margrave.coordinator.methods.params.svm import SvmParams
from margrave.coordinator.run import Run
from margrave.coordinator.schedule import Span
from margrave.coordinator.stages.posing import assemble, pose
from margrave.coordinator.stages.rough import rough_fit
from margrave.coordinator.stages.sampling import draw
from margrave.models.svm import Svm
from margrave.storage.values import Dataset, Facts, Ref, Stored
from margrave.workers.cascade.sets import list_model, solve_sets
from margrave.workers.cascade.violators import find_violators

MOST_PASSES = 100


@dataclass(frozen=True)
class Manner:
    """How closely sets are solved before the last, and which rows go on from them."""

    rough: float
    """The KKT gap at which to leave a set that has rows yet to come."""
    band: float
    """Rows this near the margin go on with the support vectors, since the next solve may need them."""


LITERAL, QUICK = Manner(0.0, 0.0), Manner(0.3, 0.25)


class Cascade:
    """Holds the latest solution, ``top``, so that there is a model wherever the rounds are cut."""

    def __init__(self, run: Run, data: Dataset, params: SvmParams, manner: Manner = QUICK) -> None:
        self.run, self.data, self.params, self.manner = run, data, params, manner
        self.problem = pose(data, params).to_json()
        self.top: Stored | None = None
        self.passes, self.taken_back, self.noise, self.converged = 1, 0, 0, False
        self.gap: float | None = None
        """Over all rows, when they were last checked."""
        self.spent: list[Stored] = []
        """To discard at the end."""
        self.checks: dict[int, Stored] = {}
        """Each chunk's latest."""

    def deal(self, count: int, first: Sequence[int] = ()) -> list[Stored]:
        """Samples of the sizes ``first``, and then the other rows in up to ``count`` class-balanced chunks."""
        size = math.ceil((self.data.rows - sum(first)) / count)
        self.spent += (drawn := draw(self.run, "deal", self.data, [size, *first, *[size] * (count - 1)]))
        return [*drawn[1 : 1 + len(first)], *(own for own in [drawn[0], *drawn[1 + len(first) :]] if own.facts["rows"])]

    def solve(self, step: Run, name: str, groups: Sequence[Sequence[Ref]], keep_all: bool = False) -> list[Stored]:
        """Solve each group of sets and chunks as one."""
        shared = {"problem": self.problem, "rough": self.manner.rough, "band": None if keep_all else self.manner.band}
        solved = step.map(name, solve_sets, [{"sets": [*group]} for group in groups], **shared)
        step.note(name, support_vectors=sum(own.facts["support_vectors"] for own in solved))
        self.top = max(solved, key=lambda own: own.facts["rows"])
        return solved

    def merge(self, step: Run, sets: list[Stored], fan_in: int, layer: int = 1) -> Stored:
        """Solve the sets ``fan_in`` at a time, layer by layer, up to one. They are discarded."""
        while len(sets) > 1:
            count = math.ceil(len(sets) / fan_in)
            groups = [sets[len(sets) * at // count : len(sets) * (at + 1) // count] for at in range(count)]
            merged = self.solve(step, f"layer-{layer}", [[own["set"] for own in group] for group in groups])
            step.discard(sets)
            sets, layer = merged, layer + 1
        return sets[0]

    def check(self, step: Run, chunks: Sequence[Ref], pardon: float | None = None) -> list[Stored]:
        """Each chunk's rows that ``top`` lacks and may need. A chunk's check goes on from its last."""
        assert self.top
        calls = [
            {"chunk": chunk, "state": self.checks[at]["state"], "news": self.top["moves"]}
            if at in self.checks
            else {"chunk": chunk, "state": None, "news": self.top["set"]}
            for at, chunk in enumerate(chunks)
        ]
        shared = {"standing": self.top["standing"], "band": self.manner.band, "pardon": pardon, "problem": self.problem}
        checks = step.map("check", find_violators, calls, **shared)
        step.note(
            "check", **{name: sum(own.facts[name] for own in checks) for name in ("violators", "kept", "dropped")}
        )
        return checks

    def next_pass(self) -> Run:
        self.passes += 1
        return self.run.scope("pass", self.passes)

    def take_back(self, chunks: Sequence[Ref], pardon: float | None = None) -> bool:
        """One pass: add the chunks' rows that break the margin to ``top``, and solve. Returns whether it changed.

        Each call must list the chunks of the last one first.
        """
        step = self.next_pass()
        return self.absorb(step, self.check(step, chunks, pardon))

    def absorb(self, step: Run, checks: list[Stored]) -> bool:
        before = self.top
        assert before
        found = [own["rows"] for own in checks if own.facts["kept"]]
        [top] = self.solve(step, "solve", [[before["set"], *found]], keep_all=True)
        step.discard([before, *self.checks.values()])
        self.checks, self.converged = dict(enumerate(checks)), top.facts["converged"]
        self.gap = top.facts["first_gap" if top.facts["moved"] else "kkt_gap"]
        self.taken_back += sum(own.facts["kept"] for own in checks)
        self.noise = sum(own.facts["noise"] for own in checks)
        step.note("solve", kkt_gap=self.gap)
        return bool(top.facts["moved"] and not top.facts["stuck"])

    def feed_back(self, chunks: Sequence[Ref], timed: Span) -> None:
        """Take rows back until ``top`` is the optimum of all the chunks."""
        for number in range(1, MOST_PASSES):
            timed.progress(1 - 0.5**number)
            if not self.take_back(chunks):
                break

    def accept(self, top: Stored) -> None:
        """End with a set's own optimum, checking no other row."""
        [self.top] = self.solve(self.run, "certify", [[top["set"]]])
        self.run.discard([top])
        self.gap = self.top.facts["kkt_gap"]
        self.converged = not self.top.facts["stuck"] and self.gap <= self.params.tol

    def model(self, run: Run) -> Svm:
        assert self.top
        [listed] = run.map("model", list_model, [{"solved": self.top["set"]}], problem=self.problem)
        run.note("model", kkt_gap=self.gap, support_vectors=listed.facts["support_vectors"])
        return assemble(run, pose(self.data, self.params), [listed], listed["verdict"])

    def conclude(self, timed: Span) -> tuple[Svm, Facts]:
        """The model and its facts. If time ran out, that of a small sample may do better."""
        memory.release()
        if self.top is None:
            return rough_fit(self.run, self.data, self.params)
        svm = self.model(self.run)
        self.run.discard([self.top, *self.checks.values(), *self.spent])
        facts = {"converged": self.converged, "kkt_gap": self.gap, "support_vectors": len(svm.row_ids)}
        facts |= {"passes": self.passes, "taken_back": self.taken_back}
        if timed.cut and not self.converged:
            return rough_fit(self.run, self.data, self.params, (svm, facts) if len(svm.row_ids) else None)
        return svm, facts
