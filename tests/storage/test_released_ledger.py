"""Ledgers that releases wrote are upgraded with nothing lost. Never make their files again with a later version.

Each archive holds an SQLite dump and the blobs. Those in released/ are written by tests/support/released.py. In that of
0.1.0, ledger-0001.zip, both jobs are `margrave train rings.csv --chunks 2 --holdout 0.2`; the second was stopped with
Ctrl-C in its second pass.
"""

import json
import sqlite3
import zipfile
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest
import sqlalchemy as sa

import margrave
from margrave.storage import migrations, schema
from margrave.storage.site import Site
from tests.support.cluster import write_rings
from tests.support.released import RELEASED, answers, stopping_before, table

DONE, CANCELLED = "wmr7qphj3", "vqwrkcqs7"
ARCHIVES = {path.parent.name: path for path in sorted(RELEASED.glob("*/ledger.zip"))}
every_later_release = pytest.mark.parametrize("archive", ARCHIVES.values(), ids=ARCHIVES)
TABLES = ("margrave_identity", "datasets", "jobs", "rounds", "tasks")


@pytest.fixture
def archive():
    return Path(__file__).with_name("ledger-0001.zip")


@pytest.fixture
def before(archive, database_url, home, monkeypatch):
    """Puts the old ledger where the commands look, and returns what each table and view held."""
    with zipfile.ZipFile(archive) as files:
        files.extractall(home)
    with closing(sqlite3.connect(home / "ledger.db")) as dump:
        dump.executescript((home / "ledger.sql").read_text())
    monkeypatch.setenv("MARGRAVE_DATABASE_URL", database_url)
    source = sa.create_engine(f"sqlite:///{home}/ledger.db", poolclass=sa.NullPool)
    target = sa.create_engine(database_url.replace("postgresql:", "postgresql+psycopg:"), poolclass=sa.NullPool)
    with source.connect() as old, target.begin() as connection:
        if target.dialect.name == "postgresql":
            copy_to_postgresql(old, connection)
        connection.execute(sa.text("CREATE VIEW users_own AS SELECT job_id, row_id FROM support_sets"))
        return {name: read(connection, name) for name in (*TABLES, *sa.inspect(old).get_view_names())}


def copy_to_postgresql(old, new):
    config = migrations._config()
    config.attributes["connection"] = new
    migrations.command.upgrade(config, old.scalar(sa.text("SELECT version_num FROM margrave_version")))
    new.execute(sa.text("DELETE FROM margrave_identity"))
    for name in [*TABLES, *sorted({*sa.inspect(old).get_table_names()} - {*TABLES, "margrave_version"})]:
        for row in old.execute(sa.text(f"SELECT * FROM {name}")).mappings():
            columns, marks = ", ".join(f'"{column}"' for column in row), ", ".join(["%s"] * len(row))
            new.exec_driver_sql(f"INSERT INTO {name} ({columns}) VALUES ({marks})", tuple(row.values()))
    for name in "rounds", "tasks":
        new.execute(sa.text(f"SELECT setval('{name}_id_seq', max(id)) FROM {name}"))


def read(connection, name):
    rows = connection.execute(sa.text(f"SELECT * FROM {name}")).mappings()
    return sorted(map(dict, rows), key=lambda row: [(cell is None, cell) for cell in row.values()])


def assert_every_row_stays(before):
    with Site.from_environment() as site, site.database.engine.connect() as connection:
        assert connection.scalar(sa.text("SELECT version_num FROM margrave_version")) == schema.REVISION
        for name, rows in before.items():
            assert rows
            assert [{column: row[column] for column in rows[0]} for row in read(connection, name)] == rows
        assert len(read(connection, "users_own")) == len(before["support_sets"])


def assert_no_task_ran_again(before):
    with Site.from_environment() as site, site.database.engine.connect() as connection:
        assert read(connection, "tasks")[: len(before["tasks"])] == before["tasks"]


def test_every_row_stays_and_the_model_exports(before, cli, home):
    jobs = json.loads(cli("jobs", "--json").stdout)
    assert [(job["job"], job["state"], job["rounds"]) for job in jobs] == [
        (CANCELLED, "cancelled", 7),
        (DONE, "done", 14),
    ]
    assert_every_row_stays(before)

    assert cli("export", DONE, "-o", home / "model").exit_code == 0
    support = json.loads(cli("show", DONE, "model", "--json").stdout)
    assert sorted(row["row_id"] for row in support) == margrave.load(home / "model").predictor.row_ids.tolist()
    assert len(support) == jobs[1]["support_vectors"] == 59
    assert cli("report", DONE, "-o", home / "report.html").exit_code == 0


def test_a_cancelled_job_resumes_to_the_same_model(before, cli, home):
    status = json.loads(cli("resume", CANCELLED, "-o", home / "resumed", "--json").stdout)
    assert (status["state"], status["converged"]) == ("done", True)
    assert_no_task_ran_again(before)

    cli("export", DONE, "-o", home / "whole")
    rows = np.loadtxt(home / "rings.csv", delimiter=",", skiprows=1)[:, :3]
    resumed, whole = (margrave.load(home / name).decision_function(rows) for name in ("resumed", "whole"))
    np.testing.assert_allclose(resumed, whole, atol=1e-5)


@every_later_release
def test_finished_jobs_export_and_cancelled_ones_resume_to_the_model_of_their_twin(before, cli, home):
    assert_every_row_stays(before)
    said, resumed = {}, 0
    for job in reversed(json.loads(cli("jobs", "--json").stdout)):
        result = cli("export" if job["state"] == "done" else "resume", job["job"], "-o", home / "model")
        assert result.exit_code == 0, result.stderr
        own = answers(margrave.load(home / "model"), table(20, 1))
        if job["state"] == "done":
            said = own
        else:
            assert own.pop("predict") == said["predict"]
            for name, values in own.items():
                np.testing.assert_allclose(values, said[name], atol=5e-3)
            resumed += 1
    assert resumed
    assert_no_task_ran_again(before)


def test_another_version_scores_the_test_rows_anew_and_keeps_the_fit(site, cli, tmp_path, monkeypatch):
    with monkeypatch.context() as patch, stopping_before("test/score"):
        for module in "model_file", "ledger.jobs":
            patch.setattr(f"margrave.storage.{module}.__version__", "0.1.0")
        cli("train", write_rings(tmp_path / "rings.csv", 120), "--chunks", 2, "--holdout", 0.2)
    [job] = json.loads(cli("jobs", "--json").stdout)
    fitting = sa.text("SELECT id, attempt FROM tasks WHERE path NOT LIKE 'test/%' ORDER BY id")
    done = site.database.rows(fitting)
    result = cli("resume", job["job"], "--json")
    assert (job["state"], result.exit_code) == ("cancelled", 0), result.stderr
    assert json.loads(result.stdout)["test_rows"] == 24
    assert site.database.rows(fitting) == done
