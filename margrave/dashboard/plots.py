"""What all charts share. A chart is a Plotly figure as plain JSON, which the page draws."""

import html
import math
from collections.abc import Sequence
from typing import Any, NamedTuple

from margrave.errors import printable

Json = dict[str, Any]

BLUE, ORANGE, GREY, INK = "#2f6fb3", "#e08a1e", "#b4bcc6", "#1d2733"
PALETTE = (BLUE, ORANGE, "#2e9c7a", "#c4547d", "#7d63b8", "#58b4d8", "#b5a22a", "#8c5a3c")


class Chart(NamedTuple):
    name: str
    title: str
    caption: str
    figure: Json
    wide: bool = False


def plot(traces: Sequence[Json], x: Json, y: Json, **layout: Any) -> Json:
    """Each trace says in ``hovertext`` what the pointer shows."""
    frame = {
        "height": 300,
        "margin": {"l": 10, "r": 16, "t": 10, "b": 10},
        "font": {"family": "system-ui, sans-serif", "size": 12, "color": INK},
        "showlegend": False,
        "legend": {"orientation": "h", "x": 0, "y": 1, "yanchor": "bottom", "traceorder": "normal"},
        "hovermode": "closest",
        "hoverlabel": {"bgcolor": "white", "font": {"color": INK}},
        "uirevision": "kept",  # an update leaves the zoom alone
    }
    data = [{"hoverinfo": "text", **trace} for trace in traces]
    return {"data": data, "layout": {**frame, "xaxis": x, "yaxis": y, **layout}}


def axis(title: str = "", **options: Any) -> Json:
    plain = {"automargin": True, "zeroline": False, "gridcolor": "#e8ebef", "ticklabelstandoff": 5}
    return {"title": {"text": title, "standoff": 8}, **plain, **options}


def log_axis(title: str, values: Sequence[float]) -> Json:
    decades = math.log10(max(values) / min(values))
    return axis(title, type="log", tickformat="~g", dtick=math.ceil(decades / 8) if decades > 2 else None)


def labelled_axis(places: Sequence[float], names: Sequence[str], **options: Any) -> Json:
    """Names at numbered places, so that two equal names stay apart, and 007 is not read as a number."""
    labels = [text(*_short(name).split("\n")) for name in names]
    return axis(tickvals=list(places), ticktext=labels, showgrid=False, **options)


def text(*lines: str) -> str:
    """Plotly obeys some HTML in its labels, links included."""
    return "<br>".join(html.escape(printable(line), quote=False) for line in lines)


def _short(name: str, most: int = 36) -> str:
    return name if len(name) <= most else f"{name[: most // 2 - 1]}…{name[-most // 2 :]}"
