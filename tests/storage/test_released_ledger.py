"""A ledger that the first release wrote, at schema 0001, is upgraded with nothing lost.

ledger-0001.zip holds the SQLite dump, the blobs, and rings.csv. Both jobs are `margrave train rings.csv --chunks 2
--holdout 0.2`; the second was stopped with Ctrl-C in its second pass. Never make the file again with a later version.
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

DONE, CANCELLED = "wmr7qphj3", "vqwrkcqs7"
TABLES = ("margrave_identity", "datasets", "jobs", "rounds", "tasks", "support_packs")


@pytest.fixture
def before(database_url, home, monkeypatch):
    """Puts the old ledger where the commands look, and returns what each table and view held."""
    zipfile.ZipFile(Path(__file__).with_name("ledger-0001.zip")).extractall(home)
    with closing(sqlite3.connect(home / "ledger.db")) as dump:
        dump.executescript((home / "ledger.sql").read_text())
    monkeypatch.setenv("MARGRAVE_DATABASE_URL", database_url)
    source = sa.create_engine(f"sqlite:///{home}/ledger.db", poolclass=sa.NullPool)
    target = sa.create_engine(database_url.replace("postgresql:", "postgresql+psycopg:"), poolclass=sa.NullPool)
    with source.connect() as old, target.begin() as connection:
        if target.dialect.name == "postgresql":
            copy_to_postgresql(old, connection)
        assert connection.scalar(sa.text("SELECT version_num FROM margrave_version")) == "0001"
        connection.execute(sa.text("CREATE VIEW users_own AS SELECT job_id, row_id FROM support_sets"))
        return {name: read(connection, name) for name in (*TABLES[:-1], "support_sets")}


def copy_to_postgresql(old, new):
    config = migrations._config()
    config.attributes["connection"] = new
    migrations.command.upgrade(config, "0001")
    new.execute(sa.text("DELETE FROM margrave_identity"))
    for name in TABLES:
        for row in old.execute(sa.text(f"SELECT * FROM {name}")).mappings():
            columns, marks = ", ".join(f'"{column}"' for column in row), ", ".join(["%s"] * len(row))
            new.exec_driver_sql(f"INSERT INTO {name} ({columns}) VALUES ({marks})", tuple(row.values()))
    for name in "rounds", "tasks":
        new.execute(sa.text(f"SELECT setval('{name}_id_seq', max(id)) FROM {name}"))


def read(connection, name):
    order = "job_id, round, position, row_id" if name == "support_sets" else "1"
    return [dict(row) for row in connection.execute(sa.text(f"SELECT * FROM {name} ORDER BY {order}")).mappings()]


def test_every_row_stays_and_the_model_exports(before, cli, home):
    jobs = json.loads(cli("jobs", "--json").stdout)
    assert [(job["job"], job["state"], job["rounds"]) for job in jobs] == [
        (CANCELLED, "cancelled", 7),
        (DONE, "done", 14),
    ]
    with Site.from_environment() as site, site.database.engine.connect() as connection:
        assert connection.scalar(sa.text("SELECT version_num FROM margrave_version")) == schema.REVISION
        for name, rows in before.items():
            assert rows
            assert [{column: row[column] for column in rows[0]} for row in read(connection, name)] == rows
        assert len(read(connection, "users_own")) == len(before["support_sets"])

    assert cli("export", DONE, "-o", home / "model").exit_code == 0
    support = json.loads(cli("show", DONE, "model", "--json").stdout)
    assert sorted(row["row_id"] for row in support) == margrave.load(home / "model").predictor.row_ids.tolist()
    assert len(support) == jobs[1]["support_vectors"] == 59
    assert cli("report", DONE, "-o", home / "report.html").exit_code == 0


def test_a_cancelled_job_resumes_to_the_same_model(before, cli, home):
    status = json.loads(cli("resume", CANCELLED, "-o", home / "resumed", "--json").stdout)
    assert (status["state"], status["converged"]) == ("done", True)
    with Site.from_environment() as site, site.database.engine.connect() as connection:
        assert read(connection, "tasks")[: len(before["tasks"])] == before["tasks"]  # none ran again

    cli("export", DONE, "-o", home / "whole")
    rows = np.loadtxt(home / "rings.csv", delimiter=",", skiprows=1)[:, :3]
    resumed, whole = (margrave.load(home / name).decision_function(rows) for name in ("resumed", "whole"))
    np.testing.assert_allclose(resumed, whole, atol=1e-5)
