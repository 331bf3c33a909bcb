"""The entry point: finds the command, and turns errors into a line and an exit status."""

import atexit
import gc
from importlib import import_module
from typing import Any

import click

from margrave import __version__
from margrave.cli.completion import completing
from margrave.cli.output import log_to_stderr, say
from margrave.errors import MargraveError, describe, exit_status

# Each module imports what is slow to load inside its commands, so that --help answers at once.
_MODULES = {
    "train": ("train", "submit"),
    "predict": ("predict", "evaluate"),
    "compare": ("compare",),
    "encode": ("encode",),
    "steer": ("wait", "cancel", "resume"),
    "look": ("jobs", "status", "rounds"),
    "export": ("export",),
    "show": ("show",),
    "dashboard": ("dashboard", "report"),
    "cluster": ("worker", "coordinator", "workers"),
    "upkeep": ("doctor", "prune"),
    "completion": ("completion",),
}
_HOMES = {command: module for module, commands in _MODULES.items() for command in commands}

# Taking apart the libraries' objects at exit would be a quarter of a small command's time.
atexit.register(gc.freeze)


def _set_debug(context: click.Context, _: click.Parameter, debug: bool) -> None:
    if debug:
        context.meta["debug"] = True


_debug_option = click.option(
    "--debug", is_flag=True, expose_value=False, callback=_set_debug, help="Show the traceback of an error."
)


class Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_HOMES)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name in _HOMES and cmd_name not in self.commands:
            command = getattr(import_module(f"{__package__}.{_HOMES[cmd_name]}"), cmd_name)
            self.add_command(completing(_debug_option(command)))
        return self.commands.get(cmd_name)

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        """Each command's whole first sentence, which click would cut short."""
        commands = {name: self.get_command(ctx, name) for name in _HOMES}
        with formatter.section("Commands"):
            formatter.write_dl([(name, own.get_short_help_str(200)) for name, own in commands.items() if own])

    def invoke(self, ctx: click.Context) -> Any:
        try:
            with log_to_stderr():
                return super().invoke(ctx)
        except (click.ClickException, click.Abort, click.exceptions.Exit, BrokenPipeError):
            raise
        except KeyboardInterrupt:
            ctx.exit(130)
        except Exception as error:
            if ctx.meta.get("debug"):
                raise
            hint = "" if isinstance(error, MargraveError) else " (--debug shows where)"
            say(f"Error: {describe(error)}{hint}")
            ctx.exit(exit_status(error))


@click.group(cls=Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@click.version_option(__version__, prog_name="margrave")
@_debug_option
def main() -> None:
    """Train exact kernel SVMs and deep forests on large tables, on one machine or on Celery workers.

    \b
    Example:
      margrave train example:digits -o digits.margrave
    """
