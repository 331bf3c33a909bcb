"""What the charts make of many, odd and missing figures."""

import json
import re

import numpy as np
import pytest

from margrave.dashboard import charts, timeline
from margrave.storage.details import Span
from margrave.wording import duration


def bars(chart):
    """The lane, start, end and hover text of each."""
    return sorted(
        (lane, start, start + length, text)
        for trace in chart.figure["data"]
        for lane, start, length, text in zip(trace["y"], trace["base"], trace["x"], trace["hovertext"], strict=True)
    )


def test_tasks_that_overlap_get_lanes_of_their_own():
    times = [(0, 4, "a"), (1, 2, "a"), (1, 3, "b"), (2, 6, "a"), (4, 5, "a")]
    chart = timeline.timeline([Span(start, end, worker, "solve", 0, False) for start, end, worker in times])
    assert [bar[:3] for bar in bars(chart)] == [(0, 0, 4), (0, 4, 5), (1, 1, 2), (1, 2, 6), (2.4, 1, 3)]
    assert chart.figure["layout"]["yaxis"]["ticktext"] == ["a", "b"]


@pytest.mark.parametrize(("workers", "threads"), [(1, 2), (40, 8)])
def test_ten_thousand_tasks_share_few_bars_and_none_is_lost(workers, threads):
    lanes = workers * threads
    ends = np.random.default_rng(0).exponential(0.01, (lanes, 10_240 // lanes)).cumsum(1).tolist()
    spans = [
        Span(start, end, f"worker-{lane % workers}", f"pass-{at}/kind-{'abcdefghijkl'[at % 12]}", lane, False)
        for lane, own in enumerate(ends)
        for at, (start, end) in enumerate(zip([0, *own], own, strict=False))
    ]
    drawn = bars(timeline.timeline(sorted(spans)))
    assert len(drawn) <= 2 * timeline.MOST_BARS
    counts = [re.search(r"([\d,]+) tasks", text) for *_, text in drawn]
    assert sum(int(found[1].replace(",", "")) if found else 1 for found in counts) == len(spans)


def test_gaps_that_a_logarithm_cannot_show_are_left_out():
    gaps = [{"$float": "inf"}, 2.0, None, 0.5, 0.0]
    rounds = [{"number": at, "path": "review", "facts": {"kkt_gap": gap}} for at, gap in enumerate(gaps)]
    curve, tolerance = charts.convergence(rounds, 0.001).figure["data"]
    assert (curve["x"], curve["y"], tolerance["y"]) == ([1, 3], [2.0, 0.5], [0.001, 0.001])
    assert charts.convergence(rounds[:3], 0.001) is None


def test_the_heaviest_features_come_first():
    table = {"feature": np.arange(40) + 100, "weight": np.append(np.nan, np.arange(39.0)), "kept": np.arange(40) > 36}
    chart = charts.feature_weights("select", table, {139: "a<b"}.get)
    assert chart.figure["layout"]["yaxis"]["ticktext"][:2] == ["a&lt;b", "feature 138"]
    assert chart.figure["data"][0]["x"] == list(range(38, 38 - charts.MOST_FEATURES, -1))
    assert "kept 3 (blue) of 40 features" in chart.caption
    json.dumps(chart.figure, allow_nan=False)


def test_durations():
    expected = {0.0004: "0 s", 0.254: "0.25 s", 42.4: "42 s", 59.7: "1 min 0 s", 185: "3 min 5 s", 7830: "2 h 10 min"}
    assert {seconds: duration(seconds) for seconds in expected} == expected
