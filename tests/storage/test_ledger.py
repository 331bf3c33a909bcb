from concurrent.futures import ThreadPoolExecutor

import pytest

from margrave import __version__
from margrave.storage.ledger.rounds import Plan
from margrave.storage.ledger.tasks import MOST_LOSSES
from tests.support.toy_jobs import add_job

EXPIRED = -1.0
LONG = 3600.0


@pytest.fixture
def start(site):
    """Opens a round of a new running job, and returns the job and the round's id."""

    def start(preferred=(None,), executor="celery"):
        job = site.ledger.jobs.take(add_job(site), "holder", LONG, executor)
        plan = Plan(job.id, "holder", 1, "round", "fingerprint", "function", {}, [{}] * len(preferred))
        round_id = site.ledger.rounds.open(plan, preferred, {})
        assert site.ledger.rounds.open(plan, preferred, {}) == round_id
        return job, round_id

    return start


@pytest.fixture
def claim(site):
    return lambda worker="worker", lease=LONG: site.ledger.tasks.claim_next(worker, __version__, lease)


def test_each_task_goes_to_one_of_many_workers(start, claim):
    start([None] * 60)
    with ThreadPoolExecutor(6) as pool:
        taken = pool.map(lambda name: [*iter(lambda: claim(name), None)], "abcdef")
    assert sorted(task.position for tasks in taken for task in tasks) == [*range(60)]


def test_only_the_latest_attempt_commits(site, start, claim):
    tasks, (_, round_id) = site.ledger.tasks, start()
    late = claim("sleeper", EXPIRED)
    assert [task.worker for task in tasks.expire(round_id)] == ["sleeper"]
    latest = claim()
    assert not tasks.expire(round_id)
    assert tasks.renew([late, latest], LONG) == {(latest.id, 2)}
    assert not tasks.fail(late, "ignored", 1)
    assert not tasks.finish(late, {}, {"by": "late"}, 0)
    assert tasks.finish(latest, {}, {"by": "latest"}, 0)
    assert tasks.finish(latest, {}, {"by": "latest"}, 0), "a commit whose answer was lost is repeated"
    tasks.give_back(latest)
    assert [row.facts for row in tasks.results(round_id)] == [{"by": "latest"}]
    assert claim() is None


def test_a_task_fails_after_losing_several_workers_and_resume_forgives_it(site, start, claim):
    job, round_id = start()
    for _ in range(MOST_LOSSES):
        assert claim(lease=EXPIRED)
        site.ledger.tasks.expire(round_id)
    assert [task.state for task in site.ledger.tasks.unfinished(round_id)] == ["failed"]
    site.ledger.jobs.fail(job, 0, "why", 1)
    site.ledger.jobs.requeue(job.id)
    site.ledger.jobs.take(job.id, "next", LONG, "celery")
    claim(lease=EXPIRED)
    site.ledger.tasks.expire(round_id)
    assert claim().attempt == MOST_LOSSES + 2


def test_a_worker_takes_its_own_tasks_in_order_and_then_others(start, claim):
    start(["other", "me", None, "other", "me"])
    assert [claim("me").position for _ in range(5)] == [1, 2, 4, 0, 3]


def test_jobs_take_turns(start, claim):
    large, _ = start([None] * 50)
    assert [claim().position for _ in range(10)] == [*range(10)]
    small, _ = start([None] * 2)
    assert [claim().job_id for _ in range(5)] == [small.id, large.id, small.id, large.id, large.id]


def test_workers_leave_alone_what_is_not_for_them(site, start, claim):
    start(executor="threads")
    cancelled, _ = start()
    site.ledger.jobs.cancel(cancelled.id)
    assert claim() is None
    start()
    assert site.ledger.tasks.claim_next("worker", "0.0.1", LONG) is None
    assert claim()


def test_a_job_has_one_holder_and_the_old_one_cannot_end_it(site):
    jobs, job_id = site.ledger.jobs, add_job(site)
    old = jobs.take(job_id, "old", EXPIRED, "threads")
    assert jobs.free(9) == [job_id]
    new = jobs.take(job_id, "new", LONG, "threads")
    assert (new.takeovers, jobs.free(9), jobs.take(job_id, "third", LONG, "threads")) == (1, [], None)
    assert not (jobs.renew(old, LONG, 0, False) or jobs.finish(old, 0, {}, None) or jobs.fail(old, 0, "why", 1))
    assert not (jobs.release(old, 0) or jobs.remove(job_id))
    assert jobs.finish(new, 0, {}, None)
    jobs.cancel(job_id)
    jobs.requeue(job_id)
    assert jobs.get(job_id).state == "done"


def test_only_the_holder_runs_tasks_itself(site, start):
    _, round_id = start(executor="threads")
    [task] = site.ledger.tasks.unfinished(round_id)
    assert site.ledger.tasks.claim(task.id, "an earlier holder") is None
    assert site.ledger.tasks.claim(task.id, "holder").attempt == 1


def test_only_the_latest_attempt_can_blame_a_blob(site, start, claim):
    job, round_id = start()
    late = claim("sleeper", EXPIRED)
    site.ledger.tasks.expire(round_id)
    site.ledger.tasks.blame(claim(), ["lost"])
    site.ledger.tasks.blame(late, ["discarded"])
    assert site.ledger.jobs.get(job.id).spoilt == ["lost"]
