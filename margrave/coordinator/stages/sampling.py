"""Random samples of a dataset, and datasets made of some of its rows."""

import math
from collections.abc import Sequence
from dataclasses import replace

from margrave.coordinator.run import Run
from margrave.storage.values import Dataset, Stored
from margrave.workers.sampling import draw_rows, join_sample


def draw(run: Run, name: str, data: Dataset, sizes: Sequence[int]) -> list[Stored]:
    """Disjoint samples of about these sizes, each with the part ``chunk`` and the fact ``rows``.

    They have the table's class shares, and no row of weight 0. The first has every class. If the table is too small,
    the last ones are short or empty.
    """
    step = run.scope(name)
    calls = [
        {"chunk": chunk, "counts": [math.ceil(size * rows / data.rows) for size in sizes]}
        for chunk, rows in zip(data.chunks, data.chunk_rows, strict=True)
    ]
    drawn = step.map("draw", draw_rows, calls)
    pieces = [[own[str(at)] for own in drawn] for at in range(len(sizes))]
    if len(drawn) == 1:
        return [Stored({"chunk": own[0]}, {"rows": drawn[0].facts["rows"][at]}) for at, own in enumerate(pieces)]
    samples = step.map("join", join_sample, [{"pieces": own} for own in pieces])
    step.discard(drawn)
    return samples


def subset(data: Dataset, results: Sequence[Stored]) -> Dataset:
    """The rows of results that have the part ``chunk`` and the fact ``rows``.

    It keeps the whole table's ``variance`` and ``class_weights``, and so its gamma and its balance.
    """
    filled = [result for result in results if result.facts["rows"]]
    return replace(data, chunks=[own["chunk"] for own in filled], chunk_rows=[own.facts["rows"] for own in filled])
