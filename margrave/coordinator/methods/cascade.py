"""The cascade SVM (Graf, Cosatto, Bottou, Durdanovic and Vapnik 2004)."""

from dataclasses import replace

from margrave.coordinator.methods import svm
from margrave.coordinator.methods.params.cascade import CascadeParams
from margrave.coordinator.run import Run
from margrave.coordinator.schedule import Span
from margrave.coordinator.stages.cascading import LITERAL, MOST_PASSES, QUICK, Cascade
from margrave.coordinator.stages.preparation import prepared
from margrave.coordinator.stages.rough import hedged
from margrave.models.svm import Svm
from margrave.storage.values import Dataset, Facts, Ref

LEAST_LEAVES = 4
MANY_CLASSES, SMALL_PAIR = 10, 2500
"""With more classes, and fewer rows in each pair, leaves keep nearly all of their rows: a tree would be waste."""


def fit(run: Run, data: Dataset, params: CascadeParams) -> tuple[Svm, Facts]:
    """Merge support vectors up a tree, and feed the result back until no row left out breaks the margin."""
    if _futile(data, params) and len(data.chunks) == 1 and not params.leaves:
        model, facts = svm.fit(run, data, params)
        return model, facts | {"passes": 1, "taken_back": 0}
    cascade = start(run, data, params)
    with run.timed() as timed:
        climb(cascade, [own["chunk"] for own in cascade.deal(leaf_count(data, params))], params, timed)
    return cascade.conclude(timed)


def start(run: Run, data: Dataset, params: CascadeParams) -> Cascade:
    return Cascade(run, data, params, LITERAL if params.as_published else QUICK)


def leaf_count(data: Dataset, params: CascadeParams) -> int:
    return min(params.leaves or max(len(data.chunks), 1 if _futile(data, params) else LEAST_LEAVES), data.rows)


def _futile(data: Dataset, params: CascadeParams) -> bool:
    return data.classes > MANY_CLASSES and data.pair_rows < SMALL_PAIR and not params.as_published


def climb(cascade: Cascade, chunks: list[Ref], params: CascadeParams, timed: Span) -> None:
    """Reach the optimum of the chunks. As published, each pass climbs the tree; else violators go to the top."""
    fan_in, step = params.fan_in or (2 if params.as_published else 4), cascade.run.scope("pass", 1)
    if len(chunks) == 1:
        cascade.manner = replace(cascade.manner, rough=0.0)
    top = cascade.merge(step, cascade.solve(step, "leaves", [[chunk] for chunk in chunks]), fan_in)
    while params.as_published and cascade.passes < MOST_PASSES and not top.facts["stuck"]:
        timed.progress(1 - 0.7**cascade.passes)
        step = cascade.next_pass()
        checks = cascade.check(step, chunks)
        # Every group holds the current support set, so the dual objective cannot get worse.
        groups = [[top["set"], own["rows"]] for own in checks if own.facts["violators"]]
        if not groups:
            if cascade.absorb(step, checks):
                break
            return
        leaves = cascade.solve(step, "leaves", groups)
        if not any(own.facts["moved"] for own in leaves):
            # With no free row the bias is not pinned, and rows that only narrow its range would come back for ever.
            cascade.top = top
            step.discard([*leaves, *checks])
            break
        step.discard([top, *checks])
        top = cascade.merge(step, leaves, fan_in)
    cascade.feed_back(chunks, timed)


program = prepared(hedged(fit))
