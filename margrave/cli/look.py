"""The commands that read the ledger."""

import click

from margrave.cli.options import job_argument, json_option
from margrave.cli.output import figures, local_time, print_table

_STATES = ("queued", "running", "done", "failed", "cancelled")


@click.command()
@click.option("--state", type=click.Choice(_STATES), help="Only jobs in this state.")
@click.option("--limit", type=click.IntRange(1), metavar="N", help="Only the newest N.")
@json_option
def jobs(state: str | None, limit: int | None, as_json: bool) -> None:
    """List the jobs, newest first.

    \b
    Example:
      margrave jobs --state running
    """
    from margrave.storage import queries
    from margrave.storage.site import Site

    with Site.from_environment() as site:
        records = queries.list_jobs(site.database, state, limit)
    print_table(
        records,
        "job state method rows rounds seconds accuracy created source",
        as_json,
        state=lambda job: "running (abandoned)" if job["abandoned"] else job["state"],
        accuracy=lambda job: f"{job['metrics']['accuracy']:.4f}" if job.get("metrics") else None,
        created=lambda job: local_time(job["created_at"]),
    )


@click.command()
@job_argument
@click.option("--watch", "follow", is_flag=True, help="Show its progress until it ends.")
@json_option
def status(job_id: str, follow: bool, as_json: bool) -> None:
    """Show how a job stands.

    \b
    Example:
      margrave status k7mq2xw4d --watch
    """
    from margrave.cli.foreground import watch
    from margrave.cli.summary import print_status
    from margrave.storage import queries
    from margrave.storage.site import Site

    with Site.from_environment() as site:
        if follow:
            watch(site, job_id)
        print_status(queries.job_status(site.database, job_id), as_json)


@click.command()
@job_argument
@json_option
def rounds(job_id: str, as_json: bool) -> None:
    """List a job's rounds.

    \b
    Example:
      margrave rounds k7mq2xw4d
    """
    from margrave.storage import queries
    from margrave.storage.site import Site

    with Site.from_environment() as site:
        records = queries.list_rounds(site.database, site.ledger.jobs.get(job_id).id)
    columns = "number path tasks done seconds task_seconds facts"
    print_table(records, columns, as_json, facts=lambda step: figures(step["facts"]))
