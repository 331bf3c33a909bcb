"""The charts of what a method found: its KKT gap, its scores, its swarm and its feature weights."""

from collections.abc import Callable, Sequence

import numpy as np

from margrave.algorithms.rows import Arrays
from margrave.coordinator.contents import LAYER
from margrave.dashboard.plots import BLUE, GREY, INK, ORANGE, Chart, Json, axis, labelled_axis, log_axis, plot, text
from margrave.wording import Record, count, figure

MOST_FEATURES = 25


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
    chart = plot(traces, _whole_axis("round", numbers), log_axis("KKT gap"))
    return Chart("convergence", "Convergence", caption, chart)


def layers(rounds: Sequence[Record]) -> Chart | None:
    scored = {int(layer[1]): step for step in _noting(rounds, "score") if (layer := LAYER.search(step["path"]))}
    if not scored:
        return None
    chart = _scores(list(scored.values()), list(scored), "layer")
    return Chart("layers", "Accuracy by layer", "On training rows, by the trees that did not see them.", chart)


def validation(rounds: Sequence[Record]) -> Chart | None:
    scored = [step for step in _noting(rounds, "score") if not LAYER.search(step["path"])]
    if len(scored) < 2:
        return None
    chart = _scores(scored, [step["number"] for step in scored], "round")
    return Chart("validation", "Validation accuracy", "On training rows that were set aside to choose by.", chart)


def swarm(moves: Sequence[tuple[Record, Arrays]]) -> Chart | None:
    """``moves`` are each task's bacteria, oldest first."""
    if not moves:
        return None
    table = {name: np.concatenate([arrays[name] for _, arrays in moves]) for name in moves[0][1]}
    paths = np.repeat([part["path"] for part, _ in moves], [len(arrays["c"]) for _, arrays in moves])
    scored = np.flatnonzero(np.isfinite(table["accuracy"]))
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
    traces: list[Json] = [{"x": c.tolist(), "y": gamma.tolist(), "marker": marker, "hovertext": hover}]
    caption = f"{count(len(scored), 'position')}. A larger circle was fitted on more rows."
    for at in np.flatnonzero(np.isfinite(table["swarm_c"]))[-1:]:
        best = {"x": [float(table["swarm_c"][at])], "y": [float(table["swarm_gamma"][at])], "hoverinfo": "skip"}
        traces.append({**best, "marker": {"symbol": "circle-open", "size": 26, "color": INK, "line": {"width": 2}}})
        caption += f" The ring is the swarm's best: C {figure(best['x'][0])}, gamma {figure(best['y'][0])}."
    x, y = log_axis("C"), log_axis("gamma")
    return Chart("swarm", "Swarm", caption, plot([{"mode": "markers", **trace} for trace in traces], x, y, height=340))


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
    caption = f"{path} kept {np.count_nonzero(table['kept']):,} (blue) of {count(total, 'feature')}."
    if total > len(best):
        caption += f" These are the {len(best)} heaviest."
    chart = plot([bars], axis("weight"), y, height=max(200, 60 + 16 * len(best)))
    return Chart("features", "Feature weights", caption, chart)


def _noting(rounds: Sequence[Record], fact: str) -> list[Record]:
    """An infinite figure, which the ledger stores as an object, does not count."""
    return [step for step in rounds if isinstance(step["facts"].get(fact), int | float)]


def _scores(rounds: Sequence[Record], places: list[int], title: str) -> Json:
    curve = _curve(rounds, places, "score", "{:.2%}".format)
    return plot([curve], _whole_axis(title, places), axis("accuracy", tickformat=".2~%"))


def _curve(rounds: Sequence[Record], places: list[int], fact: str, show: Callable[[float], str]) -> Json:
    return {
        "mode": "lines+markers" if len(rounds) <= 80 else "lines",
        "line": {"color": BLUE, "width": 2},
        "x": places,
        "y": [step["facts"][fact] for step in rounds],
        "hovertext": [text(step["path"], show(step["facts"][fact])) for step in rounds],
    }


def _whole_axis(title: str, places: Sequence[int]) -> Json:
    return axis(title, dtick=1 if max(places) - min(places) < 10 else None, showgrid=False)
