"""The command that prints or exports what a round keeps in SQL."""

import difflib
import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import click

from margrave.cli.options import job_argument, json_option
from margrave.cli.output import Record, count, print_json, print_table, say
from margrave.errors import InputError

PARTS = ("swarm", "class_vectors", "feature_weights", "support", "row_choices")
"""Of a round that keeps several, the first in this order is shown."""
PRINTED_ROWS = 40


@click.command()
@job_argument
@click.argument("path", required=False)
@click.option("-o", "--output", metavar="FILE", help="Write the rows to this .csv, .tsv or .parquet file.")
@click.option("--part", type=click.Choice(PARTS), help="Which to show, where the rounds keep several.")
@click.option(
    "--limit", type=click.IntRange(1), metavar="N", help=f"The first N.  [default: {PRINTED_ROWS} if printed]"
)
@json_option
def show(job_id: str, path: str | None, output: str | None, part: str | None, limit: int | None, as_json: bool) -> None:
    """Print or export a round's support set, swarm, feature weights, kept and dropped rows, or class vectors.

    PATH is a round's path or number, or the start of several paths, such as pass-2. Without it, the rounds that keep
    something are listed. With -o or --json you get every row.

    \b
    Example:
      margrave show k7mq2xw4d model -o support.csv
    """
    from margrave.storage import details, queries
    from margrave.storage.site import Site

    with Site.from_environment(cache_mb=0) as site:
        rounds = queries.list_rounds(site.database, site.ledger.jobs.get(job_id).id)
        held = details.list_held(site.database, job_id)
        if path is None:
            if output:
                raise InputError(f"name the round to export; `margrave show {job_id}` lists them")
            kept = [{**step, "parts": held[step["path"]]} for step in rounds if step["path"] in held]
            kept = [step for step in kept if part in (None, *step["parts"])][:limit]
            print_table(kept, "number path tasks parts", as_json, parts=lambda step: ", ".join(step["parts"]))
            return

        from margrave.coordinator.contents import tables

        named = _rounds_named(job_id, path, rounds, held)
        name = _part_to_show(job_id, path, named, held, part)
        if any(step["done"] < step["tasks"] for step in named):
            say(f"Warning: not every task of {path} has finished, so rows may be missing.")
        paths = {step["path"] for step in named}
        parts = [own for own in details.list_parts(site.database, job_id, name) if own["path"] in paths]
        _deliver(tables(site, job_id, parts), name, output, limit, as_json)


def _rounds_named(job_id: str, path: str, rounds: Sequence[Record], held: Mapping[str, list[str]]) -> list[Record]:
    wanted = path.strip("/")
    exact = [step for step in rounds if wanted in (step["path"], str(step["number"]))]
    if named := exact or [step for step in rounds if step["path"].startswith(f"{wanted}/")]:
        return named
    close = [own for own in held if own.endswith(f"/{wanted}")] or difflib.get_close_matches(wanted, held)
    guess = f"; did you mean {' or '.join(close[:3])}?" if close else "."
    raise InputError(
        f"job {job_id} has no round {path!r}{guess} `margrave show {job_id}` lists those with rows to show"
    )


def _part_to_show(
    job_id: str, path: str, named: Sequence[Record], held: Mapping[str, list[str]], wanted: str | None
) -> str:
    found = [name for name in PARTS if any(name in held.get(step["path"], ()) for step in named)]
    if not found:
        yet = " yet" if any(step["seconds"] is None for step in named) else ""
        raise InputError(f"{path} keeps nothing in SQL{yet}; `margrave show {job_id}` lists the rounds that do")
    if wanted and wanted not in found:
        raise InputError(f"{path} keeps no {wanted}, only {' and '.join(found)}")
    if not wanted and len(found) > 1:
        say(f"This is the part {found[0]}. For the others, add --part {' or --part '.join(found[1:])}.")
    return wanted or found[0]


def _deliver(tables: Iterable[Any], part: str, output: str | None, limit: int | None, as_json: bool) -> None:
    from margrave.storage.writing import check_table_output, write_tables

    if output:
        check_table_output(output, "the rows of a round")
        rows = write_tables(output, _first(tables, limit))
        say(f"Wrote {count(rows, 'row')} to {output}")
        if as_json:
            print_json({"part": part, "rows": rows, "output": output})
    elif as_json:
        _print_list(_first(tables, limit))
    else:
        most = limit or PRINTED_ROWS
        blocks = list(_first(tables, most + 1))
        records = [{name: _cell(row[name]) for name in row} for block in blocks for row in block.to_pylist()]
        print_table(records[:most], " ".join(blocks[0].column_names), as_json=False)
        if len(records) > most:
            say(f"These are the first {count(most, 'row')}. --limit N prints more, and -o FILE or --json gives all.")


def _first(tables: Iterable[Any], rows: int | None) -> Iterator[Any]:
    for table in tables:
        yield table.slice(0, rows)
        if rows is not None and (rows := rows - table.num_rows) <= 0:
            return


def _print_list(tables: Iterable[Any]) -> None:
    """A JSON list with a row on each line, which is never in memory whole."""
    opening = "["
    for table in tables:
        if table.num_rows:
            click.echo(opening + "\n" + ",\n".join(map(json.dumps, table.to_pylist())), nl=False)
            opening = ","
    click.echo("[]" if opening == "[" else "\n]")


def _cell(value: Any) -> str | None:
    """Ids without commas, and enough digits to tell two close fits apart."""
    return None if value is None else format(value, ".6g" if isinstance(value, float) else "")
