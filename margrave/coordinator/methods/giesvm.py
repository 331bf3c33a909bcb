"""GIESVM-MR (Mao, Zhang and Lu): clean noise (NC), keep the rows near borders (GDC), and bag SVMs of those."""

from margrave.algorithms import memory
from margrave.coordinator.methods.params.giesvm import GiesvmParams
from margrave.coordinator.run import Run
from margrave.coordinator.stages.cascading import Cascade
from margrave.coordinator.stages.cleaning import choose_strength, profile, sift
from margrave.coordinator.stages.posing import assemble, pose
from margrave.coordinator.stages.preparation import prepared
from margrave.coordinator.stages.rough import hedged, rough_fit
from margrave.models.bagged import BaggedSvm
from margrave.models.svm import Svm
from margrave.storage.values import Dataset, Facts, Ref
from margrave.workers.calling import Task
from margrave.workers.giesvm.fitting import HEARINGS, fit_bag
from margrave.workers.giesvm.sifting import drop_noise, granulate, mark_noise

PUBLISHED_BAGS = 5


def fit(run: Run, data: Dataset, params: GiesvmParams) -> tuple[Svm | BaggedSvm, Facts]:
    return (_published if params.as_published else _repaired)(run, data, params)


def _published(run: Run, data: Dataset, params: GiesvmParams) -> tuple[Svm | BaggedSvm, Facts]:
    cascade, bagged, choices = Cascade(run, data, params), None, []
    with run.timed() as timed:
        chunks = [own["chunk"] for own in cascade.deal(len(data.chunks))]
        stages: list[tuple[str, Task, Facts]] = [
            ("gdc", granulate, {"most_rows": params.granule_rows, "literal": True})
        ]
        if params.noise_margin != "off":
            cascade.spent.append(known := profile(run, data))
            stages.insert(0, ("nc", drop_noise, {"profile": known["profile"]}))
        for name, task, shared in stages:
            cascade.spent += (sifted := sift(run.scope(name), task, chunks, **shared))
            if len({label for own in sifted for label in own.facts["classes"]}) > 1:
                chunks = [own["chunk"] for own in sifted if own.facts["kept"]]
            else:
                choices.append(f"{name.upper()} was passed over, since it left fewer than two classes.")
        timed.progress(0.2)
        bagged = _bag(run, data, params, params.bags or PUBLISHED_BAGS, chunks, None)
    memory.release()
    run.discard(cascade.spent)
    if bagged is None or timed.cut:
        return rough_fit(run, data, params)
    return bagged[0], bagged[1] | {"choices": choices}


def _repaired(run: Run, data: Dataset, params: GiesvmParams) -> tuple[Svm | BaggedSvm, Facts]:
    """NC only names suspects, whom the SVM may pardon; GDC only says where to start."""
    cascade, bagged, known = Cascade(run, data, params), None, None
    margin, bags = "off" if params.noise_margin == "auto" else params.noise_margin, params.bags or 1
    choices = ["NC and bagging were not validated, for lack of time."]
    with run.timed(0.25):
        if params.noise_margin != "off":
            cascade.spent.append(known := profile(run, data))
        margin, bags, choices = choose_strength(run, data, params, known)
    margin = margin if known else "off"
    with run.timed() as timed:
        chunks = [own["chunk"] for own in cascade.deal(len(data.chunks))]
        if known and margin != "off":
            shared = {"profile": known["profile"], "neighbours": params.noise_neighbours, "problem": cascade.problem}
            cascade.spent += (marked := sift(run.scope("nc"), mark_noise, chunks, **shared))
            chunks = [own["chunk"] for own in marked]
        cascade.spent += (
            kept := sift(run.scope("gdc"), granulate, chunks, most_rows=params.granule_rows, literal=False)
        )
        cascade.solve(run.scope("pass", 1), "solve", [[own["chunk"] for own in kept]])
        cascade.take_back(chunks)
        for _ in range(0 if margin == "off" else HEARINGS):
            cascade.take_back(chunks, pardon=float(margin))
        if bags > 1:
            cascade.converged = False
            bagged = _bag(run, data, params, bags, chunks, [own["state"] for own in cascade.checks.values()])
        else:
            cascade.feed_back(chunks, timed)
    svm, facts = cascade.conclude(timed)
    facts |= {"noise_rows": cascade.noise, "chosen": {"noise_margin": margin, "bags": bags}, "choices": choices}
    return (bagged[0], facts | bagged[1]) if bagged and not timed.cut else (svm, facts)


def _bag(
    run: Run, data: Dataset, params: GiesvmParams, bags: int, chunks: list[Ref], states: list[Ref] | None
) -> tuple[BaggedSvm, Facts]:
    problem = pose(data, params)
    fits = run.map("bags", fit_bag, [{}] * bags, chunks=chunks, states=states, problem=problem.to_json())
    model = BaggedSvm([assemble(run, problem, [own], own["verdict"]) for own in fits], params.as_published)
    facts = {"kkt_gap": max(own.facts["kkt_gap"] for own in fits), "support_vectors": model.support_vectors}
    run.note("bags", **facts)
    return model, facts | {"converged": all(own.facts["converged"] for own in fits)}


program = prepared(hedged(fit))
