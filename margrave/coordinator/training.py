"""A job that trains a model."""

import logging
import secrets
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import asdict
from typing import Any

from margrave.coordinator.jobs import Outcome, new_job_id, output_here, output_record, store_model
from margrave.coordinator.methods import METHODS
from margrave.coordinator.recorded import RecordedRun
from margrave.errors import InputError, MargraveError, printable, redact
from margrave.storage.datasets import Prepared, fingerprint, prepare
from margrave.storage.site import Site, model_folder
from margrave.storage.spec import DataSpec

log = logging.getLogger(__name__)


def submit(
    site: Site,
    spec: DataSpec,
    method: str,
    params: Any,
    *,
    probability: bool = False,
    output: str | None = None,
    holder: str | None = None,
    tell: Callable[[str], None] = lambda note: None,
) -> str:
    """Store the data's chunks and add the job, which then needs none of the user's files. Returns its id.

    The job is queued, or else belongs to ``holder``. ``tell`` hears how the files were read.
    """
    if spec.seed >= 2**63:
        raise InputError("--seed must be below 2^63")
    started = time.monotonic()
    mark = fingerprint(spec)
    site.sign()
    prepared = _dataset(site, spec, mark)
    for note in prepared.notes:
        tell(note)
    job_id = new_job_id()
    site.ledger.jobs.add(
        job_id,
        holder,
        site.settings.lease_seconds,
        kind="train",
        method=method,
        source=printable(redact(", ".join(spec.paths))),
        rows=prepared.train.rows,
        params=asdict(params),
        seed=spec.seed,
        seconds=time.monotonic() - started,
        dataset=prepared.prefix,
        output=output and output_record(output),
        inputs={
            "prepared": prepared.to_json(),
            "probability": probability,
            "spec": spec.to_json(),
            "fingerprint": mark,
        },
    )
    return job_id


def perform(run: RecordedRun) -> Outcome:
    from margrave.coordinator.stages.training import train_model
    from margrave.storage import model_file

    job = run.job
    if job.method not in METHODS:
        raise MargraveError(f"this version of Margrave has no method {job.method!r}")
    method = METHODS[job.method]
    prepared = Prepared.from_json(job.inputs["prepared"])
    model, facts = train_model(run, prepared, method.program, method.params(**job.params), job.inputs["probability"])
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
