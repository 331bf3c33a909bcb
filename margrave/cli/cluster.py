"""The long-running processes of a cluster."""

from contextlib import closing, suppress
from functools import partial

import click

from margrave.cli.options import json_option
from margrave.cli.output import local_time, log_as_service, print_table
from margrave.errors import InputError


@click.command()
@click.option("--threads", type=click.IntRange(1), metavar="N", help="The cores to use.  [default: all]")
def worker(threads: int | None) -> None:
    """Run tasks for any job, until SIGTERM or Ctrl-C.

    \b
    Example:
      MARGRAVE_BROKER_URL=redis://localhost margrave worker --threads 4
    """
    from margrave.algorithms.threads import cores
    from margrave.cli.compiling import announcing_compilation
    from margrave.storage.site import Site
    from margrave.workers.app import Broker
    from margrave.workers.calling import import_tasks
    from margrave.workers.checkup import checkup
    from margrave.workers.worker import Worker

    log_as_service()
    with Site.from_environment() as site:
        if not site.settings.broker_url:
            raise InputError("a worker needs a broker: set MARGRAVE_BROKER_URL, such as redis://localhost")
        with closing(Broker(site.settings.broker_url)) as broker, announcing_compilation():
            import_tasks()
            status = broker.serve(Worker(site, threads or cores(), broker.report), partial(checkup, site))
    raise click.exceptions.Exit(status)


@click.command()
@click.option("--jobs", "most_jobs", type=click.IntRange(1), default=32, show_default=True, help="Jobs to run at once.")
def coordinator(most_jobs: int) -> None:
    """Run queued jobs, and take over those whose holder has died.

    With a broker the tasks run on the workers, and without one in this process. Start a second coordinator as a spare.

    \b
    Example:
      margrave coordinator
    """
    from margrave.cli.compiling import announcing_compilation
    from margrave.cli.foreground import holding, interruptible
    from margrave.coordinator.service import Service

    log_as_service()
    with holding() as holder, announcing_compilation(), suppress(KeyboardInterrupt), interruptible() as interrupted:
        Service(holder, most_jobs).serve(until=interrupted.wait)


@click.command()
@json_option
def workers(as_json: bool) -> None:
    """List the workers that are alive.

    \b
    Example:
      margrave workers
    """
    from margrave.storage import queries
    from margrave.storage.site import Site

    with Site.from_environment() as site:
        records = queries.list_members(site.database, "worker")
    print_table(
        records, "name version threads busy since fault", as_json, since=lambda row: local_time(row["started_at"])
    )
