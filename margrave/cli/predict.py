"""The commands that apply a model: predict and evaluate."""

import re
from pathlib import Path
from typing import TYPE_CHECKING

import click

from margrave.cli.options import json_option
from margrave.cli.output import count, print_json, say
from margrave.cli.reading import reading_options
from margrave.cli.scores import show_scores
from margrave.errors import InputError, redact
from margrave.settings import Settings
from margrave.storage.spec import PredictSpec, ReadOptions

if TYPE_CHECKING:
    from margrave.models.model import Model
    from margrave.storage.values import Facts

model_argument = click.argument("source", metavar="MODEL")
data_argument = click.argument("paths", metavar="DATA...", nargs=-1, required=True)


@click.command()
@model_argument
@data_argument
@click.option("-o", "--output", metavar="FILE", required=True, help="The file to write: .csv, .tsv or .parquet.")
@click.option("--proba", is_flag=True, help="Add each class's probability. The model needs --probability.")
@click.option("--keep", metavar="COLUMN", multiple=True, help="Copy this column to the output. May be repeated.")
@click.option("--job/--no-job", default=None, help="Run as a job that can be resumed.  [default: if a broker is set]")
@reading_options
@json_option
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

    \b
    Example:
      margrave predict model.margrave new.csv -o predictions.csv --keep customer
    """
    from margrave.cli.compiling import announcing_compilation
    from margrave.storage.files import check_output
    from margrave.storage.predictions import check_request, escaping_notes

    model = open_model(source)
    request = PredictSpec(paths, output, proba, keep, reading).absolute()
    check_request(model, request)
    if Path(source).exists():
        check_output(output, [source])
    if Settings.from_environment().broker_url is not None if job is None else job:
        from margrave.cli.predict_job import predict_as_job

        report = predict_as_job(model, request)
    else:
        with announcing_compilation():
            report = _predict_here(model, request)
    report |= {"output": redact(output), "notes": [*report["notes"], *escaping_notes(model, output)]}
    _tell([*report["notes"], f"Wrote {count(report['rows'], 'prediction')} to {report['output']}"])
    if as_json:
        print_json(report)


@click.command()
@model_argument
@data_argument
@click.option("--label", metavar="COLUMN", help="The column of true classes.  [default: that of training]")
@reading_options
@json_option
def evaluate(source: str, paths: tuple[str, ...], label: str | None, reading: ReadOptions, as_json: bool) -> None:
    """Score a model on labelled rows. MODEL is a model file or a job id.

    \b
    Example:
      margrave evaluate model.margrave test.csv
    """
    from margrave.algorithms.metrics import Scorecard
    from margrave.cli.compiling import announcing_compilation
    from margrave.storage.reading.inputs import Inputs

    model = open_model(source)
    inputs, card = Inputs(model.encoding, paths, reading), Scorecard(len(model.classes_))
    with announcing_compilation():
        for part in inputs.with_labels(label):
            card.add(part.columns["label"], model.answer(part.rows))
    report = card.report(inputs.classes) | {"notes": inputs.notes()}
    _tell(report["notes"])
    if as_json:
        print_json(report)
    else:
        click.echo(show_scores(report))


def names_file(source: str) -> bool:
    """Whether a model's name is that of a file, and not a job's id."""
    return Path(source).is_file() or not re.fullmatch("[a-z0-9]+", source)


def open_model(source: str) -> "Model":
    from margrave.storage import model_file

    if names_file(source):
        return model_file.load(source)

    from margrave.cli.predict_job import model_of_job

    try:
        return model_of_job(source)
    except InputError as error:
        raise InputError(f"there is no file {source}, and {error}") from None


def _predict_here(model: "Model", request: PredictSpec) -> "Facts":
    from margrave.storage.predictions import write_predictions
    from margrave.storage.reading.inputs import Inputs

    inputs = Inputs(model.encoding, request.paths, request.reading)
    blocks = ((kept, model.answer(rows)) for rows, kept in inputs.with_kept(request.keep))
    return {"rows": write_predictions(model, request, blocks), "notes": inputs.notes()}


def _tell(notes: list[str]) -> None:
    for note in notes:
        say(note)
