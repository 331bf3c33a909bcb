"""Each fault strikes while a task in the middle of a real job is held. The job must end in the undisturbed model."""

import signal
from contextlib import contextmanager

import pytest
import sqlalchemy as sa

from margrave.storage import queries
from tests.support.servers import PASSWORD, wait_until

on_postgresql = pytest.mark.parametrize("database_url", ["postgresql"], indirect=True)


@pytest.fixture
def mid_job(cluster, site, reference, cli):
    """Yields the process that holds the task. The block does the damage; the task is let go after it at the latest."""

    @contextmanager
    def mid_job(workers=2, coordinators=1):
        cluster.set_traps({reference.middle: "hold"})
        for _ in range(workers):
            cluster.start("worker", "--threads", 1)
        for _ in range(coordinators):
            cluster.start("coordinator")
        assert cli("submit", *reference.arguments).exit_code == 0
        [job] = queries.list_jobs(site.database)
        for process in cluster.processes:
            process.wait_for("is ready")
        victim = cluster.caught(reference.middle)
        finished = sa.text("SELECT path, position, attempt FROM tasks WHERE state = 'done'")
        before = set(site.database.rows(finished))
        started = len(cluster.attempts())
        yield victim
        cluster.set_traps({})
        result = cli("wait", job["job"], "--timeout", 90, "-o", cluster.folder / "model")
        assert result.exit_code == 0, result.stderr + cluster.logs()
        assert reference.matches(cluster.folder / "model")
        assert before
        assert before <= set(site.database.rows(finished))
        assert not {task[:2] for task in before} & {attempt[:2] for attempt in cluster.attempts()[started:]}
        assert PASSWORD not in cluster.logs()

    return mid_job


def holder_of(cluster, site):
    [job] = queries.list_jobs(site.database)
    return next(process for process in cluster.processes if f"-{process.child.pid}-" in job["holder"])


def test_a_worker_is_killed(mid_job, cluster, reference):
    with mid_job() as victim:
        victim.kill()
    assert (reference.middle, 0) in cluster.repeats()


def test_a_frozen_worker_wakes(mid_job, cluster, site, reference):
    done = sa.text("SELECT 1 FROM tasks WHERE path = :path AND position = 0 AND state = 'done'")
    with mid_job() as victim:
        freeze_between_statements(victim, site)
        cluster.set_traps({})
        wait_until(lambda: site.database.first(done, path=reference.middle), cluster.logs)
        victim.thaw()
    wait_until(lambda: "another worker meanwhile" in victim.text or "called off" in victim.text, cluster.logs)


def freeze_between_statements(process, site):
    """A process that is frozen inside a write to SQLite stops all others until it wakes."""
    site.database.transaction(lambda _: process.freeze())


def test_the_coordinator_is_killed_and_the_spare_takes_over(mid_job, cluster, site):
    with mid_job(coordinators=2):
        holder_of(cluster, site).kill()
    assert "taken over" in cluster.logs()


@on_postgresql
def test_a_frozen_coordinator_wakes_after_the_takeover(mid_job, cluster, site):
    with mid_job(coordinators=2):
        sleeper = holder_of(cluster, site)
        sleeper.freeze()
        wait_until(lambda: holder_of(cluster, site) is not sleeper, cluster.logs)
        cluster.set_traps({})
        sleeper.thaw()


@on_postgresql
def test_redis_restarts_empty(mid_job, redis, cluster):
    with mid_job():
        redis.stop()
        cluster.set_traps({})
        wait_until(lambda: "cannot reach the broker" in cluster.logs(), cluster.logs)
        redis.start()
    assert "DeprecationWarning" not in cluster.logs()


@on_postgresql
def test_redis_freezes_for_longer_than_its_socket_timeout(mid_job, redis, cluster):
    with mid_job():
        redis.process.freeze()
        cluster.set_traps({})
        wait_until(lambda: "cannot reach the broker" in cluster.logs(), cluster.logs)
        assert "Timeout" in cluster.logs()
        redis.process.thaw()


@on_postgresql
def test_postgresql_restarts(mid_job, postgres, cluster, site):
    with mid_job() as victim:
        postgres.stop()
        try:
            cluster.set_traps({})
            victim.wait_for("trying again")
        finally:
            postgres.start()
        site.database.close()


@on_postgresql
def test_messages_come_twice_and_a_task_outlasts_its_lease(mid_job, cluster, site, reference):
    (cluster.folder / "twice").touch()
    times = sa.text("SELECT started_at, lease_until FROM tasks WHERE path = :path AND position = 0")
    times = times.columns(started_at=sa.DateTime, lease_until=sa.DateTime)

    def two_leases_old():
        started, until = site.database.first(times, path=reference.middle)
        return (until - started).total_seconds() > 3 * float(cluster.environment["MARGRAVE_LEASE_SECONDS"])

    with mid_job():
        wait_until(two_leases_old, cluster.logs)
    assert not cluster.repeats()


@on_postgresql
def test_workers_join_and_leave_and_the_coordinator_is_replaced(mid_job, cluster, site):
    with mid_job(workers=1) as first:
        assert holder_of(cluster, site).kill(signal.SIGTERM) == 0
        assert [job["state"] for job in queries.list_jobs(site.database)] == ["queued"]
        first.child.terminate()
        first.wait_for("leaving")
        cluster.start("coordinator")
        cluster.workers(1, threads=2)
    assert first.wait() == 0
    assert len(queries.list_members(site.database, "worker")) == 1
    assert not cluster.repeats()
