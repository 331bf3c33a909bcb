import pytest

from margrave.errors import InputError, describe
from margrave.settings import Settings


def test_the_ledger_and_the_blobs_are_in_the_home(home, monkeypatch):
    monkeypatch.setenv("MARGRAVE_BROKER_URL", " ")
    assert Settings.from_environment() == Settings(f"sqlite:///{home}/ledger.db", f"{home}/blobs")


@pytest.mark.parametrize("text", ["soon", "0", "nan", "inf"])
def test_a_lease_must_be_a_usable_number(monkeypatch, text):
    monkeypatch.setenv("MARGRAVE_LEASE_SECONDS", text)
    with pytest.raises(InputError, match="MARGRAVE_LEASE_SECONDS"):
        Settings.from_environment()


@pytest.mark.parametrize(
    "url", ["redis://:hush@h/0", "redis://hush@h:1/0", "postgresql://me:hu/s@hush@h/db", "x://h?a=1&sslpassword=hush"]
)
def test_errors_and_settings_show_no_password(url):
    assert "hush" not in describe(ValueError(f"cannot use {url} now")) + repr(Settings(url, url, url))
