"""A job that trains a model."""

import logging
import secrets
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import asdict
from typing import Any

from margrave.coordinator.jobs import Outcome, new_job_id, output_here, output_record, store_model
from margrave.coordinator.methods import METHODS
from margrave.coordinator.recorded import RecordedRun
from margrave.coordinator.run import Program
from margrave.coordinator.schedule import check_time_limit
from margrave.errors import InputError, MargraveError, printable, redact
from margrave.storage.datasets import Prepared, fingerprint, prepare
from margrave.storage.ledger.jobs import Job
from margrave.storage.site import Site, model_folder
from margrave.storage.spec import DataSpec

log = logging.getLogger(__name__)


def submit(
    site: Site, spec: DataSpec, method: str, params: Any, *, tell: Callable[[str], None] = lambda note: None, **how: Any
) -> str:
    """Store the data's chunks and add the job, which then needs none of the user's files. Returns its id.

    ``tell`` hears how the files were read. The other options are those of ``add_job``.
    """
    check_time_limit(how.get("time_limit"))
    started = time.monotonic()
    mark = fingerprint(spec)
    prepared = read_dataset(site, spec, mark, tell)
    how |= {"seconds": time.monotonic() - started, "inputs": {"spec": spec.to_json(), "fingerprint": mark}}
    return add_job(site, prepared, method, params, seed=spec.seed, source=", ".join(spec.paths), **how)


def read_dataset(site: Site, spec: DataSpec, mark: str, tell: Callable[[str], None]) -> Prepared:
    """The files as stored chunks. ``mark`` is their fingerprint."""
    if spec.seed >= 2**63:
        raise InputError("--seed must be below 2^63")
    site.sign()
    prepared = _dataset(site, spec, mark)
    for note in prepared.notes:
        tell(note)
    return prepared


def add_job(
    site: Site,
    prepared: Prepared,
    method: str,
    params: Any,
    *,
    seed: int,
    source: str,
    probability: bool = False,
    time_limit: float | None = None,
    placement: str | None = None,
    output: str | None = None,
    holder: str | None = None,
    seconds: float = 0.0,
    inputs: Mapping[str, Any] | None = None,
) -> str:
    """Add a job on stored chunks, and return its id. It is queued, or else belongs to ``holder``."""
    job_id = new_job_id()
    asked = {"probability": probability, "time_limit": time_limit, "placement": placement}
    site.ledger.jobs.add(
        job_id,
        holder,
        site.settings.lease_seconds,
        kind="train",
        method=method,
        source=printable(redact(source)),
        rows=prepared.train.rows,
        params=asdict(params),
        seed=seed,
        seconds=seconds,
        dataset=prepared.prefix,
        output=output and output_record(output),
        inputs={"prepared": prepared.to_json(), **asked, **(inputs or {})},
    )
    return job_id


def recipe(job: Job) -> tuple[Prepared, Program, Any]:
    """A training job's data, program and parameters."""
    if job.method not in METHODS:
        raise MargraveError(f"this version of Margrave has no method {job.method!r}")
    method = METHODS[job.method]
    return Prepared.from_json(job.inputs["prepared"]), method.program, method.params(**job.params)


def perform(run: RecordedRun) -> Outcome:
    from margrave.coordinator.stages.training import train_model
    from margrave.storage import model_file

    job = run.job
    model, facts = train_model(run, *recipe(job), job.inputs["probability"])
    # The key is this holder's own: one that wakes after a takeover must not replace the committed model.
    stored = store_model(run.site, f"{model_folder(job.id)}/{secrets.token_hex(4)}", model)
    if path := output_here(job):
        try:
            model_file.save(model, path)
            facts = facts | {"written": path}
        except MargraveError as error:  # the model is kept, and whoever waits for the job tries too
            log.warning("%s", error)
    return Outcome(facts, stored)


def _dataset(site: Site, spec: DataSpec, mark: str) -> Prepared:
    """The chunks of an earlier job, if the files and the options are the same; or else new ones."""

    def size(prefix: str) -> int:
        return sum(size for _, size, _ in site.blobs.list_below(prefix))

    earlier = site.ledger.datasets.reuse(mark)
    if earlier and size(earlier.prefix) == earlier.bytes:
        return Prepared.from_json(earlier.prepared)
    prefix = f"datasets/{secrets.token_hex(8)}"
    try:
        prepared = prepare(spec, site.blobs, prefix)
    except BaseException:
        with suppress(MargraveError):
            site.blobs.delete_below(prefix)
        raise
    site.ledger.datasets.add(prefix, mark, size(prefix), prepared.to_json())
    return prepared
