"""Shell completion: the command that prints its script, and what completes job ids and file names."""

from contextlib import closing, suppress
from pathlib import Path

import click
from click.shell_completion import CompletionItem, get_completion_class
from click.types import StringParamType

from margrave.errors import MargraveError
from margrave.settings import Settings

_NEWEST = 200


@click.command()
@click.argument("shell", type=click.Choice(["bash", "zsh", "fish"]))
@click.pass_context
def completion(context: click.Context, shell: str) -> None:
    """Print the script that completes commands, options, files and job ids.

    Add the example's line to ~/.bashrc, or its like to ~/.zshrc. For fish, save the script as
    ~/.config/fish/completions/margrave.fish.

    \b
    Example:
      eval "$(margrave completion bash)"
    """
    script = get_completion_class(shell)
    assert script
    click.echo(script(context.find_root().command, {}, "margrave", "_MARGRAVE_COMPLETE").source())


class _Completing(StringParamType):
    def __init__(self, jobs: bool, files: bool) -> None:
        self._jobs, self._files = jobs, files

    def shell_complete(self, ctx: click.Context, param: click.Parameter, incomplete: str) -> list[CompletionItem]:
        # A shell offers either words or files, so where both would do, a job id must have been begun.
        jobs = _jobs(incomplete) if self._jobs and (incomplete or not self._files) else []
        if self._files and (not jobs or any(path.name.startswith(incomplete) for path in Path().iterdir())):
            return [CompletionItem(incomplete, type="file")]
        return jobs


_TYPES = {
    "JOB": _Completing(jobs=True, files=False),
    "MODEL": _Completing(jobs=True, files=True),
    "FILE": _Completing(jobs=False, files=True),
    "DATA": _Completing(jobs=False, files=True),
}


def completing(command: click.Command) -> click.Command:
    """Let the command's texts be completed as what its help calls them."""
    for parameter in command.params:
        if parameter.type is click.STRING:
            parameter.type = _TYPES.get((parameter.metavar or "").strip("[]."), click.STRING)
    return command


def _jobs(start: str) -> list[CompletionItem]:
    """Nothing if the ledger cannot be read, or would first have to be made."""
    with suppress(MargraveError):
        url = Settings.from_environment().database_url
        if not url.startswith("sqlite:///") or Path(url.removeprefix("sqlite:///")).exists():
            from margrave.storage import queries
            from margrave.storage.database import Database

            with closing(Database(url)) as database:
                found = [job for job in queries.list_jobs(database, limit=_NEWEST) if job["job"].startswith(start)]
            return [CompletionItem(job["job"], help=f"{job['state']}, {job['method']}") for job in found]
    return []
