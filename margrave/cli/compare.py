"""The command that sets Margrave's methods beside simpler models."""

from dataclasses import fields, replace
from functools import partial
from typing import TYPE_CHECKING, Any

import click

from margrave.cli.options import MethodCommand, json_option, method_params, parameter_options, time_limit_option
from margrave.cli.output import Record, print_json, print_table, say
from margrave.cli.reading import data_options
from margrave.coordinator.methods import METHODS
from margrave.errors import InputError
from margrave.storage.spec import DataSpec
from margrave.wording import METRICS, count

if TYPE_CHECKING:
    from margrave.coordinator.holder import Holder
    from margrave.estimators.baselines import Fitted

HOLDOUT = 0.2
_LOPSIDED = 0.9
_SHARED_WITH_SAMPLE = ("kernel", "C", "gamma", "degree", "coef0", "tol", "max_iter", "class_weight")


@click.command(cls=MethodCommand)
@data_options
@click.option(
    "--method",
    "methods",
    type=click.Choice(list(METHODS)),
    multiple=True,
    help="Compare this method. May be repeated.  [default: all]",
)
@click.option(
    "--metric",
    type=click.Choice(["accuracy", "f1", "mcc"]),
    default="accuracy",
    show_default=True,
    help="What to rank by. With a rare class, take f1 or mcc.",
)
@time_limit_option
@parameter_options
@json_option
def compare(
    spec: DataSpec, methods: tuple[str, ...], metric: str, time_limit: float | None, as_json: bool, **options: Any
) -> None:
    """Compare the methods with simpler models, on one split.

    The simpler ones are a linear model, an SVM on a sample and histogram boosting. Without --test or --holdout, a fifth
    of the rows is held out. Each method gets those of the options that it has, and the whole --time-limit.

    \b
    Example:
      margrave compare sales.csv --label bought --time-limit 60
    """
    params = _params(methods or tuple(METHODS), options)
    plain = method_params("svm", {name: options[name] for name in _SHARED_WITH_SAMPLE})
    if not spec.test and spec.holdout is None:
        spec = replace(spec, holdout=HOLDOUT)

    from margrave.cli.compiling import announcing_compilation
    from margrave.cli.foreground import holding
    from margrave.coordinator import training
    from margrave.coordinator.schedule import check_time_limit
    from margrave.estimators.comparison import Comparison
    from margrave.storage.datasets import fingerprint

    check_time_limit(time_limit)
    with holding() as holder, announcing_compilation():
        if holder.broker:
            holder.broker.check()
        prepared = training.read_dataset(holder.site, spec, fingerprint(spec), say)
        if prepared.test is None:
            raise InputError("there are no rows to test on; give --test, or a larger --holdout")
        comparison, jobs = Comparison(holder.site, prepared, spec.seed), {}
        for name, fit in comparison.baselines(plain).items():
            say(f"Fitting {name}")
            comparison.measure(name, True, fit)
        # Without its test rows a job does nothing but fit, and so can be timed.
        job: dict[str, Any] = {"seed": spec.seed, "source": ", ".join(spec.paths), "time_limit": time_limit}
        untested = replace(prepared, test=None)
        for name, own in params.items():
            comparison.warm_up(name, own)
            jobs[name] = training.add_job(holder.site, untested, name, own, holder=holder.name, **job)
            say(f"Fitting {name}: job {jobs[name]}")
            comparison.measure(name, False, partial(_fit, holder, jobs[name]))["job"] = jobs[name]
    report = comparison.report(metric)
    if as_json:
        print_json(report)
    else:
        _show(report)


def _params(methods: tuple[str, ...], options: dict[str, Any]) -> dict[str, Any]:
    names = {method: {own.name for own in fields(METHODS[method].params)} for method in methods}
    method_params(methods[0], {name: options[name] for name in options.keys() - set().union(*names.values())})
    return {
        method: method_params(method, {name: value for name, value in options.items() if name in own})
        for method, own in names.items()
    }


def _fit(holder: "Holder", job_id: str) -> "Fitted":
    from margrave.cli.foreground import run_here
    from margrave.cli.summary import require_done
    from margrave.coordinator.jobs import model_of
    from margrave.estimators.baselines import Fitted
    from margrave.storage import queries

    run_here(holder, job_id)
    require_done(status := queries.job_status(holder.site.database, job_id))
    note = "out of time" if status.get("out_of_time") else None if status.get("converged", True) else "not converged"
    return Fitted.of(model_of(holder.site, job_id).predictor, note)


def _show(report: Record) -> None:
    from margrave.estimators.baselines import LARGEST_CLASS

    def cell(name: str, form: str) -> Any:
        return lambda model: form.format(model[name]) if name in model else None

    click.echo(f"The {METRICS[report['metric']]} on {count(report['test_rows'], 'test row')}, with its 95% interval\n")
    print_table(
        report["models"],
        "model score interval fit_seconds kilobytes rows_per_second job note",
        False,
        score=cell("score", "{:.4f}"),
        interval=cell("interval", "{0[0]:.4f} to {0[1]:.4f}"),
        fit_seconds=cell("seconds", "{:.2f}"),
        kilobytes=lambda model: f"{model['bytes'] / 1e3:,.1f}" if "bytes" in model else None,
        rows_per_second=cell("rows_per_second", "{:,.0f}"),
        job=cell("job", "{}"),
        note=lambda model: model.get("error") or model["note"] or "",
    )
    click.echo(f"\n{report['verdict']}")
    [share] = (model["score"] for model in report["models"] if model["model"] == LARGEST_CLASS)
    if report["metric"] == "accuracy" and share >= _LOPSIDED:
        click.echo(f"One class has {share:.0%} of the test rows, so accuracy says little. Try --metric mcc.")
