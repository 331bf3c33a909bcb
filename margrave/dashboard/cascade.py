"""The chart of support sets, and of which were merged into which."""

import math
from collections.abc import Sequence

from margrave.dashboard.plots import BLUE, GREY, Chart, axis, labelled_axis, plot, text
from margrave.wording import Record, count

MOST_ROUNDS = 20
MOST_TASKS = 64
_MOST_LABELLED = 16


def cascade(sets: Sequence[Record]) -> Chart | None:
    """``sets`` are those of ``details.list_support_sets``. The final set alone makes no chart."""
    rounds = {own["path"]: own["tasks"] for own in sets}
    if len(sets) < 2 or list(rounds) == ["model"]:
        return None
    columns = {path: column for column, path in enumerate(rounds)}
    places = {own["task"]: (columns[own["path"]], (own["position"] + 0.5) / own["tasks"]) for own in sets}
    edges = [
        point
        for own in sets
        for source in own["sources"]
        # A set that is sent back to every chunk would hide the tree behind its lines.
        if source in places and places[source][0] == columns[own["path"]] - 1
        for point in (places[source], places[own["task"]], (None, None))
    ]
    tallest, largest = max(rounds.values()), max(own["support_vectors"] for own in sets) or 1
    height = min(max(200, 90 + 46 * tallest), 620)
    widest = min(22, (height - 90) / min(tallest, MOST_TASKS) * 0.45 + 2)
    lines = {"mode": "lines", "line": {"color": GREY, "width": 1}, "hoverinfo": "skip"}
    circles = {
        "mode": "markers+text",
        "marker": {
            "color": BLUE,
            "opacity": 1,
            "size": [max(4, widest * math.sqrt(own["support_vectors"] / largest)) for own in sets],
        },
        "text": [f"{own['support_vectors']:,}" if own["tasks"] <= _MOST_LABELLED else "" for own in sets],
        "textposition": "top center",
        "cliponaxis": False,
        "hovertext": [
            text(f"{own['path']}, task {own['position']}", count(own["support_vectors"], "support vector"))
            for own in sets
        ],
    }
    traces = [
        {**style, "x": [x for x, _ in points], "y": [y for _, y in points]}
        for style, points in ((lines, edges), (circles, list(places.values())))
    ]
    names = [path.replace("/", "\n") for path in rounds]
    x = labelled_axis(range(len(rounds)), names, range=[-0.5, len(rounds) - 0.5])
    figure = plot(traces, x, axis(visible=False, range=[1, -0.06]), height=height)
    caption = "A circle is one task's support set, with its number of rows. A line leads to the task that took it in."
    if len(rounds) == MOST_ROUNDS:
        caption += f" These are the last {MOST_ROUNDS} rounds that made one."
    if tallest > MOST_TASKS:
        caption += f" Of a round with over {MOST_TASKS} tasks, only some are drawn."
    return Chart("cascade", "Support sets", caption, figure, wide=len(rounds) > 5)
