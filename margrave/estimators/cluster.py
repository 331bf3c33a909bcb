"""Running a fit as a job: recorded in the ledger, and on the workers if there is a broker."""

import logging
import secrets
import time
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from dataclasses import replace
from typing import Any

from margrave.algorithms.rows import Array
from margrave.coordinator import training
from margrave.coordinator.holder import Holder
from margrave.coordinator.jobs import model_of
from margrave.errors import InputError, MargraveError, recorded_error
from margrave.models.encoding.features import Encoding
from margrave.models.model import Model
from margrave.settings import Settings
from margrave.storage import codec, queries
from margrave.storage.datasets import Prepared
from margrave.storage.ledger.jobs import LIVE
from margrave.storage.model_file import pack_encoding
from margrave.storage.patience import patience
from margrave.storage.site import Site
from margrave.storage.values import Dataset, Facts, Held

log = logging.getLogger(__name__)

_LOOK_SECONDS = 0.1


@contextmanager
def connected(cluster: Any) -> Iterator[Holder]:
    """``cluster`` is a ``Settings``, or True for those of the environment."""
    if not (cluster is True or isinstance(cluster, Settings)):  # its text may hold a password, and is not shown
        raise InputError("cluster must be True, for the MARGRAVE_* settings, or a margrave.Settings")
    with Site(Settings.from_environment() if cluster is True else cluster) as site, closing(Holder(site)) as holder:
        if holder.broker:
            holder.broker.check()
            if not queries.list_members(site.database, "worker"):
                log.warning("The job will wait for a worker: start one with `margrave worker`")
        yield holder


def see_through(holder: Holder, job_id: str) -> tuple[Model, Facts]:
    """Run the job, or wait while another holds it. Returns its model and its status."""
    site = holder.site
    with patience():
        while site.ledger.jobs.get(job_id).state in LIVE:
            if job := holder.take(job_id):
                holder.run(job)
            else:
                time.sleep(_LOOK_SECONDS)
        status = codec.decode(queries.job_status(site.database, job_id))
        if status["state"] == "failed":
            raise recorded_error(status["error"], status["exit_status"])
        if status["state"] != "done":
            raise MargraveError(f"job {job_id} was cancelled; `margrave resume {job_id}` goes on with it")
        return model_of(site, job_id), status


def fit_as_job(
    cluster: Any, data: Dataset, classes: Array, names: Sequence[str] | None, method: str, params: Any, **options: Any
) -> tuple[Model, Facts]:
    with connected(cluster) as holder:
        prepared = _store(holder.site, data, classes, names)
        job_id = training.add_job(holder.site, prepared, method, params, source="Python", holder=holder.name, **options)
        return see_through(holder, job_id)


def _store(site: Site, data: Dataset, classes: Array, names: Sequence[str] | None) -> Prepared:
    """The dataset is listed in the ledger, so that `prune` treats it as it does one from files."""
    prefix = f"datasets/{secrets.token_hex(8)}"
    encoding = Encoding.for_arrays(data.features, classes, names)
    site.sign()
    try:
        chunks = [
            site.blobs.write(f"{prefix}/train-{at}", {"rows": chunk.arrays}, cache=False)["rows"]
            for at, chunk in enumerate(data.chunks)
            if isinstance(chunk, Held)
        ]
        stored = site.blobs.write(f"{prefix}/encoding", {"encoding": pack_encoding(encoding)})["encoding"]
    except BaseException:
        with suppress(MargraveError):
            site.blobs.delete_below(prefix)
        raise
    labels = encoding.labels.names
    prepared = Prepared(prefix, replace(data, chunks=chunks), None, stored, labels, labels, [])
    site.ledger.datasets.add(prefix, prefix, sum(ref.size for ref in (*chunks, stored)), prepared.to_json())
    return prepared
