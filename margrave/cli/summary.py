"""How a job stands, or how it ended."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress

import click

from margrave.cli.output import print_json, say
from margrave.cli.progress import time_left
from margrave.errors import MargraveError, printable, recorded_error
from margrave.storage import queries
from margrave.storage.site import Site
from margrave.wording import Record, count, figure, figures

_MODEL_FACTS = ("support_vectors", "kkt_gap", "layers", "trees", "model_bytes", "score", "converged")


def print_status(status: Record, as_json: bool) -> None:
    if as_json:
        print_json(status)
    else:
        click.echo(printable("\n".join(_lines(status))))
    if status.get("out_of_time"):
        say("Warning: not converged. The time limit was reached, and this is the best model so far.")
    elif status.get("converged") is False:
        gap, tol = figure(status.get("kkt_gap")), figure(status["params"].get("tol"))
        say(f"Warning: not converged (KKT gap {gap}, --tol {tol}). Try a lower -C, scaling, or a higher --max-iter.")


@contextmanager
def concluding(site: Site, job_id: str, as_json: bool) -> Iterator[None]:
    """After the block, which waits for the job, report it; and raise unless it is done."""
    try:
        yield
    except Exception:
        with suppress(MargraveError):  # the ledger may be the cause
            _report(site, job_id, as_json)
        raise
    require_done(_report(site, job_id, as_json))


def require_done(status: Record) -> None:
    if status["state"] == "failed":
        raise recorded_error(status["error"], status["exit_status"])
    if status["state"] != "done":
        raise MargraveError(f"job {status['job']} was cancelled; `margrave resume {status['job']}` goes on with it")


def _report(site: Site, job_id: str, as_json: bool) -> Record:
    status = queries.job_status(site.database, job_id)
    if as_json or status["state"] == "done":
        print_status(status, as_json)
    if status["state"] == "failed" and status["exit_status"] != 2:
        if site.ledger.jobs.get(job_id).spoilt:
            say(f"Job {job_id} failed. `margrave resume {job_id}` makes the blob again, unless you restore it first.")
        else:
            say(f"Job {job_id} failed. Once the cause is mended, `margrave resume {job_id}` goes on with it.")
    return status


def _lines(status: Record) -> Iterator[str]:
    work = f"{count(status['rows'], 'row')}, {count(status['rounds'], 'round')}, {status['seconds']:.1f} s"
    yield f"Job {status['job']} is {status['state']}: {status['method']}, {work}"
    if facts := {name: status[name] for name in _MODEL_FACTS if status.get(name) is not None}:
        yield f"Model: {figures(facts)}"
    yield from status.get("choices", ())
    if status.get("metrics"):
        from margrave.cli.scores import show_metrics

        yield f"Test ({count(status.get('test_rows', 0), 'row')}): {show_metrics(status['metrics'])}"
    if status["stage"]:
        yield ", ".join(filter(None, [f"Now: {status['stage']}", time_left(status)]))
    if status["waiting"]:
        yield f"It is {status['waiting']}"
    if status["error"]:
        yield f"Error: {status['error']}"
