"""The commands that apply a model: predict and evaluate."""

import json
import re
from pathlib import Path
from typing import TYPE_CHECKING

import click

from margrave.cli.reading import reading_options
from margrave.cli.scores import show_scores
from margrave.errors import InputError, printable, redact
from margrave.settings import Settings
from margrave.storage.spec import PredictSpec, ReadOptions

if TYPE_CHECKING:
    from margrave.models.model import Model
    from margrave.storage.values import Facts

_model = click.argument("source", metavar="MODEL")
_data = click.argument("paths", metavar="DATA...", nargs=-1, required=True)
_json = click.option("--json", "as_json", is_flag=True, help="Print the report as JSON.")


@click.command()
@_model
@_data
@click.option("-o", "--output", metavar="FILE", required=True, help="The file to write: .csv, .tsv or .parquet.")
@click.option("--proba", is_flag=True, help="Add each class's probability. The model needs --probability.")
@click.option("--keep", metavar="COLUMN", multiple=True, help="Copy this column to the output. May be repeated.")
@click.option("--job/--no-job", default=None, help="Run as a job that can be resumed.  [default: if a broker is set]")
@reading_options
@_json
def predict(
    source: str,
    paths: tuple[str, ...],
    output: str,
    proba: bool,
    keep: tuple[str, ...],
    job: bool | None,
    reading: ReadOptions,
    as_json: bool,
) -> None:
    """Write a prediction for each row, in order. MODEL is a model file or a job id.

    Example: margrave predict model.mgv new.csv -o predictions.csv --keep customer
    """
    from margrave.storage.files import check_output
    from margrave.storage.predictions import check_request

    model = _open_model(source)
    request = PredictSpec(paths, output, proba, keep, reading).absolute()
    check_request(model, request)
    if Path(source).exists():
        check_output(output, [source])
    as_job = Settings.from_environment().broker_url is not None if job is None else job
    report = (_predict_as_job if as_job else _predict_here)(model, request) | {"output": redact(output)}
    rows = report["rows"]
    _tell([*report.get("notes", []), f"Wrote {rows:,} prediction{'s' * (rows != 1)} to {report['output']}"])
    if as_json:
        click.echo(json.dumps(report))


@click.command()
@_model
@_data
@click.option("--label", metavar="COLUMN", help="The column of true classes.  [default: that of training]")
@reading_options
@_json
def evaluate(source: str, paths: tuple[str, ...], label: str | None, reading: ReadOptions, as_json: bool) -> None:
    """Score a model on labelled rows. MODEL is a model file or a job id.

    Example: margrave evaluate model.mgv test.csv
    """
    from margrave.algorithms.metrics import Scorecard
    from margrave.storage.reading.inputs import Inputs

    model = _open_model(source)
    inputs, card = Inputs(model.encoding, paths, reading), Scorecard(len(model.classes_))
    for part in inputs.with_labels(label):
        card.add(part.columns["label"], model.answer(part.rows))
    report = card.report(inputs.classes) | {"notes": inputs.notes()}
    _tell(report["notes"])
    click.echo(json.dumps(report) if as_json else show_scores(report))


def _open_model(source: str) -> "Model":
    from margrave.storage import model_file

    if Path(source).is_file() or not re.fullmatch("[a-z0-9]+", source):
        return model_file.load(source)

    from margrave.cli.session import session
    from margrave.coordinator.jobs import model_of

    with session() as site:
        try:
            return model_of(site, source)
        except InputError as error:
            raise InputError(f"there is no file {source}, and {error}") from None


def _predict_here(model: "Model", request: PredictSpec) -> "Facts":
    from margrave.storage.predictions import write_predictions
    from margrave.storage.reading.inputs import Inputs

    inputs = Inputs(model.encoding, request.paths, request.reading)
    blocks = ((kept, model.answer(rows)) for rows, kept in inputs.with_kept(request.keep))
    return {"rows": write_predictions(model, request, blocks), "notes": inputs.notes()}


def _predict_as_job(model: "Model", request: PredictSpec) -> "Facts":
    from margrave.cli.follow import run_here
    from margrave.cli.session import session
    from margrave.coordinator import predicting
    from margrave.coordinator.holder import new_holder

    with session() as site:
        holder = new_holder()
        return run_here(site, predicting.submit(site, model, request, holder), holder)


def _tell(notes: list[str]) -> None:
    for note in notes:
        click.echo(printable(note), err=True)
