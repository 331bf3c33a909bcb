"""RBFO-PSVM (Hu, Wang, Mao and Liu 2022): MI-Relief, the MR-HBFO swarm, KCS and the cross-fusion cascade."""

import math
from dataclasses import replace

from margrave.algorithms.swarm import step_size
from margrave.coordinator.methods.params.rbfo_psvm import RbfoPsvmParams
from margrave.coordinator.run import Run
from margrave.coordinator.stages.cross_fusion import cross_fuse
from margrave.coordinator.stages.pool import draw_pool
from margrave.coordinator.stages.preparation import on_selected_features, reporting
from margrave.coordinator.stages.rough import hedged
from margrave.coordinator.stages.sampling import subset
from margrave.coordinator.stages.search import Search, Tuned
from margrave.coordinator.stages.tuning import TIME_SHARE, pool_rows, search_box, tune
from margrave.models.predictors import Predictor
from margrave.storage.values import Dataset, Facts, Stored
from margrave.workers.candidates import find_centres, keep_candidates
from margrave.workers.foraging import scatter, wander
from margrave.workers.trials import Split

# What --as-published takes where the options say nothing. The paper gives the range and leaves the rest open.
RANGE = (-8.0, math.log2(20))
STEP = (2.0, 0.25)
FITNESS_WEIGHT = 0.9
FEATURES_KEPT = 0.75
PASSES = 5

REPAIRED_PASSES = 2
"""The default crosses the halves once, since the check of all rows that follows does the rest for less."""


def program(run: Run, data: Dataset, params: RbfoPsvmParams) -> tuple[Predictor, Facts]:
    if params.as_published and (params.select_features or params.features_kept):
        params = replace(
            params,
            features_kept=params.features_kept or math.ceil(FEATURES_KEPT * data.features),
            relief_penalty=1.0 if params.relief_penalty is None else params.relief_penalty,
            relief_neighbours=params.relief_neighbours or 1,
        )
    return on_selected_features(_search_and_fuse)(run, data, params)


def _search_and_fuse(run: Run, data: Dataset, params: RbfoPsvmParams) -> tuple[Predictor, Facts]:
    """By default the cascade ends by taking back the rows that break the margin, and so at the exact optimum."""
    search = forage if params.as_published else tune
    tuned = search(run, data, params) if params.tune else Tuned({}, "KCS is off, since it needs the search's fits.")

    def fuse(run: Run, data: Dataset, params: RbfoPsvmParams) -> tuple[Predictor, Facts]:
        kept, why = kcs(run.scope("kcs"), data, params, tuned)
        rows = subset(data, kept) if kept else data
        passes, whole = (PASSES, None) if params.as_published else (REPAIRED_PASSES, data)
        model, facts = cross_fuse(run, rows, params, params.fusion_blocks, params.fusion_settled, passes, whole)
        run.discard(kept)
        return model, reporting(facts, {}, why)

    chosen: Facts = tuned.chosen | {"tune": False}
    model, facts = (fuse if params.as_published else hedged(fuse))(run, data, replace(params, **chosen))
    run.discard(tuned.held)
    return model, reporting(facts, chosen, tuned.why)


def forage(run: Run, data: Dataset, params: RbfoPsvmParams) -> Tuned:
    """The paper's three loops. An SVM is fitted only on leaving the chemotaxis loop, which is therefore one task."""
    run, search = run.scope("tune"), Search(data, params, FITNESS_WEIGHT)
    with run.timed(TIME_SHARE) as timed:
        if rows := search.begin(draw_pool(run, data, pool_rows(data))):
            split = Split.of(rows, rows, rows)._replace(folds=1)
            box = [[end] * len(search_box(data, params)[0]) for end in RANGE]
            [first] = run.map("scatter", scatter, [{"box": box, "bacteria": params.bacteria, "even": False}])
            for dispersal in range(1, params.dispersals + 1):
                for generation in range(1, params.reproductions + 1):
                    search.step(
                        run.scope("dispersal", dispersal).scope("generation", generation),
                        split,
                        wander,
                        swarm=(search.merged or first)["state"],
                        size=step_size(*STEP, generation, params.reproductions),
                        steps=params.chemotaxis_steps,
                        reproduce=search.merged is not None,
                        disperse=generation == 1 and dispersal > 1,
                    )
                    timed.progress(search.fits / (params.bacteria * params.reproductions * params.dispersals))
            run.discard([first])
    return search.conclude(run)


def kcs(run: Run, data: Dataset, params: RbfoPsvmParams, tuned: Tuned) -> tuple[list[Stored], str]:
    """The chunks of the rows that may be support vectors; none, if the search left no marks or there is no time."""
    if not tuned.marks:
        return [], ""
    with run.timed(0.3):
        call = {**tuned.marks, "marks": params.kcs_marks, "radius": params.kcs_radius, "every": params.as_published}
        [found] = run.map("centres", find_centres, [call])
        radius, chunks = found.facts["radius"], [{"chunk": chunk} for chunk in data.chunks]
        kept = run.map("keep", keep_candidates, chunks, centres=found["centres"], radius=radius)
        run.discard([found])
        rows = sum(own.facts["rows"] for own in kept)
        why = f"KCS kept {rows:,} of {data.rows:,} rows: {found.facts['centres']:,} support vectors of the search"
        why += f" and the rows of their class within {radius:.3g} of them."
        run.note("keep", kept=rows, dropped=data.rows - rows, why=why)
        return kept, why
    return [], ""
