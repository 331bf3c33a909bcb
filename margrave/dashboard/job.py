"""Everything on a job's page."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from margrave.coordinator.contents import Names
from margrave.dashboard import cascade, charts
from margrave.dashboard.plots import Chart
from margrave.dashboard.timeline import timeline
from margrave.storage import details, queries
from margrave.storage.site import Site
from margrave.storage.values import FEATURE_WEIGHTS, SWARM
from margrave.wording import Record

MOST_ROUNDS = 200
"""The rounds that the table lists, unless all are asked for."""
_JOB_OPTIONS = ("probability", "time_limit", "placement")


def job_page(site: Site, job_id: str, all_rounds: bool) -> dict[str, Any]:
    database = site.database
    job, rounds = queries.job_status(database, job_id), queries.list_rounds(database, job_id)
    inputs = site.ledger.jobs.get(job_id).inputs
    fitting = _of_the_fit(rounds)
    reasons = [f"{step['path']}: {step['facts']['why']}" for step in fitting if "why" in step["facts"]]
    return {
        "job": job,
        "notes": inputs.get("prepared", {}).get("notes") or job.get("notes"),
        "asked": job["params"] | {name: inputs.get(name) or None for name in _JOB_OPTIONS} | {"seed": job["seed"]},
        "current": next((step for step in rounds if step["seconds"] is None), None),
        "choices": job.get("choices") or reasons,
        "charts": [chart for chart in _charts(site, job, fitting) if chart],
        "failures": queries.list_failures(database, job_id),
        "rounds": rounds if all_rounds else rounds[-MOST_ROUNDS:],
        "held": details.list_held(database, job_id),
    }


def _of_the_fit(records: Sequence[Record]) -> list[Record]:
    """Without those of the further fits that calibrate probabilities."""
    return [record for record in records if not record["path"].startswith(details.CALIBRATION)]


def _charts(site: Site, job: Record, rounds: Sequence[Record]) -> Iterator[Chart | None]:
    def parts(name: str) -> list[Record]:
        return _of_the_fit(details.list_parts(site.database, job["job"], name))

    yield timeline(details.list_spans(site.database, job["job"]))
    yield cascade.cascade(details.list_support_sets(site.database, job["job"], cascade.MOST_ROUNDS, cascade.MOST_TASKS))
    yield charts.convergence(rounds, job["params"].get("tol"))
    yield charts.layers(rounds, job.get("layers"))
    yield charts.validation(rounds)
    yield charts.swarm([(part, site.load(part["ref"])) for part in parts(SWARM)])
    if weights := parts(FEATURE_WEIGHTS):
        path = weights[0]["path"]  # later rounds weigh what the first one left, or what a forest made of it
        pieces = [site.load(part["ref"]) for part in weights if part["path"] == path]
        table = {name: np.concatenate([piece[name] for piece in pieces]) for name in pieces[0]}
        names = Names(site, job["job"])
        yield charts.feature_weights(path, table, lambda feature: names.feature(path, feature))
