import errno
import os

from margrave.storage import codec
from margrave.storage.blobs import BlobRef
from margrave.storage.ledger.rounds import Plan
from margrave.storage.ledger.tasks import MOST_LOSSES
from margrave.workers import toy
from margrave.workers.calling import name_of
from margrave.workers.worker import Worker
from tests.support.toy_jobs import add_job


def test_a_blob_that_never_answers_fails_its_task_instead_of_going_round_for_ever(site, monkeypatch):
    def bad_sector(*_):
        raise OSError(errno.EIO, os.strerror(errno.EIO))

    monkeypatch.setattr("margrave.storage.stores.Folder.get", bad_sector)
    job = site.ledger.jobs.take(add_job(site), "holder", 3600, "celery")
    calls = [codec.encode({"parts": [BlobRef("blob", 0, 8, "")]})]
    round_id = site.ledger.rounds.open(Plan(job.id, "holder", 1, "add", "", name_of(toy.add_up), {}, calls), [None], {})
    reports = []
    worker = Worker(site, 1, reports.append)
    site.blobs.most_patience = 0
    worker.work()
    [task] = site.ledger.tasks.unfinished(round_id)
    assert (task.state, reports) == ("failed", [job.id] * MOST_LOSSES)
    assert "cannot read blob" in task.error
