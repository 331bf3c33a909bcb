"""Errors whose message is written for the user."""

import re


class MargraveError(Exception):
    """A failure that the message explains. The command line exits with 1."""


class InputError(MargraveError, ValueError):
    """A wrong call or bad input. The command line exits with 2."""


class Unreachable(MargraveError):
    """The ledger, the broker or the storage does not answer. It may do so later."""


def exit_status(error: BaseException) -> int:
    return 2 if isinstance(error, InputError) else 1


def recorded_error(message: str, status: int | None) -> MargraveError:
    """The error that another process wrote to the ledger."""
    return InputError(message) if status == 2 else MargraveError(message)


def describe(error: BaseException) -> str:
    """The error as text that is fit to store and to print."""
    text = str(error) if isinstance(error, MargraveError) else f"{type(error).__name__}: {error}".removesuffix(": ")
    return printable(redact(text))


def printable(text: str) -> str:
    """Spell out what a terminal would obey, and what a database cannot store."""
    return "".join(char if char.isprintable() or char == "\n" else ascii(char)[1:-1] for char in text)


def redact(text: str) -> str:
    """Hide the password of every URL in ``text``."""
    # A user's name may hold an @. Before a Redis host, a word with no colon was meant as the password.
    text = re.sub(r"(://[^:/\s]*:|rediss?://(?![^:/\s]*:\S*@))\S*@", r"\1***@", text)
    return re.sub(r"(?i)(password=)[^&\s]+", r"\1***", text)


def redact_url(url: str) -> str:
    """Like ``redact``, for one whole URL, whose password may hold spaces."""
    hidden = redact(re.sub(r"\s", "%20", url))
    return hidden if "***" in hidden else url
