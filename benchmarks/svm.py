"""Fit and prediction times of margrave.SVC beside scikit-learn and scikit-learn-intelex.

    python -m benchmarks.svm FOLDER [CASE]...

Every contender runs in a process of its own with all cores, after a warm-up on other rows, with the same C, gamma and
tolerance. The peers get a 4 GB kernel cache; intelex gets float32, in which it is fastest. A short call is repeated and
its best time counts. scikit-learn's fit is stopped once it has taken longer than intelex's, and is shown as a dash.
"""

import argparse
import multiprocessing
import statistics
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from benchmarks.tables import CASES, Case, split

CONTENDERS = ("margrave", "intelex", "scikit-learn")
PATIENCE = 20.0
"""Seconds that a peer always gets."""


class Timing(NamedTuple):
    fit: float
    predict: float
    accuracy: float


def best_time(call: Callable[[], Any]) -> tuple[float, Any]:
    times: list[float] = []
    while len(times) < 5 and sum(times) < (3 if len(times) > 1 else 15):
        start = time.perf_counter()
        result = call()
        times.append(time.perf_counter() - start)
    return min(times), result


def contend(name: str, case: Case, data: dict[str, np.ndarray], line: Any) -> None:
    if name == "margrave":
        from margrave import SVC
    elif name == "intelex":
        from sklearnex.svm import SVC
    else:
        from sklearn.svm import SVC

    x, x_test = (data[part].astype(np.float32 if name == "intelex" else np.float64) for part in ("x", "x_test"))
    model = SVC(kernel=case.kernel, C=case.C, gamma=case.gamma, tol=1e-3, cache_size=4000)
    model.fit(x_test[:1000], data["y_test"][:1000]).predict(x[:1000])
    line.send("ready")
    fit, _ = best_time(lambda: (model.fit(x, data["y"]), line.send("fitted")))
    predict, labels = best_time(lambda: model.predict(x_test))
    line.send((fit, predict, float(np.mean(labels == data["y_test"]))))


def measure(name: str, case: Case, data: dict[str, np.ndarray], limit: float | None) -> Timing | None:
    context = multiprocessing.get_context("spawn")
    ours, theirs = context.Pipe()
    process = context.Process(target=contend, args=(name, case, data, theirs))
    process.start()
    theirs.close()
    try:
        ours.recv()  # ready
        if not ours.poll(limit):
            return None
        while not isinstance(answer := ours.recv(), tuple):
            continue
        return Timing(*answer)
    finally:
        process.kill()
        process.join()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path, help="holds NAME.parquet, with the class in the column 'label'")
    parser.add_argument("cases", nargs="*", default=list(CASES), metavar="case", help=", ".join(CASES))
    arguments = parser.parse_args()

    print(f"Each cell lists {', '.join(CONTENDERS)}.\n")
    print("| Case | Rows x features | Fit, s | Predict, s | Right, % | Fit | Predict |")
    print("| --- " * 7 + "|")
    ratios = []
    for label in arguments.cases:
        case = CASES[label]
        data = split(arguments.folder, case)
        ours, intelex = (measure(name, case, data, None) for name in CONTENDERS[:2])
        assert ours and intelex
        plain = measure("scikit-learn", case, data, max(PATIENCE, intelex.fit))
        peers = [peer for peer in (intelex, plain) if peer]
        ratios.append([min(peer[at] for peer in peers) / ours[at] for at in (0, 1)])
        cells = [
            ", ".join(f"{timing[at] * scale:{form}}" if timing else "-" for timing in (ours, intelex, plain))
            for at, scale, form in ((0, 1, ".3g"), (1, 1, ".2g"), (2, 100, ".2f"))
        ]
        size = "{:,} x {:,}".format(*data["x"].shape)
        print(f"| {label} | {size} | {' | '.join(cells)} | {ratios[-1][0]:.1f}x | {ratios[-1][1]:.1f}x |", flush=True)
    fit, predict = (statistics.geometric_mean(column) for column in zip(*ratios, strict=True))
    print(f"| Geometric mean | | | | | {fit:.1f}x | {predict:.1f}x |")


if __name__ == "__main__":
    main()
