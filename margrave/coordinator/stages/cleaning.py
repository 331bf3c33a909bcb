"""The rounds of GIESVM-MR that come before its SVMs: measuring the table, sifting rows, and choosing how hard."""

from collections.abc import Sequence
from typing import Any

from margrave.coordinator.methods.params.giesvm import GiesvmParams
from margrave.coordinator.run import Run
from margrave.coordinator.stages.posing import pose
from margrave.coordinator.stages.sampling import draw
from margrave.storage.values import Dataset, Facts, Ref, Stored
from margrave.workers.calling import Task
from margrave.workers.giesvm.fitting import try_strength
from margrave.workers.giesvm.sifting import count_occurrences, find_centres, mark_noise, sum_classes, weigh_features

BAGS = 9
MARGINS = (0.9, 0.5)
"""The gentlest cleaning first. At 1, noise would stay: an SVM that has learnt some of it is level at y f = -1."""
LEAST_ROWS = 400
TRIAL_ROWS, HELD_ROWS = (3000, 12_000), (10_000, 20_000)
ERRORS = 2.0
"""The standard errors of a gain that are put down to luck."""
MOST_LOSS, MOST_RECALL_LOSS, LEAST_BAGGING_GAIN = 0.001, 0.01, 0.002


def profile(run: Run, data: Dataset) -> Stored:
    """Its part ``profile`` has the class centres and the features' entropy weights."""
    step, calls = run.scope("nc"), [{"chunk": chunk} for chunk in data.chunks]
    sums = step.map("sums", sum_classes, calls, classes=data.classes)
    [centres] = step.map("centres", find_centres, [{"sums": [own["sums"] for own in sums]}])
    counts = step.map("occurrences", count_occurrences, calls, centres=centres["centres"])
    call = {"counts": [own["counts"] for own in counts], "centres": centres["centres"]}
    [weighed] = step.map("weights", weigh_features, [call])
    step.discard([*sums, centres, *counts])
    return weighed


def sift(step: Run, task: Task, chunks: Sequence[Ref], **shared: Any) -> list[Stored]:
    """A round that keeps some rows of each chunk."""
    sifted = step.map("sift", task, [{"chunk": chunk} for chunk in chunks], **shared)
    step.note("sift", **{name: sum(own.facts[name] for own in sifted) for name in ("kept", "dropped")})
    return sifted


def choose_strength(
    run: Run, data: Dataset, params: GiesvmParams, known: Stored | None
) -> tuple[float | str, int, list[str]]:
    """The noise margin and the bags, where ``params`` leaves them open, and why.

    SVMs of a sample are compared on other rows. Cleaning saves time, and is used if it surely loses little. Bagging
    costs time, and is used if it surely gains.
    """
    margin, bags = "off" if params.noise_margin == "auto" else params.noise_margin, params.bags or 1
    if params.noise_margin != "auto" and params.bags:
        return margin, bags, []
    if data.rows < LEAST_ROWS:
        return margin, bags, [f"NC and bagging were not validated, since that takes {LEAST_ROWS} rows."]
    step, problem = run.scope("trial"), pose(data, params).to_json()
    size = min(max(TRIAL_ROWS[0], data.rows // 4), TRIAL_ROWS[1], data.rows * 6 // 10)
    sample, held = spent = draw(step, "sample", data, [size, min(max(HELD_ROWS[0], data.rows // 8), HELD_ROWS[1])])
    if not held.facts["rows"]:
        return margin, bags, ["NC and bagging were not validated, since too few rows have any weight."]
    if known:
        shared = {"profile": known["profile"], "neighbours": params.noise_neighbours, "problem": problem}
        [sample] = step.map("nc", mark_noise, [{"chunk": sample["chunk"]}], **shared)

    def attempt(name: str, calls: list[Facts], rival: Stored | None) -> list[Stored]:
        shared = {"sample": sample["chunk"], "held": held["chunk"], "rival": rival and rival["guesses"]}
        spent.extend(trials := step.map(name, try_strength, calls, **shared, problem=problem))
        return trials

    [best], choices = attempt("plain", [{"margin": margin, "bags": 1}], None), []
    if params.noise_margin == "auto":
        trials = attempt("margins", [{"margin": own, "bags": 1} for own in MARGINS], best)
        safe = [own for own in trials if _least(own) > -MOST_LOSS and own.facts["recall_gain"] > -MOST_RECALL_LOSS]
        if safe:
            most = max(own.facts["gain"] - own.facts["error"] / 2 for own in safe)
            best = next(own for own in safe if own.facts["gain"] >= most)
            margin = MARGINS[trials.index(best)]
            choices.append(f"NC drops suspect rows beyond a margin of {margin:g}: {_figures(best)}.")
        else:
            choices.append(f"NC is off: its safest setting gave {_figures(max(trials, key=_least))}.")
        step.note("margins", score=best.facts["score"], why=choices[-1])
    if not params.bags:
        [trial] = attempt("bagging", [{"margin": margin, "bags": BAGS}], best)
        bags, best = (BAGS, trial) if _least(trial) > LEAST_BAGGING_GAIN else (1, best)
        choices.append(f"Bagging is {'on' if bags > 1 else 'off'}: {BAGS} bags gave {_figures(trial)}.")
        step.note("bagging", score=best.facts["score"], why=choices[-1])
    step.discard([*spent, sample])
    return margin, bags, choices


def _least(trial: Stored) -> float:
    return float(trial.facts["gain"] - ERRORS * trial.facts["error"])


def _figures(trial: Stored) -> str:
    gain, error, recall = (100 * trial.facts[name] for name in ("gain", "error", "recall_gain"))
    return f"{gain:+.2f} points on validation rows (standard error {error:.2f}), and {recall:+.2f} in mean recall"
