"""What jobs of every kind share: an id, an outcome, and a model that is kept."""

import secrets
import socket
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from margrave.errors import InputError, redact
from margrave.storage.blobs import BlobRef
from margrave.storage.ledger.jobs import Job
from margrave.storage.site import Site
from margrave.storage.values import Facts

if TYPE_CHECKING:
    from margrave.models.model import Model

_LETTERS = "bcdfghjkmnpqrstvwxz"
JOB_ID = f"[{_LETTERS}][{_LETTERS}2-9]{{8}}"
"""A regular expression for what ``new_job_id`` gives."""


@dataclass(frozen=True)
class Outcome:
    report: Facts
    model: BlobRef | None = None


def new_job_id() -> str:
    """Short, and never mistaken for a number or a word."""
    return secrets.choice(_LETTERS) + "".join(secrets.choice(_LETTERS + "23456789") for _ in range(8))


def store_model(site: Site, key: str, model: "Model") -> BlobRef:
    from margrave.storage import model_file

    content = np.frombuffer(model_file.to_bytes(model), np.uint8)
    return site.blobs.write(key, {"model": {"bytes": content}}, cache=False)["model"]


def load_model(site: Site, ref: BlobRef) -> "Model":
    from margrave.storage import model_file

    return model_file.from_bytes(site.blobs.read(ref, cache=False)["bytes"].tobytes())


def model_of(site: Site, job_id: str) -> "Model":
    job = site.ledger.jobs.get(job_id)
    if job.model is None:
        why = "a prediction" if job.kind == "predict" else job.state
        raise InputError(f"job {job_id} has no model: it is {why}")
    return load_model(site, BlobRef.from_json(job.model))


def output_record(path: str, *sources: str) -> dict[str, str]:
    """The file that a job is to write, in the form that the ledger keeps."""
    if any(redact(name) != name for name in (path, *sources)):
        raise InputError("the ledger would have to store the password in that address; give it in the environment")
    return {"host": socket.gethostname(), "path": path}


def output_here(job: Job) -> str | None:
    """The file that the job was asked to write, if that was asked on this host."""
    return job.output["path"] if job.output and job.output["host"] == socket.gethostname() else None
