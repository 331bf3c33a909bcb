"""Tasks that cut space into cells, and solve each cell by itself."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from margrave.algorithms.cells import cell_of, find_centres
from margrave.algorithms.pairs import rows_by_class
from margrave.algorithms.rows import Arrays, dense, pack_rows, stack_rows, unpack_rows
from margrave.algorithms.threads import spread
from margrave.storage.values import SUPPORT, Output
from margrave.workers.chunks import join, take
from margrave.workers.svm.problem import Problem
from margrave.workers.svm.whole import solve_pairs


def place_centres(sample: Arrays, count: int, rng: np.random.Generator) -> Output:
    return Output({"centres": {"centres": find_centres(dense(unpack_rows(sample)), count, rng)}})


def deal_cells(chunk: Arrays, centres: Arrays, share: float, groups: int, rng: np.random.Generator) -> Output:
    """A share of the rows, with a part for each group of cells that has some."""
    chosen = np.flatnonzero((rng.random(len(chunk["id"])) < share) & (chunk["weight"] > 0))
    cells = cell_of(unpack_rows(chunk)[chosen], centres["centres"])
    places = enumerate(rows_by_class(cells % groups, groups))
    return Output({str(group): take(chunk, chosen[own]) | {"cell": cells[own]} for group, own in places if len(own)})


def solve_cells(pieces: Sequence[Arrays], problem: dict[str, Any]) -> Output:
    setup, parts = Problem.from_json(problem), list(pieces)
    chunk, cells = join(parts), np.concatenate([part["cell"] for part in parts])
    own = np.unique(cells)
    solved = [done.parts for done in spread(lambda cell: solve_pairs(take(chunk, cells == cell), setup), own.tolist())]
    ids = [done["vectors"]["id"] for done in solved]
    vectors = pack_rows(stack_rows([unpack_rows(done["vectors"]) for done in solved])) | {"id": np.concatenate(ids)}
    support = {name: np.concatenate([done[SUPPORT][name] for done in solved]) for name in solved[0][SUPPORT]}
    patches = {
        "id": vectors["id"],
        "cell": np.repeat(own, [len(part) for part in ids]),
        "solved": own,
        "bias": np.stack([done["verdict"]["bias"] for done in solved]),
    }
    return Output({"vectors": vectors, SUPPORT: support, "patches": patches}, {"support_vectors": len(vectors["id"])})
