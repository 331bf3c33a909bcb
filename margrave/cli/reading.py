"""The options that say which files to read, and how."""

from collections.abc import Callable, Sequence
from dataclasses import fields
from functools import wraps
from typing import Any

import click

from margrave.storage.spec import DATE_ORDERS, DECIMAL_MARKS, FORMATS, SCALES, DataSpec, ReadOptions

Command = Callable[..., Any]

_SEPARATORS = {"tab": "\t", "\\t": "\t", "space": " "}
_READING = [
    click.option("--format", type=click.Choice(FORMATS), help="The kind of file, if its content does not show it."),
    click.option("--encoding", default="utf-8", metavar="NAME", help="The encoding of text files.  [default: utf-8]"),
    click.option(
        "--separator",
        metavar="CHAR",
        callback=lambda context, option, mark: _SEPARATORS.get(mark, mark),
        help="What stands between cells: a character, tab or space.",
    ),
    click.option("--header/--no-header", default=None, help="Whether the first row names the columns."),
    click.option("--skip", type=int, metavar="N", help="The number of lines above the table."),
    click.option("--decimal", type=click.Choice(DECIMAL_MARKS), help="The decimal mark."),
    click.option("--dates", type=click.Choice(DATE_ORDERS), help="Whether 01/02/2024 has the day or the month first."),
]
_TRAINING = [
    click.argument("paths", metavar="DATA...", nargs=-1, required=True),
    click.option("--label", metavar="COLUMN", help="The column of classes, by name or by position from 1."),
    click.option("--drop", metavar="COLUMN", multiple=True, help="Leave this column out. May be repeated."),
    click.option("--weight", metavar="COLUMN", help="The column of row weights."),
    click.option("--text", metavar="COLUMN", multiple=True, help="Read this column as categories, exactly as typed."),
    click.option("--number", metavar="COLUMN", multiple=True, help="Read this column as numbers."),
    click.option(
        "--scale", type=click.Choice(SCALES), default="standard", show_default=True, help="For numeric columns."
    ),
    click.option("--holdout", type=float, metavar="SHARE", help="Test on this share of each class, such as 0.2."),
    click.option("--test", metavar="FILE", multiple=True, help="Test on the rows of this file."),
    click.option("--chunks", type=int, metavar="N", help="Cut the rows into N chunks.  [default: by their number]"),
    click.option("--seed", type=int, metavar="N", default=0, show_default=True, help="Decides every random choice."),
]


def reading_options(command: Command) -> Command:
    """Give a command the options on how files are written, as its argument ``reading``."""

    @wraps(command)
    def collect(**options: Any) -> Any:
        return command(reading=_take(ReadOptions, options), **options)

    return _with(_READING, collect)


def data_options(command: Command) -> Command:
    """Give a command DATA... and the options on what to make of it, as its argument ``spec``."""

    @wraps(command)
    def collect(**options: Any) -> Any:
        return command(spec=_take(DataSpec, options).absolute(), **options)

    return _with(_TRAINING, reading_options(collect))


def _take(kind: type[Any], options: dict[str, Any]) -> Any:
    return kind(**{field.name: options.pop(field.name) for field in fields(kind)})


def _with(decorators: Sequence[Callable[[Command], Command]], command: Command) -> Command:
    for decorate in reversed(decorators):
        command = decorate(command)
    return command
