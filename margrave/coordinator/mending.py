"""Making again a blob that was found missing or damaged, so that the job that failed on it can be resumed."""

from collections.abc import Callable

from margrave.errors import InputError, MargraveError
from margrave.storage.blobs import BlobRef, Spoilt
from margrave.storage.datasets import Prepared, fingerprint, prepare
from margrave.storage.ledger.jobs import Job
from margrave.storage.site import Site, is_task_output
from margrave.storage.spec import DataSpec
from margrave.storage.values import Ref


def requeue(site: Site, job: Job, restart: bool, tell: Callable[[str], None]) -> None:
    """Put a failed or cancelled job back in the queue. Where a blob cannot be made again, raise and change nothing."""
    spoilt = BlobRef.from_json(job.spoilt) if job.state == "failed" and job.spoilt else None
    if spoilt and _is_sound(site, spoilt):
        spoilt = None
    if spoilt and not restart and site.ledger.identity() not in site.signatures():
        raise MargraveError(
            f"{site.blobs.url} holds nothing of this ledger. Check MARGRAVE_STORAGE_URL; if the storage is lost for "
            f"good, run `margrave resume {job.id} --restart`"
        )
    if spoilt and spoilt.to_json() == job.inputs.get("model"):
        raise MargraveError(f"the copy of the model in job {job.id} is lost; run `margrave predict` again")
    if (spoilt or restart) and job.dataset:
        _restore_dataset(site, job, tell)
    # The inputs of the task that wrote it have been discarded. What the program itself wrote, a replay writes again.
    if restart := restart or bool(spoilt and is_task_output(spoilt.key)):
        tell("Starting again from the first round.")
    site.ledger.jobs.requeue(job.id, restart)


def _restore_dataset(site: Site, job: Job, tell: Callable[[str], None]) -> None:
    """The same files give the same chunks, so the job's finished rounds stay valid."""
    data = Prepared.from_json(job.inputs["prepared"])
    refs = [data.encoding, *data.train.chunks, *(data.test.chunks if data.test else ())]
    if all(_is_sound(site, ref) for ref in refs):
        return
    if "spec" not in job.inputs:
        raise MargraveError("the job's chunks are spoilt, and they were not read from files; fit again")
    spec = DataSpec.from_json(job.inputs["spec"])
    advice = f"restore {data.prefix} in {site.blobs.url}, or train again"
    try:
        unchanged = fingerprint(spec) == job.inputs["fingerprint"]
    except InputError as error:
        raise MargraveError(f"the job's chunks are spoilt, and {error}; resume where its files are, {advice}") from None
    if not unchanged:
        raise MargraveError(f"the job's chunks are spoilt, and its files have changed; {advice}")
    tell("Reading the files again, to replace the chunks that are missing or damaged.")
    prepare(spec, site.blobs, data.prefix)


def _is_sound(site: Site, ref: Ref) -> bool:
    try:
        site.blobs.read(ref, cache=False)
    except Spoilt:
        return False
    return True
