import subprocess
import sys
from contextlib import closing

import pytest
import sqlalchemy as sa
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

from margrave.errors import InputError, MargraveError, Unreachable
from margrave.storage import migrations, schema
from margrave.storage.database import Database
from tests.support.servers import PASSWORD, free_ports
from tests.support.toy_jobs import add_job


def test_the_migrations_make_the_tables_that_the_code_reads(site):
    with site.database.engine.connect() as connection:
        context = MigrationContext.configure(connection, opts={"version_table": "margrave_version"})
        assert compare_metadata(context, schema.metadata) == []
    assert migrations.revisions()[0] == schema.REVISION


def test_processes_may_create_one_ledger_together(database_url):
    script = (
        "import sys; from margrave.storage.database import Database; import alembic; input(); Database(sys.argv[1])"
    )
    children = [subprocess.Popen([sys.executable, "-c", script, database_url], stdin=subprocess.PIPE) for _ in range(3)]
    for child in children:
        with child.stdin:
            child.stdin.write(b"\n")
    assert [child.wait(60) for child in children] == [0, 0, 0]


def test_a_newer_ledger_is_refused_and_left_alone(site, database_url):
    site.database.change(sa.text("UPDATE margrave_version SET version_num = '9999'"))
    with pytest.raises(InputError, match=r"newer Margrave.*9999"):
        Database(database_url)
    assert site.database.first(sa.text("SELECT * FROM margrave_version")) == ("9999",)


def test_a_transaction_that_fails_changes_nothing(site):
    job_id = add_job(site)

    def work(connection):
        connection.execute(schema.jobs.delete())
        raise ZeroDivisionError

    with pytest.raises(ZeroDivisionError):
        site.database.transaction(work)
    assert site.ledger.jobs.get(job_id).state == "queued"


@pytest.mark.parametrize("state", ["running", "done", "failed", "paused"])
def test_sql_refuses_a_state_without_its_facts(site, state):
    add_job(site)
    with pytest.raises(sa.exc.IntegrityError):
        site.database.change(schema.jobs.update().values(state=state))


@pytest.mark.parametrize(
    "form",
    [
        "postgresql://me:{0}@127.0.0.1:{1}/db",
        "postgresql://me@server:{0}@127.0.0.1:{1}/db",
        "postgresql://me:two {0}@127.0.0.1:{1}/db",
        "postgres://127.0.0.1:{1}/db?password=two {0}",
    ],
)
def test_an_absent_server_is_named_without_its_password(form):
    with pytest.raises(Unreachable, match=r"127\.0\.0\.1") as caught:
        Database(form.format(PASSWORD, *free_ports(1)))
    assert PASSWORD not in str(caught.value)


@pytest.mark.parametrize("url", ["ledger.db", "sqlite://", "mysql://me:word@127.0.0.1/db", "postgresql://me:w@rd@x/db"])
def test_an_unusable_address_is_refused(url):
    with pytest.raises(InputError, match="MARGRAVE_DATABASE_URL"), closing(Database(url)):
        pass


@pytest.mark.parametrize("name", ["what?", "a%20b"])
def test_a_path_is_taken_as_it_is_written(tmp_path, name):
    Database(f"sqlite:///{tmp_path}/{name}/ledger.db").close()
    assert [*tmp_path.rglob("*")] == [tmp_path / name, tmp_path / name / "ledger.db"]


def test_an_sqlite_without_returning_is_named(cli, monkeypatch):
    monkeypatch.setattr("sqlite3.sqlite_version_info", (3, 34, 1))
    result = cli("jobs")
    assert (result.exit_code, "needs SQLite 3.35" in result.stderr) == (2, True)


@pytest.mark.parametrize("database_url", ["postgresql"], indirect=True)
def test_a_limit_of_postgresql_is_not_waited_out_like_an_outage(site):
    with pytest.raises(MargraveError, match=r"cannot use the ledger.*too large"):
        site.database.rows(sa.text("SELECT repeat('ab', 1000000000)"))


def test_a_file_that_is_no_database_is_named(home, cli):
    (home / "ledger.db").write_text("not a database, but long enough to have a header")
    result = cli("jobs")
    assert result.exit_code == 1
    assert "ledger.db: file is not a database" in result.stderr
