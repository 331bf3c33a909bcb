"""docs/ledger.md against real jobs."""

import json
import re

import numpy as np
import sqlalchemy as sa

import margrave
from tests.support.cluster import ROOT, write_rings

PAGE = (ROOT / "docs" / "ledger.md").read_text()


def section(title):
    return PAGE.split(f"## {title}\n")[1].split("\n##")[0]


def examples(job):
    return [query.replace("JOB", job["job"]) for query in re.findall(r"```sql\n(.*?)```", PAGE, re.S)]


def test_every_table_view_and_column_is_described(site):
    ledger = sa.inspect(site.database.engine)
    assert [name for name in ledger.get_table_names() if f"`{name}`" not in PAGE and f"## {name}" not in PAGE] == []
    for name in "jobs", "rounds", "tasks", *(views := ledger.get_view_names()):
        text = section(name) + (section("Views") if name in views else "")
        columns = site.database.transaction(
            lambda link, name=name: link.execute(sa.text(f"SELECT * FROM {name}")).keys()
        )
        assert [column for column in columns if f"`{column}`" not in text] == []


def test_the_examples_give_the_models_support_set(site, cli, tmp_path):
    path = write_rings(tmp_path / "rings.csv", 600)
    table = np.loadtxt(path, delimiter=",", skiprows=1)
    lines = path.read_text().splitlines()
    lines[1::7] = [line[:-1] for line in lines[1::7]]  # no label
    path.write_text("\n".join(lines))
    options = ("--chunks", 3, "--holdout", 0.2, "--scale", "none", "--probability", "--json")
    job = json.loads(cli("train", path, *options, "-o", tmp_path / "model").stdout)
    queries = examples(job)
    times, workers, gaps, final, early = (site.database.rows(sa.text(query)) for query in queries[:5])
    assert (len(times), len(workers)) == (job["rounds"], 1)
    assert [gap.kkt_gap for gap in gaps if gap.path == "model"] == [job["kkt_gap"]]
    assert early

    svm = margrave.load(tmp_path / "model").predictor
    _, row_ids, coefficients = np.array(sorted(final)).T
    assert row_ids.tolist() == svm.row_ids.tolist()
    np.testing.assert_allclose(svm.to_arrays()["x"], table[svm.row_ids, :3])
    assert (coefficients > 0).tolist() == (table[svm.row_ids, 3] == 0).tolist()
    [last] = site.database.first(sa.text("SELECT number FROM rounds WHERE path = 'model'"))
    for number in last - 1, job["rounds"]:
        replayed = site.database.rows(sa.text(queries[4].replace("<= 20", f"<= {number}")))
        np.testing.assert_allclose(sorted(replayed), sorted(final))


def test_the_examples_give_what_each_method_found(site, cli, tmp_path):
    path = write_rings(tmp_path / "rings.csv", 400)
    radius = np.linalg.norm(np.loadtxt(path, delimiter=",", skiprows=1)[:, :3], axis=1)

    def ask(*options):
        job = json.loads(cli("train", path, *options, "--json").stdout)
        assert len(examples(job)) == 10
        return job, [site.database.rows(sa.text(query)) for query in examples(job)][5:]

    job, (sizes, *_) = ask("--method", "cascade", "--leaves", 4, "--fan-in", 2)
    assert [size.position for size in sizes[:7]] == [0, 1, 2, 3, 0, 1, 0]
    assert sizes[-1].support_vectors == job["support_vectors"]

    job, (_, fittest, features, _, _) = ask("--tune", "--tune-fits", 12, "--select-features", "--features-kept", 3)
    assert (job["chosen"]["C"], job["chosen"]["gamma"]) in [(own.c, own.gamma) for own in fittest]
    assert sorted(own.feature for own in features) == [0, 1, 2]

    job, (_, _, _, stages, _) = ask("--method", "giesvm", "--as-published")
    assert stages[0].kept + stages[0].dropped == 400
    assert stages[1].kept + stages[1].dropped == stages[0].kept

    job, (*_, unsure) = ask("--method", "deep-forest", "--trees", 16)
    assert len(unsure) == 10
    assert np.median(abs(radius[[own.row_id for own in unsure]] - 1.5)) < np.median(abs(radius - 1.5))
