"""margrave.SVC beside its peers, on generated tables of unusual shapes.

    python -m benchmarks.shapes [--rows N]... [--patience TIMES] [SHAPE]...

Contenders are timed as in benchmarks.svm. A peer's fit is stopped once it has taken --patience times as long as ours,
or longer than the other peer's; if both are stopped, the ratio is a lower bound. Prediction is of 10,000 rows.
"""

import argparse
import statistics
from dataclasses import dataclass, field

import numpy as np
from scipy import sparse

from benchmarks.svm import CONTENDERS, measure
from benchmarks.tables import Case

TEST_ROWS = 10_000


@dataclass(frozen=True)
class Shape:
    settings: dict = field(default_factory=dict)
    features: int = 20
    classes: int = 2
    positive: float | None = None
    flipped: float = 0.02
    filled: int | None = None
    """The cells of a row that are not 0, if the table is sparse."""


SHAPES = {
    "wide": Shape(features=1000),
    "sparse": Shape(features=100_000, filled=30),
    "100-classes": Shape(classes=100),
    "1%-positive": Shape(positive=0.01, flipped=0.002),
    "noisy": Shape(flipped=0.3),
    "large-C": Shape({"C": 1000}),
    "tiny-gamma": Shape({"gamma": 1e-5}),
    "huge-gamma": Shape({"gamma": 10}),
    "linear": Shape({"kernel": "linear"}),
    "poly": Shape({"kernel": "poly"}),
}


def generate(shape: Shape, rows: int) -> dict[str, np.ndarray]:
    """Dense columns are noisy mixtures of 8 hidden ones, which set the class. Sparse ones are like words."""
    rng, total = np.random.default_rng(0), rows + TEST_ROWS
    if shape.filled:
        words = (shape.features ** rng.random((total, shape.filled))).astype(np.int32)
        starts = np.arange(0, words.size + 1, shape.filled, dtype=np.int32)
        x = sparse.csr_matrix((np.full(words.size, shape.filled**-0.5), words.ravel(), starts), (total, shape.features))
        x.sum_duplicates()
        score = x @ rng.normal(size=shape.features)
    else:
        hidden = rng.normal(size=(total, 8))
        x = hidden @ rng.normal(size=(8, shape.features)) / 3 + rng.normal(0, 0.3, (total, shape.features))
        score = hidden[:, 0] + np.sin(2 * hidden[:, 1]) + 0.5 * hidden[:, 2] * hidden[:, 3]
    if shape.classes > 2:
        centres = rng.normal(size=(8, shape.classes))
        y = (hidden @ (centres / np.linalg.norm(centres, axis=0))).argmax(axis=1)
    else:
        y = (score > np.quantile(score, 1 - (shape.positive or 0.5))).astype(np.int64)
    y = np.where(rng.random(total) < shape.flipped, (y + rng.integers(1, shape.classes, total)) % shape.classes, y)
    return {"x": x[:rows], "y": y[:rows], "x_test": x[rows:], "y_test": y[rows:]}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument(
        "shapes", nargs="*", default=list(SHAPES), metavar="shape", help=", ".join(SHAPES).replace("%", "%%")
    )
    parser.add_argument("--rows", type=int, action="append", help="default: 300, 30,000 and 300,000")
    parser.add_argument("--patience", type=float, default=6)
    asked = parser.parse_args()

    print("| Shape | Rows | Fit, s | Predict, s | Right, % | Faster peer | Its right, % | Fit | Predict |")
    print("| --- " * 9 + "|")
    for rows in asked.rows or (300, 30_000, 300_000):
        ratios = []
        for name in asked.shapes:
            case, data = Case(name, **{"C": 1, "gamma": "scale"} | SHAPES[name].settings), generate(SHAPES[name], rows)
            ours = measure(CONTENDERS[0], case, data, None)
            assert ours
            limit, peers = max(asked.patience * ours.fit, 1), {}
            for peer in CONTENDERS[1:]:
                if timing := measure(peer, case, data, limit):
                    peers[peer], limit = timing, max(timing.fit, 1)
            line = f"| {name} | {rows:,} | {ours.fit:.3g} | {ours.predict:.2g} | {100 * ours.accuracy:.2f} |"
            if peers:
                peer = min(peers, key=lambda peer: peers[peer].fit)
                ratios.append(peers[peer].fit / ours.fit)
                predict = min(timing.predict for timing in peers.values()) / ours.predict
                print(f"{line} {peer} | {100 * peers[peer].accuracy:.2f} | {ratios[-1]:.1f}x | {predict:.1f}x |")
            else:
                ratios.append(limit / ours.fit)
                print(f"{line} stopped | | over {ratios[-1]:.0f}x | |")
        print(f"| Geometric mean | {rows:,} | | | | | | at least {statistics.geometric_mean(ratios):.1f}x | |")


if __name__ == "__main__":
    main()
