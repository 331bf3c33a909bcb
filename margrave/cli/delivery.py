"""Writing a job's model to a file."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from margrave.cli.output import say
from margrave.coordinator.jobs import model_of, output_here
from margrave.storage.files import check_output
from margrave.storage.site import Site, is_here


@contextmanager
def delivering(site: Site, job_id: str, output: str | None) -> Iterator[None]:
    """After the block, write the model to ``output``.

    With no ``output``, write the file that the job was started with, if its holder was on another host and could not.
    """
    before = site.ledger.jobs.get(job_id)
    if output is not None:
        check_output(output)
    yield
    job = site.ledger.jobs.get(job_id)
    asked = output_here(job) if job.kind == "train" else None
    # A file that is there when the job has long been done may be a later job's.
    if output is None and asked and not is_here(job.holder) and (before.state != "done" or not Path(asked).exists()):
        output = asked
    if output is not None:
        write_model(site, job_id, output)


def write_model(site: Site, job_id: str, output: str) -> None:
    from margrave.storage import model_file

    model_file.save(model_of(site, job_id), output)
    say(f"Wrote {output}")
