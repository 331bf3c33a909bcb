"""Finding islands in a table, and moving each one's rows into chunks of its own."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from margrave.algorithms.islands import Islands, find_islands
from margrave.algorithms.layouts import middle
from margrave.algorithms.rows import Arrays, Rows, dense, pack_rows, stack_rows, unpack_rows
from margrave.algorithms.selection import evenly
from margrave.storage.values import Output
from margrave.workers.chunks import join, take
from margrave.workers.svm.problem import Problem


def sample_chunk(chunk: Arrays, count: int, problem: dict[str, Any]) -> Output:
    rows = unpack_rows(chunk)
    sample = rows[evenly(np.arange(rows.shape[0]), count)]
    return Output({"sample": pack_rows(sample)}, _census(chunk, rows, Problem.from_json(problem)))


def plan(samples: Sequence[Arrays], least_share: float | None, problem: dict[str, Any]) -> Output:
    """The islands' groups, if ``least_share`` asks for them and there are any; and the linear kernel's origin."""
    kernel = Problem.from_json(problem).kernel
    sample = stack_rows([unpack_rows(part) for part in samples])
    parts = {"origin": {"origin": middle(sample, kernel) if kernel.name == "linear" else np.empty(0)}}
    islands = find_islands(sample, kernel.gamma, least_share) if least_share else None
    if islands is None:
        return Output(parts, {"shares": []})
    return Output({**parts, "islands": islands._asdict()}, {"shares": islands.shares.tolist()})


def split_chunk(chunk: Arrays, islands: Arrays) -> Output:
    """A part for each group that has rows here."""
    rows, found = unpack_rows(chunk), Islands(**islands)
    groups = found.groups(rows)
    counts = np.bincount(groups, minlength=len(found.shares))
    parts = {str(group): take(chunk, np.flatnonzero(groups == group)) for group in np.flatnonzero(counts)}
    return Output(parts, {"rows": counts.tolist(), "shores": np.minimum(found.shores(rows), 1e100).tolist()})


def gather_chunk(pieces: Sequence[Arrays], spans: Sequence[Sequence[int]], problem: dict[str, Any]) -> Output:
    """Join a span of each piece. The facts include the rows' bounding box."""
    chunk = join(take(piece, slice(*span)) for piece, span in zip(pieces, spans, strict=True))
    rows = unpack_rows(chunk)
    box = {"low": dense(rows.min(axis=0)).ravel().tolist(), "high": dense(rows.max(axis=0)).ravel().tolist()}
    return Output({"chunk": chunk}, _census(chunk, rows, Problem.from_json(problem)) | box)


def _census(chunk: Arrays, rows: Rows, problem: Problem) -> dict[str, Any]:
    counts = np.bincount(chunk["label"][problem.row_costs(chunk) > 0], minlength=problem.classes)
    cells = sum(array.nbytes for array in pack_rows(rows).values())
    return {"class_rows": counts.tolist(), "row_bytes": cells // rows.shape[0]}
