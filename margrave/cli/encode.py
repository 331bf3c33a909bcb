"""The command that writes rows as a model sees them."""

from pathlib import Path

import click

from margrave.cli.output import count, say
from margrave.cli.predict import data_argument, model_argument, open_model
from margrave.cli.reading import reading_options
from margrave.errors import redact
from margrave.storage.spec import ReadOptions


@click.command()
@model_argument
@data_argument
@click.option("-o", "--output", metavar="FILE", required=True, help="The LIBSVM file to write.")
@click.option("--labels", is_flag=True, help="Write each row's class, and leave out rows that have none.")
@reading_options
def encode(source: str, paths: tuple[str, ...], output: str, labels: bool, reading: ReadOptions) -> None:
    """Write rows in LIBSVM's format, scaled and encoded as a model needs them.

    They are the input of svm-predict for a model from `margrave export --format libsvm`.

    \b
    Example:
      margrave encode sales.margrave test.csv --labels -o test.libsvm
    """
    from margrave.storage.files import check_output
    from margrave.storage.libsvm_model import save_rows
    from margrave.storage.reading.inputs import Inputs

    model = open_model(source)
    check_output(output, [*paths, source] if Path(source).exists() else paths)
    inputs = Inputs(model.encoding, paths, reading)
    if labels:
        rows = save_rows(model, ((part.rows, part.columns["label"]) for part in inputs.with_labels()), output)
    else:
        rows = save_rows(model, ((block, None) for block, _ in inputs.with_kept(())), output)
    for note in (*inputs.notes(), f"Wrote {count(rows, 'row')} to {redact(output)}"):
        say(note)
