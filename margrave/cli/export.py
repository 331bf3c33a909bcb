"""The command that writes a job's model to a file."""

import re

import click

from margrave.cli.output import say
from margrave.cli.predict import names_file
from margrave.errors import redact


@click.command()
@click.argument("source", metavar="JOB")
@click.option("-o", "--output", metavar="FILE", required=True, help="The model file to write.")
@click.option(
    "--format",
    "form",
    type=click.Choice(["margrave", "libsvm"]),
    default="margrave",
    show_default=True,
    help="libsvm writes a plain SVM as text for LIBSVM's svm-predict.",
)
def export(source: str, output: str, form: str) -> None:
    """Write a job's model to a file. Of a running or stopped job, write the best model so far.

    A model file may stand in the place of JOB, to convert it.

    \b
    Example:
      margrave export k7mq2xw4d -o sales.margrave
      margrave export sales.margrave --format libsvm -o sales.model
    """
    from margrave.coordinator.jobs import JOB_ID
    from margrave.coordinator.snapshot import best_model
    from margrave.storage import libsvm_model, model_file
    from margrave.storage.files import check_output
    from margrave.storage.site import Site

    from_file = names_file(source) and not re.fullmatch(JOB_ID, source)
    check_output(output, [source] if from_file else [])
    if from_file:
        model, asked = model_file.load(source), {}
    else:
        with Site.from_environment() as site:
            model, asked = best_model(site, source), site.ledger.jobs.get(source).inputs
    notes = []
    if form == "libsvm":
        notes = libsvm_model.save(model, output)
    else:
        model_file.save(model, output)
    for note in (f"Wrote {redact(output)}", *notes):
        say(note)
    if model.about.get("converged") is False:
        say("Warning: not converged. This is the best model so far.")
    if asked.get("probability") and not model.gives_probabilities:
        say("Warning: it gives no probabilities, since the job has not calibrated them yet.")
