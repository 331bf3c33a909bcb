"""hSVM_KNN with the paper's constants beside scikit-learn's SVC, predicting random poker hands.

    python -m benchmarks.poker FOLDER [--hands N] [--peer-hands N]

Both train on all of poker_train.parquet, unscaled, with C = 5 and gamma = 0.1. scikit-learn predicts row by row at a
steady rate, so it may be given fewer hands; it is then also stated what all of them would take.
"""

import argparse
import time
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.svm import SVC

from benchmarks.methods import fit
from margrave.models.predictors import answer


def deal_hands(count: int) -> np.ndarray:
    """Five different cards a row, each as a suit from 1 to 4 and a rank from 1 (ace) to 13."""
    rng = np.random.default_rng(0)
    cards = rng.permuted(np.tile(np.arange(52, dtype=np.int8), (count, 1)), axis=1)[:, :5]
    return np.stack([cards // 13 + 1, cards % 13 + 1], axis=2).reshape(count, 10).astype(np.float64)


def rank_hands(hands: np.ndarray) -> np.ndarray:
    """From 0 (nothing) to 9 (a royal flush), as the Poker Hand table numbers them."""
    suits, ranks = hands[:, ::2], np.sort(hands[:, 1::2], axis=1)
    matches = ((ranks[:, :, None] == ranks[:, None, :]).sum(axis=(1, 2)) - 5) // 2
    flush, ace_high = (suits == suits[:, :1]).all(axis=1), (ranks == [1, 10, 11, 12, 13]).all(axis=1)
    straight = (np.diff(ranks, axis=1) == 1).all(axis=1) | ace_high
    kinds = [flush & ace_high, flush & straight, matches == 6, matches == 4, flush, straight]
    return np.select(kinds, [9, 8, 7, 6, 5, 4], matches)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--hands", type=int, default=1_000_000)
    parser.add_argument("--peer-hands", type=int, default=1_000_000)
    arguments = parser.parse_args()

    table = pd.read_parquet(arguments.folder / "poker_train.parquet")
    y, x = table.pop("label").to_numpy(int), np.ascontiguousarray(table.to_numpy(np.float64))
    if wrong := np.count_nonzero(rank_hands(x) != y):
        raise SystemExit(f"The rules disagree with {wrong} of the table's labels")
    print(f"The rules give all {len(y):,} of the table's labels.", flush=True)
    hands = deal_hands(arguments.hands)
    truth = rank_hands(hands)

    model, _, seconds = fit("hsvm-knn", x, y, C=5, gamma=0.1, as_published=True)
    answer(model, None, x[:1000])
    start = time.perf_counter()
    right = answer(model, None, hands)["class"] == truth
    print(
        f"hsvm-knn: fit {seconds:.1f} s, predict {time.perf_counter() - start:.1f} s, {100 * right.mean():.2f}% right"
    )

    some, start = hands[: arguments.peer_hands], time.perf_counter()
    peer = SVC(C=5, gamma=0.1, cache_size=4000).fit(x, y)
    fitted = time.perf_counter()
    plain = peer.predict(some) == truth[: len(some)]
    seconds = time.perf_counter() - fitted
    print(f"scikit-learn: fit {fitted - start:.1f} s, predict {seconds:.1f} s for {len(some):,} hands")
    print(f"That is {seconds * len(hands) / len(some):.0f} s for all.")
    print(
        f"On those hands it gets {100 * plain.mean():.2f}% right, and hsvm-knn {100 * right[: len(some)].mean():.2f}%."
    )


if __name__ == "__main__":
    main()
