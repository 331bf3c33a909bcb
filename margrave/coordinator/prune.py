"""Freeing the ledger and the storage of what is no longer needed."""

import logging
import re
import time
from collections import defaultdict
from collections.abc import Collection, Iterator
from dataclasses import dataclass

from margrave.coordinator.jobs import JOB_ID
from margrave.errors import InputError
from margrave.storage import queries
from margrave.storage.ledger.jobs import LIVE
from margrave.storage.site import Site, job_folder, model_folder

log = logging.getLogger(__name__)

GRACE_SECONDS = 3600.0
"""Blobs are written before the row that names them. Any that are younger than this may be about to get one."""

# The storage may hold other people's files too. Only folders named as Margrave names them are ever deleted.
_OURS = re.compile(rf"((jobs|models)/{JOB_ID}|datasets/[0-9a-f]{{16}})(?=/)")


@dataclass(frozen=True)
class Litter:
    kind: str
    name: str
    bytes: int


def prune(
    site: Site, older_than: float, job_ids: Collection[str] = (), models: bool = False, dry_run: bool = False
) -> Iterator[Litter]:
    """Remove jobs that ended ``older_than`` seconds ago, then the datasets and blobs that nothing needs.

    A job that has a model stays, unless ``models`` is set. With ``job_ids``, only those jobs go, whatever their age.
    """
    for job_id in job_ids:
        if (state := site.ledger.jobs.get(job_id).state) in LIVE:
            raise InputError(f"job {job_id} is {state}; cancel it first")
    # Storage is listed before the ledger is read, so that every listed blob that has a row is seen to have one.
    sizes, written = _survey(site)
    jobs, datasets = queries.inventory(site.database, older_than, GRACE_SECONDS)
    needed: set[str | None] = set()

    def remove(kind: str, name: str, *prefixes: str) -> Litter:
        for prefix in () if dry_run else prefixes:
            site.blobs.delete_below(prefix)
        return Litter(kind, name, sum(sizes.pop(prefix, 0) for prefix in prefixes))

    for job in jobs:
        folders = (job_folder(job.id), model_folder(job.id))
        unwanted = job.id in job_ids if job_ids else job.old and (models or not job.has_model)
        if unwanted and (dry_run or site.ledger.jobs.remove(job.id)):
            yield remove("job", job.id, *folders)
        else:
            needed.update(folders[1:] if job.state == "done" else (*folders, job.dataset))
    if job_ids:
        return
    for dataset in datasets:
        unwanted = dataset.old and dataset.prefix not in needed
        if unwanted and (dry_run or site.ledger.datasets.remove(dataset.prefix, GRACE_SECONDS)):
            yield remove("dataset", dataset.prefix, dataset.prefix)
        else:
            needed.add(dataset.prefix)
    leftovers = [prefix for prefix in sorted(sizes.keys() - needed) if written[prefix] < time.time() - GRACE_SECONDS]
    if leftovers and (others := site.signatures() - {site.ledger.identity()}):
        log.warning(
            "Blobs that this ledger does not know are spared, since another ledger uses %s too. Check "
            "MARGRAVE_DATABASE_URL; if that ledger is gone for good, delete ledgers/%s there.",
            site.blobs.url,
            min(others),
        )
        return
    for prefix in leftovers:
        yield remove("leftover", prefix, prefix)


def _survey(site: Site) -> tuple[dict[str, int], dict[str, float]]:
    """The bytes in each folder that Margrave made, and when it was last written to."""
    sizes: dict[str, int] = defaultdict(int)
    written: dict[str, float] = defaultdict(float)
    for top in ("jobs", "models", "datasets"):
        for key, size, moment in site.blobs.list_below(top):
            if folder := _OURS.match(key):
                sizes[folder[0]] += size
                written[folder[0]] = max(written[folder[0]], moment)
    return sizes, written
