"""The charts of what a method found: its KKT gap, its scores, its swarm and its feature weights."""

import re
from collections.abc import Callable, Sequence

import numpy as np

from margrave.algorithms.rows import Arrays
from margrave.dashboard.plots import BLUE, GREY, INK, ORANGE, Chart, Json, axis, labelled_axis, log_axis, plot, text
from margrave.wording import Record, count, figure

MOST_FEATURES = 20
MOST_POSITIONS = 1000
_LAYER = re.compile(r"(?:^|/)layer-(\d+)")


def convergence(rounds: Sequence[Record], tol: float | None) -> Chart | None:
    noted = [step for step in _noting(rounds, "kkt_gap") if step["facts"]["kkt_gap"] > 0]
    if len(noted) < 2:
        return None
    numbers = [step["number"] for step in noted]
    traces, caption = [_curve(noted, numbers, "kkt_gap", figure)], "How far the model is from the optimum."
    if tol:
        line = {"mode": "lines", "line": {"color": ORANGE, "dash": "dash", "width": 1.5}, "hoverinfo": "skip"}
        traces.append({**line, "x": [numbers[0], numbers[-1]], "y": [tol, tol]})
        caption += f" The dashed line is the tolerance, {tol:g}."
    chart = plot(
        traces, _whole_axis("round", numbers), log_axis("KKT gap", [gap for own in traces for gap in own["y"]])
    )
    return Chart("convergence", "Convergence", caption, chart)


def layers(rounds: Sequence[Record], kept: int | None) -> Chart | None:
    scored = {int(layer[1]): step for step in _noting(rounds, "score") if (layer := _LAYER.search(step["path"]))}
    if not scored:
        return None
    chart = _scores(list(scored.values()), list(scored), "layer")
    caption = "On training rows, by the trees that did not see them."
    if kept in scored:
        chart["data"].append(_ring(kept, scored[kept]["facts"]["score"]))
        caption += " The ring is the model's last layer."
    return Chart("layers", "Accuracy by layer", caption, chart)


def validation(rounds: Sequence[Record]) -> Chart | None:
    scored = [step for step in _noting(rounds, "score") if not _LAYER.search(step["path"])]
    if len(scored) < 3:
        return None
    chart = _scores(scored, [step["number"] for step in scored], "round")
    caption = "On training rows that were set aside. It may fall when a round moves on to a larger sample."
    return Chart("validation", "Validation accuracy", caption, chart)


def swarm(moves: Sequence[tuple[Record, Arrays]]) -> Chart | None:
    """``moves`` are each task's bacteria, oldest first."""
    if not moves:
        return None
    table = {name: np.concatenate([arrays[name] for _, arrays in moves]) for name in moves[0][1]}
    paths = np.repeat([part["path"] for part, _ in moves], [len(arrays["c"]) for _, arrays in moves])
    scored = np.flatnonzero(np.isfinite(table["accuracy"]))[-MOST_POSITIONS:]
    if not len(scored):
        return None
    c, gamma, accuracy, rows = (table[name][scored] for name in ("c", "gamma", "accuracy", "sample_rows"))
    marker = {
        "color": accuracy.tolist(),
        "cmin": float(min(np.quantile(accuracy, 0.25), accuracy.max() - 1e-3)),  # a few bad fits would take the scale
        "cmax": float(accuracy.max()),
        "colorscale": "Viridis",
        "colorbar": {"title": {"text": "accuracy"}, "thickness": 10, "outlinewidth": 0, "tickformat": ".1%"},
        "size": (7 + 9 * np.sqrt(rows / rows.max(initial=1))).tolist(),
    }
    hover = [
        text(
            f"{paths[at]}, bacterium {table['bacterium'][at]}",
            f"C {table['c'][at]:.3g}, gamma {table['gamma'][at]:.3g}",
            f"accuracy {table['accuracy'][at]:.2%}, fitted on {table['sample_rows'][at]:,} rows",
        )
        for at in scored
    ]
    traces: list[Json] = [
        {"mode": "markers", "x": c.tolist(), "y": gamma.tolist(), "marker": marker, "hovertext": hover}
    ]
    last = "The last " if len(scored) == MOST_POSITIONS else ""
    caption = f"{last}{count(len(scored), 'position')}. A larger circle was fitted on more rows."
    for at in np.flatnonzero(np.isfinite(table["swarm_c"]))[-1:]:
        best_c, best_gamma = float(table["swarm_c"][at]), float(table["swarm_gamma"][at])
        traces.append(_ring(best_c, best_gamma))
        caption += f" The ring is the swarm's best: C {figure(best_c)}, gamma {figure(best_gamma)}."
    x, y = log_axis("C", c.tolist()), log_axis("gamma", gamma.tolist())
    return Chart("swarm", "Swarm", caption, plot(traces, x, y, height=380))


def feature_weights(path: str, table: Arrays, name: Callable[[int], str | None]) -> Chart:
    best = np.argsort(-np.nan_to_num(table["weight"], nan=-np.inf), kind="stable")[:MOST_FEATURES]
    names = [name(feature) or f"feature {feature}" for feature in table["feature"][best].tolist()]
    weights, kept = np.nan_to_num(table["weight"][best]).tolist(), table["kept"][best].tolist()
    bars = {
        "type": "bar",
        "orientation": "h",
        "x": weights,
        "y": list(range(len(best))),
        "marker": {"color": [BLUE if own else GREY for own in kept]},
        "hovertext": [text(own, f"weight {weight:.4g}") for own, weight in zip(names, weights, strict=True)],
    }
    y = labelled_axis(range(len(best)), names, autorange="reversed")
    total = len(table["kept"])
    share = "all" if table["kept"].all() else f"{np.count_nonzero(table['kept']):,} (blue) of"
    caption = f"The round {path} kept {share} {count(total, 'feature')}."
    if total > len(best):
        caption += f" These are the {len(best)} heaviest."
    chart = plot([bars], axis("weight"), y, height=max(200, 60 + 16 * len(best)))
    return Chart("features", "Feature weights", caption, chart)


def _noting(rounds: Sequence[Record], fact: str) -> list[Record]:
    """An infinite figure, which the ledger stores as an object, does not count."""
    return [step for step in rounds if isinstance(step["facts"].get(fact), int | float)]


def _scores(rounds: Sequence[Record], places: list[int], title: str) -> Json:
    curve = _curve(rounds, places, "score", "{:.2%}".format)
    low, high = min(curve["y"]), max(curve["y"])
    margin = max(0.1 * (high - low), 0.002)
    y = axis("accuracy", tickformat=".2~%", range=[low - margin, min(high + margin, 1 + margin / 4)])
    return plot([curve], _whole_axis(title, places), y)


def _curve(rounds: Sequence[Record], places: list[int], fact: str, show: Callable[[float], str]) -> Json:
    return {
        "mode": "lines+markers" if len(rounds) <= 80 else "lines",
        "line": {"color": BLUE, "width": 2},
        "x": places,
        "y": [step["facts"][fact] for step in rounds],
        "hovertext": [text(step["path"], show(step["facts"][fact])) for step in rounds],
    }


def _ring(x: float, y: float) -> Json:
    marker = {"symbol": "circle-open", "size": 24, "color": INK, "line": {"width": 2}}
    return {"mode": "markers", "x": [x], "y": [y], "marker": marker, "hoverinfo": "skip", "cliponaxis": False}


def _whole_axis(title: str, places: Sequence[int]) -> Json:
    return axis(title, dtick=1 if max(places) - min(places) < 10 else None, showgrid=False)
