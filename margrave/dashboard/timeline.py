"""The chart of tasks by worker."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from functools import lru_cache

from margrave.dashboard.plots import GREY, PALETTE, Chart, Json, axis, labelled_axis, plot, text
from margrave.storage.details import Span
from margrave.wording import count, duration

MOST_BARS = 500
"""About this many are drawn. Beyond it, neighbouring tasks share a bar."""
MOST_LANES = 48
"""Beyond this, the tasks that a worker ran side by side share a lane."""


def timeline(spans: Sequence[Span]) -> Chart | None:
    """``spans`` are in the order of their starts."""
    if not spans:
        return None
    workers = _lanes_by_worker(spans)
    length = max(span.end for span in spans) or 1e-3
    crowded = len(spans) > MOST_BARS
    grain = length * sum(map(len, workers.values())) / MOST_BARS if crowded else 0.0
    unit, seconds = ("hours", 3600) if length > 3 * 3600 else ("minutes", 60) if length > 300 else ("seconds", 1)

    colours = dict(zip((kind for kind, _ in _time_by_kind(spans).most_common()), PALETTE, strict=False))
    traces = {kind: _trace(kind, colour) for kind, colour in (colours | {"other": GREY}).items()}
    place, middles = 0.0, []
    for lanes in workers.values():
        middles.append(place + (len(lanes) - 1) / 2)
        for lane in lanes:
            for group in _groups(lane, grain):
                start, end = group[0].start, max(span.end for span in group)
                [(kind, _)] = _time_by_kind(group).most_common(1)
                trace = traces.get(kind, traces["other"])
                trace["y"].append(place)
                trace["base"].append(start / seconds)
                trace["x"].append(max(end - start, length / 1500) / seconds)
                trace["hovertext"].append(_describe(group))
            place += 1
        place += 0.4

    figure = plot(
        [trace for trace in traces.values() if trace["x"]],
        axis(f"{unit} since the first task", rangemode="tozero"),
        labelled_axis(middles, list(workers), range=[place - 0.8, -0.6], fixedrange=True),
        height=round(100 + min(28 * place, max(420, 14 * len(workers)))),
        barmode="overlay",
        showlegend=True,
    )
    shared = " Neighbours share a bar, in the colour of the kind that took longest." if crowded else ""
    caption = f"{count(len(spans), 'task')}. Drag to zoom, and double-click to go back.{shared}"
    return Chart("timeline", "Tasks by worker", caption, figure, wide=True)


def _lanes_by_worker(spans: Sequence[Span]) -> dict[str, list[list[Span]]]:
    """Each task goes in its worker's first lane that is free."""
    workers: dict[str, list[list[Span]]] = defaultdict(list)
    for span in spans:
        for lane in workers[span.worker]:
            if lane[-1].end <= span.start:
                lane.append(span)
                break
        else:
            workers[span.worker].append([span])
    if sum(map(len, workers.values())) > MOST_LANES:
        return {name: [sorted(span for lane in lanes for span in lane)] for name, lanes in sorted(workers.items())}
    return dict(sorted(workers.items()))


def _groups(lane: Sequence[Span], grain: float) -> Iterator[list[Span]]:
    """Runs of tasks that fit in ``grain`` seconds. A longer task stands alone."""
    group = [lane[0]]
    for span in lane[1:]:
        if grain and (span.end - group[0].start <= grain or span.end <= group[0].end):
            group.append(span)
        else:
            yield group
            group = [span]
    yield group


def _time_by_kind(spans: Sequence[Span]) -> Counter[str]:
    times: dict[str, float] = defaultdict(float)
    for span in spans:
        times[_kind(span.path)] += span.end - span.start
    return Counter(times)


@lru_cache(4096)
def _kind(path: str) -> str:
    """The stage and the step, such as tune/score. Passes are no stage."""
    *stages, step = (re.sub(r"-\d+$", "", name) for name in path.split("/"))
    return f"{stages[0]}/{step}" if stages and stages[0] != "pass" else step


def _trace(kind: str, colour: str) -> Json:
    bars = {"type": "bar", "orientation": "h", "width": 0.85, "marker": {"color": colour, "line": {"width": 0}}}
    return {**bars, "name": text(kind), "x": [], "y": [], "base": [], "hovertext": []}


def _describe(group: Sequence[Span]) -> str:
    first, last = group[0], group[-1]
    busy = duration(sum(span.end - span.start for span in group))
    if first is last:
        return text(f"{first.path}, task {first.position}", f"running for {busy}" if first.running else busy)
    paths = first.path if first.path == last.path else f"{first.path} to {last.path}"
    return text(paths, f"{count(len(group), 'task')}, {busy}")
