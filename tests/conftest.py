"""Fixtures for every test: a home of its own, the command line, and real servers."""

import os
from contextlib import ExitStack, contextmanager

import pytest
from click.testing import CliRunner

from margrave.cli.main import main
from margrave.settings import Settings
from margrave.storage.site import Site
from tests.support import servers


@pytest.fixture(scope="session", autouse=True)
def _no_outside_settings(tmp_path_factory):
    """No test, and no fixture, may reach the ledger or the buckets of whoever runs them."""
    with pytest.MonkeyPatch.context() as patch:
        for name in [name for name in os.environ if name.startswith(("MARGRAVE_", "AWS_"))]:
            patch.delenv(name)
        patch.setenv("MARGRAVE_HOME", str(tmp_path_factory.mktemp("home")))
        patch.setenv("AWS_EC2_METADATA_DISABLED", "true")
        patch.setenv("AWS_CONFIG_FILE", os.devnull)
        patch.setenv("AWS_SHARED_CREDENTIALS_FILE", os.devnull)
        yield


@pytest.fixture(autouse=True)
def home(tmp_path_factory, monkeypatch):
    folder = tmp_path_factory.mktemp("home")
    monkeypatch.setenv("MARGRAVE_HOME", str(folder))
    return folder


@pytest.fixture(scope="session")
def cli():
    """Runs a command in this process, and returns click's result."""
    return lambda *arguments: CliRunner().invoke(main, [*map(str, arguments)], catch_exceptions=False)


@pytest.fixture(scope="session")
def needed():
    """Inside this, a missing program skips the test; in CI it fails it."""

    @contextmanager
    def needed():
        try:
            yield
        except servers.Missing as error:
            (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(str(error))

    return needed


def _server(kind, scope):
    @pytest.fixture(scope=scope)
    def server(needed):
        with ExitStack() as stack:
            with needed():
                started = stack.enter_context(kind())
            yield started

    return server


redis = _server(servers.Redis, "function")
postgres = _server(servers.Postgres, "session")
s3 = _server(servers.S3, "session")


@pytest.fixture
def s3_url(s3, monkeypatch):
    """An empty prefix in a bucket, with its address and keys in the environment."""
    for name, value in s3.environment.items():
        monkeypatch.setenv(name, value)
    return s3.new_url()


@pytest.fixture(params=["sqlite", "postgresql"])
def database_url(request, home):
    if request.param == "sqlite":
        return f"sqlite:///{home}/ledger.db"
    return request.getfixturevalue("postgres").new_database()


@pytest.fixture
def site(database_url, home, monkeypatch):
    """An empty ledger of either kind, with a folder for blobs. The command line uses the same."""
    monkeypatch.setenv("MARGRAVE_DATABASE_URL", database_url)
    with Site(Settings.from_environment()) as site:
        yield site
