"""The chunks on which an SVM is solved: the stored ones, or new ones that follow the table's islands."""

import math
from dataclasses import dataclass
from itertools import accumulate, pairwise

import numpy as np

from margrave.algorithms.islands import MOST_FEATURES, reach
from margrave.algorithms.solver import BLOCK
from margrave.coordinator.run import Run
from margrave.storage.values import Dataset, Facts, Ref, Stored
from margrave.workers.svm.problem import Problem
from margrave.workers.svm.regroup import gather_chunk, plan, sample_chunk, split_chunk

SAMPLE_ROWS = 4096
MOST_GROUPS = 40


@dataclass(frozen=True)
class Arrangement:
    chunks: list[Ref]
    census: list[Facts]
    groups: list[int]
    """Each chunk's group. Groups are solved side by side."""
    in_reach: list[list[int]]
    """For each chunk, the chunks whose rows can affect its own."""
    origin: Ref
    made: list[Stored]
    """The chunks that are not the dataset's, to discard after the solve."""


def arrange(run: Run, data: Dataset, problem: Problem) -> Arrangement | None:
    """None means that the table is one chunk and should stay so."""
    least_rows = max(min(BLOCK, max(data.chunk_rows) // 2), data.rows / MOST_GROUPS)
    look = problem.kernel.name == "rbf" and data.features <= MOST_FEATURES and data.pair_rows >= 3 * least_rows
    if len(data.chunks) == 1 and not look:
        return None

    run, shared = run.scope("arrange"), {"problem": problem.to_json()}
    wanted = (SAMPLE_ROWS if look else 64) / data.rows
    calls = [
        {"chunk": chunk, "count": math.ceil(wanted * rows)}
        for chunk, rows in zip(data.chunks, data.chunk_rows, strict=True)
    ]
    samples = run.map("sample", sample_chunk, calls, **shared)
    call = {
        "samples": [sample["sample"] for sample in samples],
        "least_share": least_rows / data.rows if look else None,
    }
    [planned] = run.map("plan", plan, [call], **shared)
    run.discard(samples)
    if not planned.facts["shares"]:
        count, census = len(data.chunks), [sample.facts for sample in samples]
        everyone = [[*range(count)]] * count
        return Arrangement([*data.chunks], census, [0] * count, everyone, planned["origin"], []) if count > 1 else None

    splits = run.map("split", split_chunk, [{"chunk": chunk} for chunk in data.chunks], islands=planned["islands"])
    gathers = _gathers(splits, max(data.chunk_rows))
    made = run.map("gather", gather_chunk, [call for calls in gathers for call in calls], **shared)
    run.discard(splits)
    census = [chunk.facts for chunk in made]
    low, high = (np.array([facts[corner] for facts in census]) for corner in ("low", "high"))
    # Out of reach, even all of the table's coefficients at their bounds would move a residual by under tol / 1000.
    weight = sum(cost * weight for cost, weight in zip(problem.costs, data.class_weights, strict=True))
    strait = np.min([split.facts["shores"] for split in splits], axis=0).sum(axis=0).min()
    across = np.minimum(reach(low, high, problem.kernel.gamma), math.exp(-problem.kernel.gamma * strait**2))
    near = across * weight >= problem.tol / 1000
    groups = [group for group, calls in enumerate(gathers) for _ in calls]
    in_reach = [
        np.flatnonzero(row | (np.array(groups) == group)).tolist() for row, group in zip(near, groups, strict=True)
    ]
    return Arrangement([chunk["chunk"] for chunk in made], census, groups, in_reach, planned["origin"], made)


def _gathers(splits: list[Stored], most_rows: int) -> list[list[Facts]]:
    """For each group, the largest first, the calls that cut its pieces into even chunks of up to ``most_rows``."""
    counts = list(zip(*(split.facts["rows"] for split in splits), strict=True))
    gathers = []
    for group in sorted(range(len(counts)), key=lambda group: -sum(counts[group])):
        ends = [0, *accumulate(counts[group])]
        if chunks := math.ceil(ends[-1] / most_rows):
            calls = []
            for start, stop in pairwise(ends[-1] * number // chunks for number in range(chunks + 1)):
                spans = {at: (max(start, a) - a, min(stop, b) - a) for at, (a, b) in enumerate(pairwise(ends))}
                spans = {at: span for at, span in spans.items() if span[0] < span[1]}
                calls.append(
                    {"pieces": [splits[at][str(group)] for at in spans], "spans": [[*span] for span in spans.values()]}
                )
            gathers.append(calls)
    return gathers
