"""The commands that wait for, stop and continue a job."""

import click

from margrave.cli.options import job_argument, json_option, output_option
from margrave.cli.output import say
from margrave.errors import InputError


@click.command()
@job_argument
@output_option
@click.option("--timeout", type=click.FloatRange(0), metavar="SECONDS", help="Give up after this long, with exit 1.")
@json_option
def wait(job_id: str, output: str | None, timeout: float | None, as_json: bool) -> None:
    """Show a job's progress until it ends. Ctrl-C leaves the job running.

    \b
    Example:
      margrave wait k7mq2xw4d -o sales.margrave
    """
    from margrave.cli.delivery import delivering
    from margrave.cli.foreground import watch
    from margrave.cli.summary import concluding
    from margrave.storage.site import Site

    with Site.from_environment() as site, delivering(site, job_id, output), concluding(site, job_id, as_json):
        watch(site, job_id, timeout)


@click.command()
@job_argument
@json_option
def cancel(job_id: str, as_json: bool) -> None:
    """Stop a job. What it has finished is kept, for `resume`.

    \b
    Example:
      margrave cancel k7mq2xw4d
    """
    from margrave.cli.summary import print_status
    from margrave.storage import queries
    from margrave.storage.site import Site

    with Site.from_environment() as site:
        site.ledger.jobs.cancel(job_id)
        status = queries.job_status(site.database, job_id)
    if status["state"] != "cancelled":
        raise InputError(f"job {job_id} has already ended: it is {status['state']}")
    print_status(status, as_json)


@click.command()
@job_argument
@output_option
@click.option("--queue", is_flag=True, help="Leave it to `margrave coordinator`, and return at once.")
@click.option("--restart", is_flag=True, help="Forget the rounds of a failed or cancelled job, and start it again.")
@json_option
def resume(job_id: str, output: str | None, queue: bool, restart: bool, as_json: bool) -> None:
    """Finish a job that was stopped, without running a finished task again.

    \b
    Example:
      margrave resume k7mq2xw4d
    """
    if queue and output:
        raise InputError("with --queue, give -o to `margrave wait` instead")

    from margrave.cli.delivery import delivering
    from margrave.cli.foreground import holding, run_here
    from margrave.cli.summary import concluding, print_status
    from margrave.coordinator.mending import requeue
    from margrave.storage import queries

    with holding() as holder:
        site = holder.site
        job = site.ledger.jobs.get(job_id)
        if restart and job.state not in ("failed", "cancelled"):
            raise InputError(f"only a failed or cancelled job can be restarted, and job {job_id} is {job.state}")
        if queue:
            requeue(site, job, restart, say)
            print_status(queries.job_status(site.database, job_id), as_json)
            return
        with delivering(site, job_id, output):
            requeue(site, job, restart, say)
            with concluding(site, job_id, as_json):
                run_here(holder, job_id)
