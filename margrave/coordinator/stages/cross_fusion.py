"""The cross-fusion cascade CFCPSVM, whose two halves feed each other in place of a KKT check."""

from margrave.coordinator.methods.params.svm import SvmParams
from margrave.coordinator.run import Run
from margrave.coordinator.stages.cascading import LITERAL, QUICK, Cascade
from margrave.models.svm import Svm
from margrave.storage.values import SUPPORT, Dataset, Facts, Ref, Stored
from margrave.workers.cascade.sets import compare_sets


def cross_fuse(
    run: Run,
    data: Dataset,
    params: SvmParams,
    blocks: int = 4,
    settled: int = 0,
    passes: int = 5,
    whole: Dataset | None = None,
) -> tuple[Svm, Facts]:
    """Solve ``data`` in blocks, for up to ``passes`` passes, or until each half changes by under ``settled`` rows.

    With ``whole``, its rows that break the margin are then taken back, which ends at its optimum. Without, no row
    outside the last solve is checked, and ``converged`` and ``kkt_gap`` speak of that solve alone.
    """
    cascade = Cascade(run, data if data.chunks or not whole else whole, params, QUICK if whole else LITERAL)
    with run.timed() as timed:
        halves = _fuse(cascade, [own["chunk"] for own in cascade.deal(blocks)], settled, passes)
        [top] = cascade.solve(run, "fuse", [[half["set"] for half in halves]])
        run.discard(halves)
        if whole:
            cascade.data = whole
            cascade.feed_back(whole.chunks, timed)
        else:
            cascade.accept(top)
    return cascade.conclude(timed)


def _fuse(cascade: Cascade, blocks: list[Ref], settled: int, passes: int) -> list[Stored]:
    """Returns the support sets of the two halves: SV5 and SV6."""
    middle = (len(blocks) + 1) // 2
    sides = [side for side in (range(middle), range(middle, len(blocks))) if side]
    step, digest = cascade.run.scope("pass", 1), None
    leaves: list[Stored] = []
    halves: list[Stored] = []
    while True:
        crossed = [leaves[middle:] if at < middle else leaves[:middle] for at in range(len(blocks))]
        groups = [[*(own["set"] for own in others), block] for block, others in zip(blocks, crossed, strict=True)]
        earlier, leaves = leaves, cascade.solve(step, "leaves", groups)
        before, halves = halves, cascade.solve(step, "layer-1", [[leaves[at]["set"] for at in side] for side in sides])
        done = cascade.passes >= passes or len(sides) == 1
        if before:
            call = {"before": [own[SUPPORT] for own in before], "after": [own[SUPPORT] for own in halves]}
            [change] = step.map("compare", compare_sets, [call])
            step.note("compare", changed=sum(change.facts["changed"]))
            done |= max(change.facts["changed"]) < max(settled, 1) or change.facts["digest"] == digest
            digest = change.facts["digest"]
        step.discard([*earlier, *before, *(leaves if done else [])])
        if done:
            return halves
        step = cascade.next_pass()
