"""The command that writes a job's model to a file."""

import click

from margrave.cli.options import job_argument
from margrave.cli.output import say


@click.command()
@job_argument
@click.option("-o", "--output", metavar="FILE", required=True, help="The model file to write.")
def export(job_id: str, output: str) -> None:
    """Write a job's model to a file. Of a running or stopped job, write the best model so far.

    \b
    Example:
      margrave export k7mq2xw4d -o sales.margrave
    """
    from margrave.coordinator.snapshot import best_model
    from margrave.storage import model_file
    from margrave.storage.files import check_output
    from margrave.storage.site import Site

    check_output(output)
    with Site.from_environment() as site:
        model = best_model(site, job_id)
        job = site.ledger.jobs.get(job_id)
    model_file.save(model, output)
    say(f"Wrote {output}")
    if model.about.get("converged") is False:
        say("Warning: not converged. This is the best model so far.")
    if job.inputs.get("probability") and not model.gives_probabilities:
        say("Warning: it gives no probabilities, since the job has not calibrated them yet.")
