"""The exact solve over several chunks: passes of scan, review and solve, until a check in float64 agrees."""

import math
from collections.abc import Sequence

from margrave.algorithms.pairs import pair_count
from margrave.algorithms.solver import BLOCK, CHECKS
from margrave.coordinator.run import Run
from margrave.coordinator.schedule import Span
from margrave.coordinator.stages.arrangement import Arrangement
from margrave.storage.values import Facts, Ref, Stored
from margrave.workers.svm.problem import Problem
from margrave.workers.svm.review import amend_verdict, first_guide, review
from margrave.workers.svm.scan import check, list_support, scan
from margrave.workers.svm.working_set import solve_working_sets

TASK_BYTES = 128 * 2**20
"""The rows that one task may be sent for its working sets."""
ENTRY_BYTES = 100
MOST_BATCHES = 256
MOST_PASSES = 2000
GATHERING = 0.72
"""The usual share of a solve's time that passes before its KKT gap falls below 1."""


class Feedback:
    """The latest results of each kind of round. A result is discarded once its successor is stored."""

    def __init__(self, run: Run, layout: Arrangement, problem: Problem) -> None:
        self.run, self.layout, self.problem = run, layout, problem.to_json()
        class_rows = [facts["class_rows"] for facts in layout.census]
        most_rows = TASK_BYTES // (ENTRY_BYTES + max(facts["row_bytes"] for facts in layout.census))
        pairs, entries = pair_count(problem.classes), sum(map(sum, class_rows)) * (problem.classes - 1)
        for_memory = math.ceil(min(entries, max(pairs * BLOCK, entries / 16)) / most_rows)
        batches = min(pairs, MOST_BATCHES, max(for_memory, 16 // (max(layout.groups) + 1), 1))
        call = {"class_rows": class_rows, "groups": layout.groups, "batches": batches, "most_rows": most_rows}
        [self.review] = run.map("start", first_guide, [call], origin=layout.origin, problem=self.problem)
        self.scans: list[Stored] = []
        self.solved: list[tuple[list[int], Stored]] = []
        """Working sets that no scan has applied yet, each with the chunks that it drew on."""
        self.stuck = self.converged = False

    def solve(self, timed: Span) -> None:
        checks, cleared, done = 0, False, 0.0
        for number in range(1, MOST_PASSES + 1):
            step = self.run.scope("pass", number)
            self.scan(step)
            timed.progress(done := max(done, self._done()))
            if self.facts["solved"] or not self.facts["work"] or self.stuck or number == MOST_PASSES:
                certain, checks = self.check(step), checks + 1
                self.converged = certain and self.facts["solved"]
                if self.facts["solved"] or not self.facts["work"] or checks == CHECKS or number == MOST_PASSES:
                    break
            elif self.facts["noisy"] and not cleared:
                cleared = True
                self.check(step)  # clears the rounding errors of the large early moves
            self.working_sets(step, precise=checks > 1)

    def conclude(self) -> tuple[list[Stored], Ref, Facts] | None:
        """Each chunk's support vectors, the biases, and ``kkt_gap`` and ``converged``; None if it was cut too soon."""
        if not self.scans:
            return None
        calls, verdict = [{"chunk": call["chunk"], "state": call["state"]} for call in self._calls()], self.review
        if self.solved:
            pending = [(chunks, done["members"]) for chunks, done in self.solved if "members" in done.parts]
            for number, call in enumerate(calls):
                call |= {"number": number, "members": [members for chunks, members in pending if number in chunks]}
            for chunks, done in self.solved:
                calls[chunks[0]]["state"] = done.parts.get("state", calls[chunks[0]]["state"])
            call = {"verdict": verdict["verdict"], "guide": verdict["guide"], "members": [own for _, own in pending]}
            [verdict] = self.run.map("bias", amend_verdict, [call])
        supports = self.run.map("model", list_support, calls, final=True, problem=self.problem)
        self.run.discard([*self.scans, *self.layout.made])
        return supports, verdict["verdict"], {"kkt_gap": self.facts["kkt_gap"], "converged": self.converged}

    @property
    def facts(self) -> Facts:
        return self.review.facts

    def scan(self, step: Run) -> None:
        scans = {chunks[0]: done for chunks, done in self.solved if "state" in done.parts}
        calls = [call for call in self._calls() if call["number"] not in scans]
        for call in calls:
            number = call["number"]
            near = set(self.layout.in_reach[number])
            call["own"] = [[done["moves"], done["members"]] for chunks, done in self.solved if number in chunks]
            call["foreign"] = [
                done["moves"]
                for chunks, done in self.solved
                if number not in chunks and done.facts["moved"] and not near.isdisjoint(chunks)
            ]
        if calls:
            results = step.map("scan", scan, calls, guide=self.review["guide"], problem=self.problem)
            scans |= {call["number"]: done for call, done in zip(calls, results, strict=True)}
        self._review(step, "review", [scans[number] for number in sorted(scans)])

    def check(self, step: Run) -> bool:
        """Returns whether float64 was fine enough."""
        calls = self._calls()
        states = [{"chunk": call["chunk"], "state": call["state"]} for call in calls]
        supports = step.map("support", list_support, states, final=False, problem=self.problem)
        for call, near in zip(calls, self.layout.in_reach, strict=True):
            call["supports"] = [supports[at]["vectors"] for at in near if supports[at].facts["support_vectors"]]
        checks = step.map("check", check, calls, guide=self.review["guide"], problem=self.problem)
        self._review(step, "verdict", checks)
        step.discard(supports)
        return all(done.facts["certain"] for done in checks)

    def working_sets(self, step: Run, precise: bool) -> None:
        together, work = self.facts["phase"] == "together", self.facts["work"]
        drawn = [[at for at, own in enumerate(self.layout.groups) if together or own == group] for group, _ in work]
        calls = [
            {"nominees": [self.scans[at][f"nominees-{batch}"] for at in chunks], "group": group, "batch": batch}
            for chunks, (group, batch) in zip(drawn, work, strict=True)
        ]
        own_calls = self._calls()
        for call, chunks in zip(calls, drawn, strict=True):
            alone = self.layout.in_reach[chunks[0]] == chunks[:1] == chunks and drawn.count(chunks) == 1
            call["alone"] = own_calls[chunks[0]] if alone else None
        shared = {"guide": self.review["guide"], "precise": precise, "problem": self.problem}
        if not calls:
            return
        results = step.map("solve", solve_working_sets, calls, **shared)
        moved = sum(done.facts["moved"] for done in results)
        step.note("solve", moved=moved)
        self.solved, self.stuck = list(zip(drawn, results, strict=True)), together and not moved

    def _done(self) -> float:
        """Most of the time goes into drawing in the rows that wait inside the margin; then the gap falls steadily."""
        have, waiting = (sum(done.facts.get(name, 0) for done in self.scans) for name in ("coefficients", "waiting"))
        closed = math.log(max(self.facts["kkt_gap"], 1e-300)) / math.log(min(self.problem["tol"], 0.5))
        gathered = (have / max(have + waiting, 1)) ** 0.9  # early on, many rows wait that will never be needed
        return GATHERING * gathered + (0.97 - GATHERING) * min(max(closed, 0), 1)

    def _calls(self) -> list[Facts]:
        states = {number: done["state"] for number, done in enumerate(self.scans)}
        return [
            {"chunk": chunk, "state": states.get(number), "number": number}
            for number, chunk in enumerate(self.layout.chunks)
        ]

    def _review(self, step: Run, name: str, scans: Sequence[Stored]) -> None:
        solved = [done for _, done in self.solved]
        call = {"summaries": [done["summary"] for done in scans], "outcomes": [done["outcome"] for done in solved]}
        shared = {"groups": self.layout.groups, "guide": self.review["guide"], "problem": self.problem}
        [latest] = step.map(name, review, [call], **shared)
        step.note(name, kkt_gap=latest.facts["kkt_gap"])
        step.discard([*self.scans, *(done for done in solved if "state" not in done.parts), self.review])
        self.review, self.scans, self.solved = latest, list(scans), []
