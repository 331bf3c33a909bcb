"""Every change of state, one module a table. SQL is the truth: what is not committed here has not happened.

Each change may be repeated after a lost connection, and has the same effect the second time.
"""

from margrave.storage.database import Database
from margrave.storage.ledger.datasets import Datasets
from margrave.storage.ledger.jobs import Jobs
from margrave.storage.ledger.members import Members
from margrave.storage.ledger.rounds import Rounds
from margrave.storage.ledger.tasks import Tasks
from margrave.storage.schema import identity


class Ledger:
    def __init__(self, url: str) -> None:
        self.database = Database(url)
        self.datasets = Datasets(self.database)
        self.jobs = Jobs(self.database)
        self.rounds = Rounds(self.database)
        self.tasks = Tasks(self.database)
        self.members = Members(self.database)

    def identity(self) -> str:
        """A name that no other ledger has."""
        return str(self.database.first(identity.select()).id)
