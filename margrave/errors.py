"""Errors whose message is written for the user."""


class MargraveError(Exception):
    """A failure that the message explains. The command line exits with 1."""


class InputError(MargraveError, ValueError):
    """A wrong call or bad input. The command line exits with 2."""


class Unreachable(MargraveError):
    """The ledger, the broker or the storage does not answer. It may do so later."""
