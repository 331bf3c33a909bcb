"""Scores, for people to read."""

from collections.abc import Mapping, Sequence
from typing import Any

from margrave.wording import METRICS

_MOST_COLUMNS = 30


def show_metrics(metrics: Mapping[str, float]) -> str:
    return ", ".join(f"{title} {metrics[name]:.4f}" for name, title in METRICS.items() if name in metrics)


def show_scores(report: Mapping[str, Any]) -> str:
    """The metrics, those of each class, and the confusion table."""
    from margrave.models.encoding.cells import listed, shown

    metrics, positive = report["metrics"], report["positive_class"]
    overall = [[title, f"{metrics[name]:.4f}"] for name, title in METRICS.items() if name in metrics]
    scope = "means over the classes" if positive is None else f"those of the class {shown(positive)}"
    names = [listed([own["class"]]) for own in report["classes"]]
    by_class = [
        [name, f"{own['rows']:,}", *(f"{own[score]:.4f}" for score in ("precision", "recall", "f1"))]
        for name, own in zip(names, report["classes"], strict=True)
    ]
    sections = [
        _aligned([["rows", f"{report['rows']:,}"], *overall]) + f"\nPrecision, recall and F-measure are {scope}.",
        _aligned([["class", "rows", "precision", "recall", "F-measure"], *by_class]),
    ]
    if len(names) <= _MOST_COLUMNS:
        counts = [
            [name, *(f"{count:,}" for count in row)] for name, row in zip(names, report["confusion"], strict=True)
        ]
        sections.append(_aligned([["true \\ predicted", *names], *counts]))
    return "\n\n".join(sections)


def _aligned(rows: Sequence[Sequence[str]]) -> str:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join("  ".join([row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:])]) for row in rows)
