"""The commands that start a training job."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import click

from margrave.cli.options import (
    MethodCommand,
    idle_options,
    json_option,
    method_options,
    method_params,
    output_option,
    time_limit_option,
)
from margrave.cli.output import print_json, say
from margrave.cli.reading import data_options
from margrave.coordinator.methods.params.svm import SvmParams
from margrave.settings import PLACEMENTS
from margrave.storage.spec import DataSpec, absolute

if TYPE_CHECKING:
    from margrave.storage.site import Site

_probability_option = click.option("--probability", is_flag=True, help="Also learn class probabilities.")
_placement_option = click.option(
    "--placement",
    type=click.Choice(PLACEMENTS),
    help=f"How a round's tasks are dealt to workers.  [default: {PLACEMENTS[0]}]",
)


def _job_options(command: Callable[..., None]) -> Callable[..., None]:
    command = time_limit_option(_placement_option(output_option(json_option(command))))
    return data_options(method_options(_probability_option(command)))


@click.command(cls=MethodCommand)
@_job_options
def train(as_json: bool, **options: Any) -> None:
    """Train a model now: here, or on the workers if a broker is set.

    \b
    Example:
      margrave train sales.csv --label bought --holdout 0.2 -C 10 -o sales.margrave
    """
    add_job = _checked(**options)

    from margrave.cli.delivery import delivering
    from margrave.cli.foreground import holding, run_here
    from margrave.cli.summary import concluding

    with holding() as holder:
        if holder.broker:
            holder.broker.check()
        job_id = add_job(holder.site, holder.name)
        say(f"Job {job_id}")
        with delivering(holder.site, job_id, None), concluding(holder.site, job_id, as_json):
            run_here(holder, job_id)


@click.command(cls=MethodCommand)
@_job_options
def submit(as_json: bool, **options: Any) -> None:
    """Queue a job for `margrave coordinator`, and print its id.

    The files are read now, so the cluster does not need them.

    \b
    Example:
      margrave wait $(margrave submit sales.csv --label bought) -o sales.margrave
    """
    add_job = _checked(**options)

    from margrave.storage import queries
    from margrave.storage.site import Site

    with Site.from_environment(cache_mb=0) as site:
        job_id = add_job(site, None)
        status = queries.job_status(site.database, job_id)
        if not queries.list_members(site.database, "coordinator"):
            say(f"Job {job_id} is {status['waiting']}")
    if as_json:
        print_json(status)
    else:
        click.echo(job_id)


def _checked(spec: DataSpec, method: str, output: str | None, **options: Any) -> "Callable[[Site, str | None], str]":
    """Refuse a wrong call before any long work. Returns the function that reads the data and adds the job."""
    how = {name: options.pop(name) for name in ("probability", "time_limit", "placement")}
    params = method_params(method, options)
    for warning in idle_options(params, options):
        say(warning)
    if how["probability"] and params.class_weight and isinstance(params, SvmParams):
        say("Warning: --probability predicts the most probable class, which undoes most of what --class-weight does.")

    from margrave.coordinator import training
    from margrave.storage.files import check_output

    if output is not None:
        output = absolute(output)
        check_output(output, [*spec.paths, *spec.test])
    return lambda site, holder: training.submit(
        site, spec, method, params, output=output, holder=holder, tell=say, **how
    )
