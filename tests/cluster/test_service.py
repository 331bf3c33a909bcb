import json
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from itertools import pairwise
from pathlib import Path

import numpy as np
import pytest
import sqlalchemy as sa
from redis import Redis as Client

from margrave.algorithms.kernels import Kernel
from margrave.algorithms.rows import pack_rows
from margrave.errors import InputError, Unreachable
from margrave.storage import queries
from margrave.workers import toy
from margrave.workers.app import Broker
from margrave.workers.svm.problem import Problem
from margrave.workers.svm.whole import solve_chunk
from tests.support.cluster import write_rings
from tests.support.servers import PASSWORD, Redis, find, wait_until
from tests.support.toy_jobs import running


@pytest.mark.parametrize("database_url", ["postgresql"], indirect=True)
def test_twenty_jobs_at_once_all_finish(cluster, site, reference, cli, tmp_path, monkeypatch):
    arguments = (write_rings(tmp_path / "rings.csv", 300), "--chunks", 2)
    with monkeypatch.context() as patch:
        patch.delenv("MARGRAVE_BROKER_URL")
        assert cli("train", *arguments, "-o", tmp_path / "expected").exit_code == 0
    job_ids = [cli("submit", *arguments).stdout.strip() for _ in range(20)]
    cluster.set_traps({reference.paths[0]: "hold"})
    for _ in range(2):
        cluster.start("worker", "--threads", 1)
    cluster.start("coordinator")
    wait_until(lambda: len(queries.list_jobs(site.database, "running")) == 20, cluster.logs)
    cluster.set_traps({})
    for job_id in job_ids:
        result = cli("wait", job_id, "--timeout", 120, "-o", cluster.folder / "model")
        assert result.exit_code == 0, result.stderr
        assert (cluster.folder / "model").read_bytes() == (tmp_path / "expected").read_bytes()


@pytest.mark.parametrize("database_url", ["postgresql"], indirect=True)
def test_a_small_job_is_not_starved_by_a_large_one(cluster, site, redis):
    cluster.set_traps({"large": "hold"})
    cluster.workers(1)

    def job(name, rounds, tasks):
        with running(site, broker=broker) as run:
            for number in range(rounds):
                run.map(f"{name}{number or ''}", toy.nothing, [{}] * tasks)

    with closing(Broker(redis.url)) as broker, ThreadPoolExecutor() as pool:
        large = pool.submit(job, "large", 1, 300)
        cluster.caught("large")
        small = pool.submit(job, "small", 3, 2)
        wait_until(lambda: site.database.first(sa.text("SELECT 1 FROM tasks WHERE path = 'small'")), "the small job")
        cluster.set_traps({})
        large.result(), small.result()
    order = [path for path, _, _ in cluster.attempts()]
    assert order[:4] == ["large", "small", "large", "small"]
    assert order[-1] == "large"


@pytest.mark.parametrize("database_url", ["sqlite"], indirect=True)
def test_workers_keep_to_their_inputs_and_report_bad_input(cluster, site, redis):
    cluster.workers(2)
    with closing(Broker(redis.url)) as broker, running(site, broker=broker) as run:
        [chunk] = run.map("first", toy.count_to, [{"size": 99_999}])
        for number in range(30):
            [result] = run.map(f"next-{number}", toy.add_up, [{"parts": [chunk["numbers"]]}])
        assert result.facts == {"total": 99_999 * 50_000}
        # Without affinity, Redis would hand the rounds to the two in turn.
        workers = [pid for *_, pid in cluster.attempts()]
        assert sum(first != second for first, second in pairwise(workers)) < 8
        with pytest.raises(InputError, match=r"^as it is$"):
            run.map("fail", toy.complain, [{"message": "as it is", "bad_input": True}])


@pytest.mark.parametrize("database_url", ["sqlite"], indirect=True)
def test_500_small_fits_leave_a_workers_memory_flat(cluster, site, redis, reference):
    [worker] = cluster.workers(1, MARGRAVE_CACHE_MB="1")
    x = np.random.default_rng(0).normal(size=(400, 8))
    chunk = {**pack_rows(x), "id": np.arange(400), "label": (x[:, 0] > 0).astype(np.int32), "weight": np.ones(400)}

    def megabytes_after(fits):
        for number in fits:
            problem = Problem(Kernel("rbf", 0.1 + number / 1000, 3, 0.0), [1.0, 1.0], 1e-3, -1).to_json()
            with running(site, broker=broker) as run:
                [fit] = run.map("model", solve_chunk, [{"chunk": run.keep("chunk", chunk)}], problem=problem)
            assert fit.facts["converged"]
        return int(Path(f"/proc/{worker.child.pid}/status").read_text().split("VmRSS:")[1].split()[0]) / 1024

    with closing(Broker(redis.url)) as broker:
        warm = megabytes_after(range(100))
        # Keeping no more than each fit's rows would take 10 MB.
        assert megabytes_after(range(100, 500)) < warm + 5


def test_messages_that_nobody_reads_do_not_pile_up(redis, monkeypatch):
    monkeypatch.setattr("margrave.workers.app.MOST_MESSAGES", 3)
    with closing(Broker(redis.url)) as broker, Client.from_url(redis.url) as client:
        broker.wake([None, "busy"] * 5)
        assert [client.llen(key) for key in client.scan_iter(_type="list")] == [3, 3]


@pytest.mark.parametrize("password", ["1/hush", "1?hush", "1#hush", "hu/sh"])
def test_a_password_that_would_be_read_as_a_port_is_refused(password):
    with pytest.raises(InputError, match="percent-encoded"):
        Broker(f"redis://:{password}@127.0.0.1/0")


@pytest.mark.parametrize("ending", ["/jobs", "?db=2", "/0?password=hush"])
def test_an_address_that_celery_and_redis_py_would_read_differently_is_refused(ending):
    with pytest.raises(InputError, match="MARGRAVE_BROKER_URL"):
        Broker(f"redis://127.0.0.1{ending}")


def test_the_settings_of_another_celery_application_are_ignored(redis, monkeypatch):
    monkeypatch.setenv("CELERY_RESULT_BACKEND", "django-db")
    monkeypatch.setenv("CELERY_BROKER_URL", "memory://")
    with closing(Broker(f"{redis.url}?visibility_timeout=5")) as broker, Client.from_url(redis.url) as client:
        broker.check()
        broker.wake(["busy"])
        assert client.llen("margrave:busy") == 1


def test_the_doctor_says_what_to_mend_on_which_worker(cluster, cli, tmp_path):
    def faults():
        result = cli("doctor", "--json")
        found = {(row["where"], row["check"]): row for row in json.loads(result.stdout) if not row["ok"]}
        assert result.exit_code == bool(found)
        assert PASSWORD not in result.output
        return found

    assert list(faults()) == [("here", "workers")]
    cluster.workers(1)
    assert faults() == {}
    strays = {
        "storage": {"MARGRAVE_STORAGE_URL": str(tmp_path / "elsewhere")},
        "database": {"MARGRAVE_DATABASE_URL": f"sqlite:///{tmp_path}/other.db"},
        "version": {"PRETENDED_VERSION": "0.0.1"},
    }
    started = {check: cluster.start("worker", "--threads", 1, **settings) for check, settings in strays.items()}
    expected = {(str(worker.wait_for("is ready").child.pid), check) for check, worker in started.items()}
    found = faults()
    assert {(where.split("-")[-2], check) for where, check in found} == expected
    assert all(row["mend"] for row in found.values())


def test_the_doctor_names_every_server_that_is_down(cluster, redis, cli, monkeypatch, tmp_path):
    redis.stop()
    monkeypatch.setenv("MARGRAVE_DATABASE_URL", f"postgresql://me:{PASSWORD}@127.0.0.1:{redis.port}/ledger")
    monkeypatch.setenv("MARGRAVE_STORAGE_URL", str(tmp_path / "started" / "blobs"))
    result = cli("doctor")
    assert (result.exit_code, result.stdout.count("To mend: check MARGRAVE_")) == (1, 3)
    assert PASSWORD not in result.output


class RedisWithTls(Redis):
    def command(self):
        request = "req -x509 -newkey rsa:2048 -nodes -keyout key -out cert -subj /CN=test -addext"
        program = find("openssl", "apt-get install openssl")
        command = [program, *request.split(), "subjectAltName=IP:127.0.0.1"]
        subprocess.run(command, cwd=self.folder, check=True, capture_output=True)
        options = f"--port 0 --tls-port {self.port} --tls-cert-file cert --tls-key-file key --tls-auth-clients no"
        return [*super().command(), *options.split()]


@pytest.mark.parametrize("database_url", ["sqlite"], indirect=True)
def test_tls_checks_the_certificate(needed, alone, site):
    with needed(), RedisWithTls() as server:
        untrusted = server.url.replace("redis:", "rediss:")
        url = f"{untrusted}?ssl_ca_certs={server.folder}/cert"
        for wrong in untrusted, url.replace("127.0.0.1", "localhost"):
            with closing(Broker(wrong)) as broker:
                for use in broker.check, lambda: broker.wake([None]):
                    with pytest.raises(Unreachable, match="certificate verify failed"):
                        use()
        alone.workers(1, MARGRAVE_BROKER_URL=url)
        with closing(Broker(url)) as broker, running(site, broker=broker) as run:
            assert run.map("echo", toy.echo, [{"word": "safe"}])[0].facts == {"word": "safe"}
