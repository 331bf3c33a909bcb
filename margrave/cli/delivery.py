"""Writing a job's model to a file."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from margrave.cli.output import say
from margrave.coordinator.jobs import model_of, output_here
from margrave.errors import MargraveError
from margrave.storage import queries
from margrave.storage.files import check_output
from margrave.storage.site import Site


@contextmanager
def delivering(site: Site, job_id: str, output: str | None) -> Iterator[None]:
    """After the block, write the model to ``output``.

    With no ``output``, write the file that the job was started with, if its holder could not.
    """
    before = site.ledger.jobs.get(job_id)
    if output is not None:
        if before.kind != "train":
            model_of(site, job_id)  # says that there is none
        check_output(output)
    yield
    asked = output_here(before) if before.kind == "train" else None
    if output is not None:
        write_model(site, job_id, output)
    elif asked and queries.job_status(site.database, job_id).get("written"):
        if before.state != "done":
            say(f"Wrote {asked}")
    # A file that is there when the job has long been done may be a later job's.
    elif asked and (before.state != "done" or not Path(asked).exists()):
        try:
            write_model(site, job_id, asked)
        except MargraveError as error:
            raise MargraveError(f"{error}. `margrave export {job_id} -o FILE` writes the model elsewhere") from error


def write_model(site: Site, job_id: str, output: str) -> None:
    from margrave.storage import model_file

    model_file.save(model_of(site, job_id), output)
    say(f"Wrote {output}")
