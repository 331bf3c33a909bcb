"""Choosing features by their MI-Relief weights, and narrowing chunks to them."""

from collections.abc import Sequence

import numpy as np
from scipy import sparse

from margrave.algorithms.redundancy import ranking
from margrave.algorithms.rows import Array, Arrays, pack_rows, unpack_rows
from margrave.models.selected import narrow
from margrave.storage.values import FEATURE_WEIGHTS, Output
from margrave.workers.chunks import PER_ROW


def final_weights(weights: Arrays, penalty: float) -> Array:
    """w' = w - R / sqrt(sum R^2), the second term times ``penalty``."""
    return weights["weight"] - penalty * weights["penalty"]


def top_features(weights: Arrays, kept: int, penalty: float) -> Array:
    """Rising."""
    return weights["feature"][np.sort(ranking(final_weights(weights, penalty))[:kept])]


def keep_columns(chunk: Arrays, columns: Array) -> Arrays:
    return pack_rows(narrow(unpack_rows(chunk), columns)) | {name: chunk[name] for name in PER_ROW}


def cell_moments(chunk: Arrays) -> tuple[float, float]:
    """The mean and the variance of all cells taken together."""
    rows = unpack_rows(chunk)
    cells, size = rows.data if sparse.issparse(rows) else rows, rows.shape[0] * rows.shape[1]
    mean = cells.sum() / size
    return float(mean), float((((cells - mean) ** 2).sum() + (size - cells.size) * mean**2) / size)


def choose_features(weights: Arrays, kept: int, penalty: float) -> Output:
    columns = top_features(weights, kept, penalty)
    table = {"feature": weights["feature"], "weight": final_weights(weights, penalty)}
    return Output({FEATURE_WEIGHTS: table | {"kept": np.isin(table["feature"], columns)}, "kept": {"columns": columns}})


def narrow_chunk(chunk: Arrays, kept: Arrays) -> Output:
    narrowed = keep_columns(chunk, kept["columns"])
    return Output({"chunk": narrowed}, {"rows": len(chunk["id"]), "moments": list(cell_moments(narrowed))})


def pooled_variance(rows: Sequence[int], moments: Sequence[Sequence[float]]) -> float:
    means, variances = np.transpose(moments)
    return float(np.average(variances + (means - np.average(means, weights=rows)) ** 2, weights=rows))
