"""The benchmark's tables, split and encoded once, so that every contender gets the same arrays."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd


@dataclass(frozen=True)
class Case:
    table: str
    C: float
    gamma: float | str
    rows: int | None = None
    """Training rows, taken from the random 80%. None takes them all."""
    scale: str = "standard"
    positive: int | None = None
    """Set this class against the rest."""
    kernel: str = "rbf"


CASES = {
    "adult": Case("adult", 1, 0.1),
    "skin": Case("skin", 10, 1),
    "letter": Case("letter", 10, 0.125),
    "shuttle": Case("shuttle", 10, 0.1),
    "magic": Case("magic", 10, "scale"),
    "fashion_mnist": Case("fashion_mnist", 10, 1 / 784, rows=10_000),
    "github_musae": Case("github_musae", 10, "scale", rows=10_000, scale="none"),
    "covertype": Case("covertype", 32, 32, rows=100_000, scale="minmax", positive=2),
}
TEST_ROWS = 20_000


def read(folder: Path, case: Case) -> pd.DataFrame:
    table = pd.read_parquet(folder / f"{case.table}.parquet")
    if case.positive is not None:
        table["label"] = (table["label"].astype(int) == case.positive).astype(int)
    return table


def split(folder: Path, case: Case, seed: int = 0) -> dict[str, np.ndarray]:
    """A random 80/20 split with scaled numbers and one-hot strings, as dense float64 arrays."""
    table = read(folder, case)
    labels = pd.factorize(table.pop("label"), sort=True)[0]
    order = np.random.default_rng(seed).permutation(len(table))
    cut = round(0.8 * len(table))
    train, test = order[:cut][: case.rows], order[cut:][:TEST_ROWS]
    table = table.iloc[np.concatenate([train, test])]

    numeric = table.select_dtypes("number")
    x = numeric.to_numpy(np.float64)
    seen = x[: len(train)]
    if case.scale != "none":
        shift, size = (seen.mean(0), seen.std(0)) if case.scale == "standard" else (seen.min(0), np.ptp(seen, axis=0))
        x = (x - shift) / np.where(size > 0, size, 1)
    if len(strings := table.columns.difference(numeric.columns)):
        x = np.hstack([x, pd.get_dummies(table[strings]).to_numpy(np.float64)])
    x = np.ascontiguousarray(x)
    return {"x": x[: len(train)], "y": labels[train], "x_test": x[len(train) :], "y_test": labels[test]}
