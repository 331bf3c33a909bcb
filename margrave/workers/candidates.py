"""KCS: keep the support vectors that the swarm's fits found, and the rows of their class that lie near them."""

import numpy as np
from scipy import sparse

from margrave.algorithms.nearest import nearest, squared_lengths
from margrave.algorithms.rows import Array, Arrays, Rows, unpack_rows
from margrave.storage.values import ROW_CHOICES, Output
from margrave.workers.chunks import take

COVERED = 0.8
"""Unless it is given, the radius is that within which this share of the centres have another of their class."""
MEASURED = 1000


def find_centres(pool: Arrays, evidence: Arrays, marks: int, radius: float | None, every: bool) -> Output:
    """The centres are ``every`` row that was ever a support vector, or else those that were one in half their fits."""
    support, idle = evidence["support"], evidence["idle"]
    chosen = (support > 0) & (every | (support >= idle))
    centres = take(pool, np.flatnonzero(chosen))
    if radius is None:
        some = take(centres, slice(None, None, 1 + len(centres["id"]) // MEASURED))
        apart = _distances(some, centres, rank=2)
        radius = float(np.quantile(apart[np.isfinite(apart)], COVERED)) if np.isfinite(apart).any() else 0.0
    parts = {"centres": centres | {"marked": pool["id"][(idle >= marks) & ~chosen]}}
    return Output(parts, {"centres": len(centres["id"]), "radius": radius})


def keep_candidates(chunk: Arrays, centres: Arrays, radius: float) -> Output:
    """A class that has no centre keeps all of its rows."""
    kept = np.isin(chunk["id"], centres["id"]) | ~np.isin(chunk["label"], centres["label"])
    open_rows = np.flatnonzero(~kept & ~np.isin(chunk["id"], centres["marked"]))
    kept[open_rows] = _distances(take(chunk, open_rows), centres, rank=1) <= radius
    kept &= chunk["weight"] > 0
    parts = {"chunk": take(chunk, np.flatnonzero(kept)), ROW_CHOICES: {"row_id": chunk["id"], "kept": kept}}
    return Output(parts, {"rows": int(kept.sum())})


def _distances(chunk: Arrays, centres: Arrays, rank: int) -> Array:
    """Each row's Euclidean distance from the nearest centre of its class, or with ``rank`` 2 from the second."""
    out = np.full(len(chunk["id"]), np.inf)
    rows, others = unpack_rows(chunk), unpack_rows(centres)
    for label in np.unique(chunk["label"]):
        theirs, where = others[centres["label"] == label], np.flatnonzero(chunk["label"] == label)
        if theirs.shape[0] >= rank:
            ours: Rows = sparse.csr_array(rows[where]) if sparse.issparse(theirs) else rows[where]
            found = nearest(ours, theirs, np.ones(theirs.shape[0]), rank, cosine=False)[:, -1]
            out[where] = np.sqrt(squared_lengths(ours - theirs[found]))
    return out
