"""docs/ledger.md against a real job."""

import json
import re

import sqlalchemy as sa

from margrave.storage import schema
from tests.support.cluster import ROOT, write_rings

PAGE = (ROOT / "docs" / "ledger.md").read_text()


def test_every_column_is_described():
    for table in schema.jobs, schema.rounds, schema.tasks:
        section = PAGE.split(f"## {table.name}\n")[1].split("\n## ")[0]
        assert [column.name for column in table.c if f"`{column.name}`" not in section] == []


def test_the_examples_run(site, cli, tmp_path):
    job = json.loads(cli("train", write_rings(tmp_path / "rings.csv", 600), "--chunks", 3, "--json").stdout)
    queries = [query.replace("JOB", job["job"]) for query in re.findall(r"```sql\n(.*?)```", PAGE, re.S)]
    times, workers, support = (site.database.rows(sa.text(query)) for query in queries)
    assert (len(times), len(workers)) == (job["rounds"], 1)
    assert support
    final = site.database.rows(sa.text(queries[2].replace("<= 20", f"<= {job['rounds']}")))
    assert len(final) == job["support_vectors"]
