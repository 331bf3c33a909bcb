"""The README and docs/ against the product: their commands, options, links and example method."""

import json
import re
import shlex
import sys
from functools import partial
from itertools import pairwise
from pathlib import Path
from types import ModuleType

import click
import pandas as pd
import pytest
from sklearn.datasets import dump_svmlight_file

import margrave
from margrave.cli.main import main
from margrave.coordinator import methods
from tests.support.cluster import ROOT, write_rings

PAGES = {
    str(path.relative_to(ROOT)): path.read_text() for path in [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]
}
FENCED = re.compile(r"^```(\w*)\n(.*?)^```", re.S | re.M)
NAMING = {"--label", "--keep", "--drop", "--weight"}
SERVICES = {"worker", "coordinator", "dashboard", "wait"}
"""These would not end, so they are only parsed."""


def calls(page):
    """The arguments of each margrave command in the page's sh blocks and indented blocks."""
    blocks = [text for language, text in FENCED.findall(page) if language == "sh"]
    lines = [*"".join(blocks).replace("\\\n", "").splitlines(), *re.findall(r"^    (.*)", FENCED.sub("", page), re.M)]
    command = re.compile(r"(?:^|&& |\$\(|--rm )(?:\S*bin/)?(?:margrave|client) ([^&|)>]+)")
    return [shlex.split(found, comments=True) for line in lines for found in command.findall(line)]


def write_inputs(words):
    """A small table under each name that a page's commands read, with the columns that they name."""
    pairs = list(pairwise(words))
    table = pd.read_csv(write_rings(Path("rings"), 120))
    x, y = table[["a", "b", "c"]], table["label"]
    table = table.assign(
        **{word: y if option == "--label" else x.a.abs() for option, word in pairs if option in NAMING}
    )
    writers = {
        ".csv": partial(table.to_csv, index=False),
        ".parquet": partial(table.to_parquet, index=False),
        ".libsvm": partial(dump_svmlight_file, x, y, zero_based=False),
    }
    for option, word in pairs:
        if option != "-o" and Path(word).suffix in writers:
            writers[Path(word).suffix](word)


@pytest.mark.parametrize("page", [name for name, text in PAGES.items() if calls(text)])
def test_the_commands_run(page, cli, tmp_path, monkeypatch):
    """JOB stands for the page's latest job, or for a tuned SVM if it has trained none."""

    def latest_job():
        if not (jobs := json.loads(cli("jobs", "--json").stdout)):
            return json.loads(cli("train", "example:iris", "--tune", "--tune-fits", 8, "--json").stdout)["job"]
        return jobs[0]["job"]

    monkeypatch.chdir(tmp_path)
    write_inputs([word for call in calls(PAGES[page]) for word in call])
    for name, *arguments in calls(PAGES[page]):
        if name in SERVICES or any("$" in word for word in arguments):
            main.get_command(None, name).make_context(name, arguments, click.Context(main))
        else:
            result = cli(name, *(latest_job() if word == "JOB" else word for word in arguments))
            assert result.exit_code == 0, (name, arguments, result.stderr)


def test_commands_are_found_in_every_form():
    page = "```sh\na && .venv/bin/margrave jobs # b\nJ=$(margrave submit \\\n x)\n```\n\n    margrave worker &\n"
    assert calls(page) == [["jobs"], ["submit", "x"], ["worker"]]


def test_every_command_and_option_is_described_and_no_other():
    table = PAGES["docs/commands.md"].partition("\n## ")[0]
    rows = {
        name: row
        for row in re.findall(r"^\|.*", table, re.M)
        for name in re.findall(r"`([a-z]+)[^`]*`", row.split(" | ")[0])
    }
    assert rows.keys() == set(main.list_commands(None))
    described, known = set(re.findall(r"(?<![\w-])--?[A-Za-z][\w-]*", " ".join(PAGES.values()))), {}
    for name, row in rows.items():
        options = [own for own in main.get_command(None, name).params if isinstance(own, click.Option)]
        assert [own.opts for own in options if described.isdisjoint(own.opts)] == []
        known.setdefault(row, set()).update(flag for own in options for flag in (*own.opts, *own.secondary_opts))
    for row, flags in known.items():
        assert set(re.findall(r"(?<=[ \[])--?[a-z][\w-]*", row.split("` |")[0])) <= flags, row


def anchors(path):
    titles = re.findall(r"^#+ (.*)", FENCED.sub("", path.read_text()), re.M)
    return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}


def test_the_links_resolve():
    broken = []
    for page, text in PAGES.items():
        for target, anchor in re.findall(r"\]\((?!\w+:)([^)#]*)#?([^)]*)\)", FENCED.sub("", text)):
            path = (ROOT / page).parent / target if target else ROOT / page
            if not path.exists() or (anchor and anchor not in anchors(path)):
                broken.append(f"{page}: {target}#{anchor}")
    assert broken == []


def test_the_example_method_trains(tmp_path, monkeypatch):
    page = PAGES["docs/contributing.md"]
    files = re.findall(r"`(margrave/\S+)\.py`[^`]*(?:`[^`]+`[^`]*)*?```python\n(.*?)```", page, re.S)
    for path, source in files:
        module = ModuleType(path.replace("/", "."))
        monkeypatch.setitem(sys.modules, module.__name__, module)
        exec(source, vars(module))
    [line] = re.findall(r"Add `(.*?)` to `METHODS`", page)
    names = vars(methods) | vars(sys.modules[files[0][0].replace("/", ".")])
    [(name, method)] = eval(f"{{{line}}}", names).items()
    monkeypatch.setitem(methods.METHODS, name, method)

    rows = write_rings(tmp_path / "rings.csv", 600)
    report = margrave.train(rows, method=name, sample=100, holdout=0.25, probability=True, time_limit=600).report
    assert report["support_vectors"] <= 100 < report["rows"]
    assert report["metrics"]["accuracy"] > 0.7
