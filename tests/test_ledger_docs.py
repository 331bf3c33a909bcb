"""docs/ledger.md against a real job."""

import json
import re

import numpy as np
import sqlalchemy as sa

import margrave
from margrave.storage import schema
from tests.support.cluster import ROOT, write_rings

PAGE = (ROOT / "docs" / "ledger.md").read_text()


def test_every_column_is_described():
    for table in schema.jobs, schema.rounds, schema.tasks:
        section = PAGE.split(f"## {table.name}\n")[1].split("\n## ")[0]
        assert [column.name for column in table.c if f"`{column.name}`" not in section] == []


def test_the_examples_give_the_models_support_set(site, cli, tmp_path):
    path = write_rings(tmp_path / "rings.csv", 600)
    table = np.loadtxt(path, delimiter=",", skiprows=1)
    lines = path.read_text().splitlines()
    lines[1::7] = [line[:-1] for line in lines[1::7]]  # no label
    path.write_text("\n".join(lines))
    options = ("--chunks", 3, "--holdout", 0.2, "--scale", "none", "--probability", "--json")
    job = json.loads(cli("train", path, *options, "-o", tmp_path / "model").stdout)
    queries = [query.replace("JOB", job["job"]) for query in re.findall(r"```sql\n(.*?)```", PAGE, re.S)]
    times, workers, final, early = (site.database.rows(sa.text(query)) for query in queries)
    assert (len(times), len(workers)) == (job["rounds"], 1)
    assert early

    svm = margrave.load(tmp_path / "model").predictor
    _, row_ids, coefficients = np.array(sorted(final)).T
    assert row_ids.tolist() == svm.row_ids.tolist()
    np.testing.assert_allclose(svm.to_arrays()["x"], table[svm.row_ids, :3])
    assert (coefficients > 0).tolist() == (table[svm.row_ids, 3] == 0).tolist()
    [last] = site.database.first(sa.text("SELECT number FROM rounds WHERE path = 'model'"))
    for number in last - 1, job["rounds"]:
        replayed = site.database.rows(sa.text(queries[3].replace("<= 20", f"<= {number}")))
        np.testing.assert_allclose(sorted(replayed), sorted(final))
