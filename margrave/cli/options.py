"""Options that several commands share."""

import re
from collections.abc import Callable
from dataclasses import fields
from typing import Any, TypeVar

import click

from margrave.coordinator.methods import METHODS
from margrave.errors import InputError

F = TypeVar("F", bound=Callable[..., Any])

json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON alone on stdout.")
job_argument = click.argument("job_id", metavar="JOB")
output_option = click.option("-o", "--output", metavar="FILE", help="Write the model to this file.")

_FIELDS = {field.name: field for method in METHODS.values() for field in fields(method.params) if field.metadata}
_SECONDS = {"": 1, "s": 1, "m": 60, "h": 3600, "d": 86400}


def duration(text: str) -> float:
    """Seconds."""
    if not (match := re.fullmatch(r"(\d{1,8}(?:\.\d*)?|\.\d+)([smhd]?)", text)):
        raise ValueError(f"{text!r} is not a time such as 90s, 30m, 12h or 7d")
    return float(match[1]) * _SECONDS[match[2]]


time_limit_option = click.option(
    "--time-limit", type=duration, metavar="TIME", help="End with the best model so far after 90 (seconds), 30m or 2h."
)


def parameter_options(command: F) -> F:
    """Add every method's parameters. One that is not given arrives as None."""
    for name, field in reversed(_FIELDS.items()):
        flag, parse, text = (field.metadata[key] for key in ("flag", "parse", "help"))
        kind = {"is_flag": True} if parse is bool else {"type": click.Choice(parse) if type(parse) is tuple else parse}
        if field.default is not None and parse is not bool:
            text += f"  [default: {field.default}]"
        command = click.option(flag, name, default=None, help=text, **kind)(command)
    return command


def method_options(command: F) -> F:
    """Add --method and every method's parameters."""
    command = parameter_options(command)
    choice = click.Choice(list(METHODS))
    return click.option("--method", type=choice, default="svm", show_default=True, help="How to train.")(command)


class MethodCommand(click.Command):
    """Its help lists the methods' options under the methods that take them."""

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        sections: dict[str, list[tuple[str, str]]] = {}
        for parameter in self.get_params(ctx):
            if record := parameter.get_help_record(ctx):
                sections.setdefault(_heading(parameter.name), []).append(record)
        for heading, records in sections.items():
            with formatter.section(heading):
                formatter.write_dl(records)


def _heading(name: str | None) -> str:
    takers = [key for key, method in METHODS.items() if name in {field.name for field in fields(method.params)}]
    if len(takers) in (0, len(METHODS)):
        return "Options"
    return "Options of every SVM method" if "svm" in takers else f"Options of --method {', '.join(takers)}"


def method_params(method: str, options: dict[str, Any]) -> Any:
    """The method's parameters, from the options that ``method_options`` added."""
    given = {name: value for name, value in options.items() if value is not None}
    for name in given.keys() - {field.name for field in fields(METHODS[method].params)}:
        raise InputError(f"--method {method} has no option {_FIELDS[name].metadata['flag']}")
    return METHODS[method].params(**given)


def idle_options(params: Any, options: dict[str, Any]) -> list[str]:
    """A warning for each option that was given and has no effect."""
    given = ((name, when) for name, when in params.idle().items() if options.get(name) is not None)
    return [f"Warning: {_FIELDS[name].metadata['flag']} has no effect {when}." for name, when in given]
