"""The commands that check and tidy a cluster."""

import socket
from contextlib import closing
from dataclasses import asdict

import click

from margrave.cli.options import duration, json_option
from margrave.cli.output import count, print_table, say
from margrave.errors import MargraveError
from margrave.settings import Settings

_OLDEST = 1e10
"""Seconds. The databases have no dates for much older ages."""


def age(text: str) -> float:
    """A bare number could be meant as days, so only 0 goes without a unit."""
    if text != "0" and not text.endswith(tuple("smhd")):
        raise ValueError(f"{text!r} is not an age such as 30m, 12h or 7d")
    return min(duration(text), _OLDEST)


@click.command()
@click.option(
    "--alive",
    type=click.Choice(["worker", "coordinator"]),
    help="Only check that one of these is alive on this host, as a container's health check.",
)
@json_option
def doctor(alive: str | None, as_json: bool) -> None:
    """Check the database, broker, storage and versions, from here and from each worker.

    \b
    Example:
      margrave doctor
    """
    if alive:
        _require_alive(alive)
        return

    from margrave.coordinator.doctor import examine

    findings = [asdict(finding) for finding in examine(Settings.from_environment())]
    print_table(
        findings,
        "where check ok detail",
        as_json,
        detail=lambda finding: ". To mend: ".join(filter(None, (finding["detail"], finding["mend"]))),
    )
    if faults := sum(not finding["ok"] for finding in findings):
        raise MargraveError(f"{count(faults, 'check')} failed")


@click.command()
@click.argument("job_ids", metavar="[JOB]...", nargs=-1)
@click.option("--older-than", type=age, default="7d", show_default=True, help="Spare what is younger than this.")
@click.option("--models", is_flag=True, help="Also remove finished jobs, with their models.")
@click.option("--dry-run", is_flag=True, help="List what would be removed, and remove nothing.")
@json_option
def prune(job_ids: tuple[str, ...], older_than: float, models: bool, dry_run: bool, as_json: bool) -> None:
    """Remove old jobs that have no model, and data that nothing needs.

    Given job ids, remove just those jobs, with their models. A queued or running job is never touched.

    \b
    Example:
      margrave prune --older-than 12h --dry-run
    """
    from margrave.coordinator import prune as pruning
    from margrave.storage.site import Site

    with Site.from_environment() as site:
        removed = [asdict(litter) for litter in pruning.prune(site, older_than, job_ids, models, dry_run)]
    if removed or as_json:
        print_table(removed, "kind name bytes", as_json)
    megabytes = sum(litter["bytes"] for litter in removed) / 1e6
    say(f"{'Would remove' if dry_run else 'Removed'} {count(len(removed), 'item')}, with {megabytes:,.1f} MB of blobs.")
    if not job_ids and older_than < pruning.GRACE_SECONDS:
        say("Datasets of the last hour are spared, since a job may be about to use them.")


def _require_alive(role: str) -> None:
    from margrave.storage import queries
    from margrave.storage.database import Database

    with closing(Database(Settings.from_environment().database_url)) as database:
        if not any(member["host"] == socket.gethostname() for member in queries.list_members(database, role)):
            raise MargraveError(f"no {role} on this host has renewed its lease")
