"""--tune beside random search and Optuna's TPE for equal time, and beside a 7 x 7 GridSearchCV.

    python -m benchmarks.tuning FOLDER [TABLE]... [--rows N] [--seeds N] [--only searches|grid]

All search the same box of C and gamma, with all cores, and end with a fit on all training rows; times include that fit.
Random search and TPE score margrave.SVC by 3-fold cross-validation, start trials until the swarm's time is spent, and
get their last trial and their fit on top. The grid has GridSearchCV's 5 folds, and runs once, over whichever of
scikit-learn and intelex is faster on the grid's centre. The accuracy is that on up to 20,000 test rows.
"""

import argparse
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import optuna
from sklearn import svm
from sklearn.model_selection import GridSearchCV, StratifiedKFold

from benchmarks.tables import Case, split
from margrave import SVC
from margrave.algorithms.threads import spread
from margrave.coordinator.methods.params.svm import SvmParams
from margrave.coordinator.methods.svm import program
from margrave.coordinator.run import MemoryRun
from margrave.coordinator.stages.tuning import search_box
from tests.support.oracle import dataset

TABLES = ("magic", "adult", "letter", "covertype")
Table = dict[str, np.ndarray]


def clocked(fit: Callable[..., Any], *arguments: Any) -> tuple[Any, float]:
    start = time.perf_counter()
    return fit(*arguments), time.perf_counter() - start


def swarm(data: Table, seed: int) -> Any:
    return program(MemoryRun(seed), dataset(data["x"], data["y"]), SvmParams(tune=True))[0]


def sampled(data: Table, box: np.ndarray, sampler: Any, seed: int, seconds: float) -> Any:
    x, y = data["x"], data["y"]
    folds = list(StratifiedKFold(3, shuffle=True, random_state=seed).split(x, y))

    def score(trial: optuna.Trial) -> float:
        c, gamma = (trial.suggest_float(name, *ends, log=True) for name, ends in zip(("C", "gamma"), box, strict=True))

        def right(fold: tuple[np.ndarray, np.ndarray]) -> float:
            return np.mean(SVC(C=c, gamma=gamma).fit(x[fold[0]], y[fold[0]]).predict(x[fold[1]]) == y[fold[1]])

        return float(np.mean(spread(right, folds)))

    study = optuna.create_study(direction="maximize", sampler=sampler(seed=seed))
    study.optimize(score, timeout=seconds)
    return SVC(**study.best_params).fit(x, y)


def grid(data: Table, box: np.ndarray) -> tuple[str, Any, float]:
    import sklearnex.svm

    axes = {name: np.geomspace(*ends, 7) for name, ends in zip(("C", "gamma"), box, strict=True)}
    peers = {"scikit-learn": (svm.SVC, np.float64), "intelex": (sklearnex.svm.SVC, np.float32)}

    def search(peer: str, jobs: int, points: dict[str, np.ndarray], refit: bool) -> tuple[Any, float]:
        kind, dtype = peers[peer]
        folds = StratifiedKFold(5, shuffle=True, random_state=0)
        model = GridSearchCV(kind(cache_size=2000), points, cv=folds, n_jobs=jobs, refit=refit)
        return clocked(model.fit, data["x"].astype(dtype), data["y"])

    centre = {name: axis[3:4] for name, axis in axes.items()}
    ways = [("scikit-learn", -1), ("intelex", -1), ("intelex", 1)]
    peer, jobs = min(ways, key=lambda way: min(search(*way, centre, False)[1] for _ in range(2)))
    return peer, *search(peer, jobs, axes, True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path, help="holds NAME.parquet, with the class in the column 'label'")
    parser.add_argument("tables", nargs="*", default=TABLES, metavar="table", help=", ".join(TABLES))
    parser.add_argument("--rows", type=int, default=3000, help="training rows")
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--only", choices=("searches", "grid"))
    arguments = parser.parse_args()
    optuna.logging.set_verbosity(optuna.logging.ERROR)

    print("| Table | Search | Right, % | Worst seed | Seconds |\n" + "| --- " * 5 + "|")
    for name in arguments.tables:
        data = split(arguments.folder, Case(name, 1, "scale", arguments.rows, positive={"covertype": 2}.get(name)))
        box = np.exp2(search_box(dataset(data["x"], data["y"]), SvmParams())).T
        SVC().fit(data["x"], data["y"])
        runs = {"untuned": [clocked(SVC().fit, data["x"], data["y"])]}
        if arguments.only != "grid":
            swarm({part: array[:300] for part, array in data.items()}, 0)
            for seed in range(arguments.seeds):
                runs.setdefault("--tune", []).append(ours := clocked(swarm, data, seed))
                for title, sampler in {
                    "random": optuna.samplers.RandomSampler,
                    "TPE": optuna.samplers.TPESampler,
                }.items():
                    runs.setdefault(title, []).append(clocked(sampled, data, box, sampler, seed, ours[1]))
        if arguments.only != "searches":
            peer, model, seconds = grid(data, box)
            runs[f"grid over {peer}"] = [(model, seconds)]
        for title, results in runs.items():
            right = [100 * np.mean(model.predict(data["x_test"]) == data["y_test"]) for model, _ in results]
            seconds = np.mean([own for _, own in results])
            print(f"| {name} | {title} | {np.mean(right):.2f} | {min(right):.2f} | {seconds:.3g} |", flush=True)


if __name__ == "__main__":
    main()
