"""The stages before the cascade: FS-NRS chooses among the columns, and S-RSEE scans them."""

from collections.abc import Sequence
from typing import Any

from margrave.algorithms.forest.bagging import Kind
from margrave.coordinator.methods.params.deep_forest import DeepForestParams
from margrave.coordinator.run import Run
from margrave.coordinator.stages.forest.binning import Tables
from margrave.coordinator.stages.forest.layers import Recipe
from margrave.storage.values import Ref, Stored
from margrave.workers.forest.selection import judge_trials, plan_scan, select_columns, try_scan, try_selection

SHARES = (1, 1 / 4, 1 / 16, 1 / 64)
FEWEST_COLUMNS, FEWEST_ROWS = 32, 100
"""Below these, a stage is not even tried."""
DISTINCT = 0.8


def select(run: Run, tables: Tables, bins: Ref, params: DeepForestParams, choices: list[str]) -> Stored | None:
    """FS-NRS, or None for all columns."""
    switch, share, why = params.switch("fs_nrs"), params.nrs_share, "as asked"
    if switch == "off" or not tables.width or (switch == "auto" and not _worth_trying(tables, tables.width)):
        return None
    shared: dict[str, Any] = {"table": tables.parts[0]["table"], "classes": tables.classes}
    shared |= {"radius": params.nrs_radius, "redundancy": params.nrs_redundancy}
    if switch == "auto":
        shares = [share for share in SHARES if share * tables.width >= 4]
        best, why = _judge(run, run.map("try", try_selection, [{"share": share} for share in shares], **shared))
        if not best:
            choices.append(f"FS-NRS keeps all features: {why}.")
            return None
        share = shares[best]
    [chosen] = run.map(
        "select", select_columns, [{"share": share, "careful": not params.as_published}], bins=bins, **shared
    )
    run.note("select", **chosen.facts, why=why)
    choices.append(f"FS-NRS keeps {chosen.facts['kept']:,} of {tables.width:,} features: {why}.")
    return chosen


def plan(
    run: Run, tables: Tables, inputs: Ref, count: int, params: DeepForestParams, choices: list[str]
) -> tuple[list[Recipe], Ref] | None:
    """The forests of S-RSEE over the ``count`` columns ``inputs``, and the cascade's inputs after it; or None."""
    switch = params.switch("s_rsee")
    if switch == "off" or not count or (switch == "auto" and not _worth_trying(tables, count)):
        return None
    shared = {"inputs": inputs, "classes": tables.classes, "width": params.scan_width}
    if switch == "auto":
        calls = [{"pieces": 0}, {"pieces": params.scan_pieces}]
        trials = run.map("try", try_scan, calls, table=tables.parts[0]["table"], **shared)
        best, why = _judge(run, trials)
        if best and trials[best].facts["distinct"] < DISTINCT:
            best, why = 0, "so many rows are equal within a slice that their class vectors would give their labels away"
        choices.append(f"S-RSEE is {'on' if best else 'off'}: {why}.")
        if not best:
            return None
    call = {"first": tables.width, "repeats": params.scan_repeats, "pieces": params.scan_pieces}
    [sets] = run.map("plan", plan_scan, [call], keep_raw=not params.as_published, **shared)
    kinds = [Kind(*kind) for kind in sets.facts["kinds"]]
    return [Recipe(kind, sets[str(number)], tables.width) for number, kind in enumerate(kinds)], sets["inputs"]


def _worth_trying(tables: Tables, columns: int) -> bool:
    return columns >= FEWEST_COLUMNS and tables.rows[0] >= FEWEST_ROWS


def _judge(run: Run, trials: Sequence[Stored]) -> tuple[int, str]:
    """The best trial, where the first is without the stage; and why."""
    [verdict] = run.map("judge", judge_trials, [{"trials": [trial["trial"] for trial in trials]}])
    run.discard(trials)
    best, (without, *others) = verdict.facts["best"], verdict.facts["scores"]
    score = others[best - 1] if best else max(others)
    why = f"in a trial, {score:.1%} of held-out rows were right with it and {without:.1%} without"
    why += "" if best else ", which is no sure gain"
    run.note("judge", score=score if best else without, why=why)
    return best, why
