import json
import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import click
import pytest
from click.shell_completion import ShellComplete

from margrave.cli.main import main


def completions(line):
    *words, incomplete = line.split(" ")
    items = ShellComplete(main, {}, "margrave", "_MARGRAVE_COMPLETE").get_completions(words, incomplete)
    return [item.value if item.type == "plain" else f"<{item.type}>" for item in items]


@pytest.mark.parametrize("name", main.list_commands(None))
def test_every_command_has_an_example_that_it_accepts(name, cli):
    paragraph = cli(name, "--help").stdout.partition("Example:")[2].split("\n\n")[0]
    examples = re.findall(rf"margrave {name}\b([^)\n]*)", paragraph)
    assert examples
    for example in examples:
        main.get_command(None, name).make_context(name, shlex.split(example), click.Context(main))


def test_help_says_which_methods_take_an_option(cli):
    sections = dict(re.findall(r"^(Options.*):\n((?:  .*\n)+)", cli("train", "--help").stdout, re.M))
    homes = {flag: heading for heading, text in sections.items() for flag in re.findall(r"^  (-\S+)", text, re.M)}
    assert homes["--label"] == homes["--time-limit"] == homes["--class-weight"] == "Options"
    assert homes["-C"] == "Options of every SVM method"
    assert homes["--leaves"] == "Options of --method cascade, hsvm-knn"
    assert "..." not in cli("--help").stdout.partition("Commands:")[2]


def test_commands_choices_files_and_jobs_are_completed(cli, home):
    assert completions("status ") == [] and not list(home.iterdir())
    job = json.loads(cli("submit", "example:digits", "--json").stdout)["job"]
    assert completions("res") == ["resume"]
    assert completions("train rows.csv --kernel p") == ["poly"]
    for line in "train ", "train rows.csv -o ", "predict ", f"predict {job} ", "predict ./":
        assert completions(line) == ["<file>"], line
    for line in "status ", "export ", f"prune {job[:2]}", f"predict {job[:4]}", "show ":
        assert completions(line) == [job], line
    assert completions("cancel 0") == []


def test_a_ledger_that_cannot_be_opened_completes_nothing(home):
    (home / "ledger.db").write_text("no database " * 100)
    assert completions("status ") == []


def test_bash_runs_the_script():
    script = 'eval "$(margrave completion bash)"; COMP_WORDS=(margrave subm); COMP_CWORD=1\n'
    script += '_margrave_completion margrave; echo "${COMPREPLY[@]}"'
    environment = os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    assert subprocess.check_output(["bash", "-c", script], env=environment, text=True) == "submit\n"
