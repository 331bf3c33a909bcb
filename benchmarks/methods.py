"""The SVM methods beside each other, by default and as published.

    python -m benchmarks.methods FOLDER [--only METHOD]... [--flip SHARE] [--rows N] [--seed N] [--why] [CASE]...

Each is fitted once, in this process on all cores, after a warm-up on other rows, with the same C and gamma (rbfo-psvm
then searches for its own). --flip gives that share of the training rows another class; test rows keep theirs.
"""

import argparse
import time
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from scipy import sparse
from sklearn.metrics import f1_score, matthews_corrcoef

from benchmarks import tables
from benchmarks.tables import Case
from margrave.coordinator.methods import METHODS
from margrave.coordinator.run import MemoryRun
from margrave.estimators.arrays import dataset
from margrave.models.predictors import answer

SVM_METHODS = ("svm", "cascade", "hsvm-knn", "giesvm", "rbfo-psvm")
CASES = {
    "skin": tables.CASES["skin"],
    "adult": replace(tables.CASES["adult"], rows=20_000),
    "magic": tables.CASES["magic"],
    "letter": tables.CASES["letter"],
    "census_kdd": Case("census_kdd", 1, "scale", rows=20_000),
    "covertype": replace(tables.CASES["covertype"], rows=20_000),
    "github_musae": tables.CASES["github_musae"],
    "poker": Case("poker_train", 5, 0.1, rows=10_000, scale="none"),
    "ndc": Case("ndc", 1, "scale", rows=20_000),
}
ON_REQUEST = {"madelon": Case("madelon", 1, "scale")}
NDC_FLIPPED = 0.1


def normal_clusters(rows: int, features: int = 32, centres: int = 200) -> dict[str, np.ndarray]:
    """In the manner of Musicant's NDC: normal clusters, each with the class of its centre's side of a random plane."""
    rng = np.random.default_rng(0)
    middles, spreads = rng.uniform(-1, 1, (centres, features)), rng.uniform(0.2, 1.2, (centres, features))
    own = rng.integers(centres, size=rows + tables.TEST_ROWS)
    x = middles[own] + spreads[own] * rng.normal(size=(len(own), features))
    y = (middles @ rng.normal(size=features) > 0).astype(int)[own]
    return {"x": x[:rows], "y": flipped(y[:rows], NDC_FLIPPED), "x_test": x[rows:], "y_test": y[rows:]}


def flipped(labels: np.ndarray, share: float) -> np.ndarray:
    rng, classes = np.random.default_rng(1), labels.max() + 1
    return np.where(rng.random(len(labels)) < share, (labels + rng.integers(1, classes, len(labels))) % classes, labels)


def load(folder: Path, case: Case) -> dict[str, Any]:
    if case.table == "ndc":
        return normal_clusters(case.rows or 0)
    data: dict[str, Any] = tables.split(folder, case)
    schema = pq.read_schema(folder / f"{case.table}.parquet")
    numbers = [own.name for own in schema if pa.types.is_integer(own.type) or pa.types.is_floating(own.type)]
    for part in ("x", "x_test"):
        if "instance_weight" in numbers:  # census_kdd's sampling weight is not a feature
            data[part] = np.delete(data[part], numbers.index("instance_weight"), axis=1)
        if data[part].shape[1] > 200:
            data[part] = sparse.csr_array(data[part])
    return data


def fit(method: str, x: Any, y: np.ndarray, seed: int = 0, **params: Any) -> tuple[Any, dict[str, Any], float]:
    data = dataset(x, y.astype(np.int32), np.ones(len(y)), None, True)
    start = time.perf_counter()
    predictor, facts = METHODS[method].program(MemoryRun(seed), data, METHODS[method].params(**params))
    return predictor, facts, time.perf_counter() - start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path, help="holds NAME.parquet, with the class in the column 'label'")
    parser.add_argument("cases", nargs="*", default=list(CASES), metavar="case", help=", ".join(CASES | ON_REQUEST))
    parser.add_argument("--only", action="append", choices=SVM_METHODS)
    parser.add_argument("--defaults", action="store_true", help="leave out --as-published")
    parser.add_argument("--flip", type=float, default=0.0)
    parser.add_argument("--rows", type=int, help="the most training rows, in place of the case's own")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--why", action="store_true", help="print what each method chose")
    arguments = parser.parse_intermixed_args()

    print("| Table | Method | Right, % | F-measure, % | MCC | Seconds |\n" + "| --- " * 6 + "|")
    for name in arguments.cases:
        case = (CASES | ON_REQUEST)[name]
        case = replace(case, rows=arguments.rows or case.rows)
        data = load(arguments.folder, case)
        x, y, truth = data["x"], flipped(data["y"], arguments.flip), data["y_test"]
        title = "{} ({:,} x {:,})".format(name, *x.shape)
        for method in arguments.only or SVM_METHODS:
            for published in (False,) if method == "svm" or arguments.defaults else (False, True):
                params = {"C": case.C, "gamma": case.gamma} | ({"as_published": True} if published else {})
                few = data["x_test"][:500], truth[:500] == truth[0]
                fit(method, *few, **params | {"tune_fits": 1})
                predictor, facts, seconds = fit(method, x, y, arguments.seed, **params)
                guess = answer(predictor, None, data["x_test"])["class"]
                f1 = f1_score(truth, guess, average="binary" if y.max() == 1 else "macro")
                scores = f"{100 * np.mean(guess == truth):.2f} | {100 * f1:.2f} | {matthews_corrcoef(truth, guess):.3f}"
                print(f"| {title} | {method}{' as published' * published} | {scores} | {seconds:.2f} |", flush=True)
                for choice in facts.get("choices", []) if arguments.why else []:
                    print(choice)


if __name__ == "__main__":
    main()
