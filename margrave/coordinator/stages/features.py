"""MI-Relief: rank the features, choose how many to keep, and narrow the table to them."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from margrave.coordinator.methods.params.svm import SvmParams
from margrave.coordinator.run import Run
from margrave.coordinator.stages.pool import LEAST_ROWS, draw_pool
from margrave.coordinator.stages.posing import pose
from margrave.coordinator.stages.sampling import subset
from margrave.storage.values import Dataset, Facts, Stored
from margrave.workers import relief
from margrave.workers.columns import choose_features, narrow_chunk, pooled_variance
from margrave.workers.trials import Split, compare_trials, try_features

POOL_ROWS, HELD_ROWS = 10_000, 4000
TIME_SHARE = 0.3
NEIGHBOURS = 10
LEAST_PROBES, PROBE_CELLS = 2000, 10**10
PENALTIES = (0.0, 0.1, 1.0)
EVIDENCE = 2.0
"""The standard errors by which fewer features must beat all of them."""
HARMLESS = 0.001
"""A loss of accuracy that is worth fewer features; but not before tuning, which may find a use for the others."""


class Selection(NamedTuple):
    data: Dataset
    chosen: Facts
    why: str
    kept: Stored | None = None
    """Its part ``kept`` has the ``columns``. None if all are kept."""
    chunks: Sequence[Stored] = ()
    """To discard once the model is made."""


def select_features(run: Run, data: Dataset, params: SvmParams) -> Selection:
    """``features_kept`` and ``relief_penalty``, where not given, are chosen on held-out rows."""
    run = run.scope("features")
    everything = {"select_features": False, "features_kept": None}
    with run.timed(TIME_SHARE) as timed:
        pool = draw_pool(run, data, max(POOL_ROWS, _probes(data, params)))
        weights = mi_relief(run, data, params, pool)
        timed.progress(0.3)
        features, kept, penalty = weights.facts["features"], params.features_kept, params.relief_penalty
        why = "that number was set" if kept else "there are too few rows or features to choose"
        if (kept is None or penalty is None) and pool.facts["rows"] >= LEAST_ROWS and features > (kept or 1):
            kept, penalty, why = _validate(run, data, params, pool, features)
        kept, penalty = min(kept or features, features), penalty or 0.0
        [choice] = run.map("choose", choose_features, [{"weights": weights["weights"]}], kept=kept, penalty=penalty)
        fewer = 0 < kept < (data.features if params.features_kept else features)
        why = f"Kept {f'the best {kept:,} of' if fewer else 'all'} {data.features:,} features: {why}."
        run.note("choose", kept=kept if fewer else data.features, dropped=data.features - kept if fewer else 0, why=why)
        run.discard([pool, weights])
    if timed.cut:
        return Selection(data, everything, "Kept all features: there was no time to choose.")
    if not fewer:
        return Selection(data, everything, why)
    chunks = run.map("narrow", narrow_chunk, [{"chunk": chunk} for chunk in data.chunks], kept=choice["kept"])
    variance = pooled_variance(data.chunk_rows, [chunk.facts["moments"] for chunk in chunks])
    narrowed = replace(subset(data, chunks), features=kept, variance=variance)
    return Selection(narrowed, {"features_kept": kept, "relief_penalty": penalty}, why, choice, chunks)


def mi_relief(run: Run, data: Dataset, params: SvmParams, pool: Stored) -> Stored:
    """Weigh the features with probes from the pool and their neighbours in the whole table."""
    chunks, k = [{"chunk": chunk} for chunk in data.chunks], params.relief_neighbours or NEIGHBOURS
    extents = run.map("extent", relief.measure_extent, chunks)
    call = {"pool": pool["pool"], "extents": [own["extent"] for own in extents if own.parts]}
    [sampled] = run.map("probes", relief.choose_probes, [call], count=_probes(data, params), per_probe=data.classes * k)
    probes = sampled["probes"]
    found = run.map("neighbours", relief.find_neighbours, chunks, probes=probes, classes=data.classes, k=k)
    call = {"found": [own["neighbours"] for own in found], "probes": probes}
    [nearest] = run.map("nearest", relief.merge_neighbours, [call], **_classes(data, params))
    sums = run.map("differences", relief.sum_differences, chunks, probes=probes, neighbours=nearest["neighbours"])
    call = {"sums": [own["sums"] for own in sums], "probes": probes, "pool": pool["pool"]}
    [weights] = run.map("weights", relief.weigh_features, [call])
    run.discard([*extents, sampled, *found, nearest, *sums])
    return weights


def _validate(run: Run, data: Dataset, params: SvmParams, pool: Stored, features: int) -> tuple[int, float, str]:
    """Halve the features again and again; then try each penalty about the best number; then compare with all."""
    split = Split.of(pool.facts["rows"], POOL_ROWS, HELD_ROWS)
    shared = {"pool": pool["pool"], "split": list(split)}
    folds = [
        {"fold": fold, "count": _probes(data, params), "k": params.relief_neighbours or NEIGHBOURS}
        for fold in range(split.folds)
    ]
    weights = run.map("folds", relief.weigh_fold, folds, **shared, **_classes(data, params))
    shared |= {"problem": pose(data, params).to_json(), "gamma": params.gamma}
    tried: dict[tuple[int, float], Stored] = {}

    def best_of(name: str, counts: list[int], penalties: tuple[float, ...]) -> tuple[int, float]:
        new = [own for own in dict.fromkeys((k, p) for k in counts for p in penalties) if own not in tried]
        if calls := [{"kept": kept, "penalty": penalty} for kept, penalty in new]:
            trials = run.map(name, try_features, calls, weights=[own["weights"] for own in weights], **shared)
            tried.update(zip(new, trials, strict=True))
        return max((own for own in tried if own[0]), key=lambda own: (tried[own].facts["accuracy"], -own[0], -own[1]))

    penalties = PENALTIES if params.relief_penalty is None else (params.relief_penalty,)
    if params.features_kept:
        kept, penalty = best_of("penalties", [params.features_kept], penalties)
        why = "that number was set"
    else:
        ratio = max(2, features ** (1 / 8))
        counts = [round(features / ratio**power) for power in range(1, 9)]
        kept, _ = best_of("counts", [0, features * 3 // 4, *filter(None, counts)], penalties[:1])
        around = [min(max(round(kept * ratio**power), 1), features - 1) for power in (-0.4, 0, 0.4)]
        kept, penalty = best_of("penalties", around, penalties)
        best, whole = tried[kept, penalty], tried[0, penalties[0]]
        [compared] = run.map("compare", compare_trials, [{"trial": best["trial"], "other": whole["trial"]}])
        gain, error = compared.facts["advantage"]
        ours, theirs = (f"{own.facts['accuracy']:.2%}" for own in (best, whole))
        why = f"with a penalty of {penalty:g}, {ours} of held-out rows right against {theirs} with all"
        if gain - EVIDENCE * error <= (0 if params.tune else -HARMLESS):
            kept, why = features, f"{theirs} of held-out rows right, and {ours} with the best {kept:,} is no sure gain"
    run.discard([*weights, *tried.values()])
    return kept, penalty, why


def _probes(data: Dataset, params: SvmParams) -> int:
    """More where they are cheap: each costs a pass over the table."""
    return params.relief_rows or min(max(PROBE_CELLS // (data.rows * (data.features + 8)), LEAST_PROBES), POOL_ROWS)


def _classes(data: Dataset, params: SvmParams) -> dict[str, Any]:
    return {"priors": list(data.class_weights), "factors": list(pose(data, replace(params, C=1.0)).costs)}
