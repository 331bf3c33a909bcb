"""Figures in words, for the command line and the dashboard."""

from collections.abc import Mapping
from datetime import datetime
from typing import Any

from margrave.errors import printable

Record = Mapping[str, Any]

METRICS = {
    "accuracy": "accuracy",
    "precision": "precision",
    "recall": "recall",
    "f1": "F-measure",
    "mcc": "MCC",
    "auc": "AUC",
    "log_loss": "log loss",
}
"""The title of each metric, in the order in which they are shown."""


def figure(value: Any) -> str:
    match value:
        case None:
            return "-"
        case bool():
            return "yes" if value else "no"
        case int():
            return f"{value:,}"
        case float():
            return f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.3g}"
        case {"$float": text}:
            return str(text)
    return " ".join(printable(str(value)).splitlines())


def figures(facts: Record) -> str:
    """The fact ``why`` is a sentence, and comes last."""
    named = ", ".join(f"{name.replace('_', ' ')} {figure(value)}" for name, value in facts.items() if name != "why")
    return "; ".join(filter(None, [named, figure(facts.get("why", ""))]))


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def local_time(moment: str) -> str:
    return f"{datetime.fromisoformat(moment).astimezone():%Y-%m-%d %H:%M:%S}"


def duration(seconds: float) -> str:
    """Such as 0.25 s, 42 s, 3 min 5 s or 2 h 10 min."""
    minutes, rest = divmod(round(seconds), 60)
    if minutes >= 60:
        return f"{minutes // 60} h {minutes % 60} min"
    if minutes:
        return f"{minutes} min {rest} s"
    return f"{round(seconds, 3):.2g} s"
