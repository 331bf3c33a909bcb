"""What a round of empty tasks costs, beside a Celery chord on the same Redis, with two one-thread workers each.

    python -m benchmarks.rounds

It starts Redis and PostgreSQL itself, as the tests do.
"""

import os
import statistics
import sys
import tempfile
import time
from contextlib import ExitStack, closing
from functools import partial
from itertools import count
from pathlib import Path

from celery import Celery, chord

from margrave.settings import Settings
from margrave.storage.site import Site
from margrave.workers.app import CELERY_SETTINGS, Broker
from tests.support.servers import Postgres, Process, Redis
from tests.support.toy_jobs import running

SIZES = (1, 8, 64)
BLOCKS, ROUNDS = 7, 15
WORKERS = 2

# The peer: Celery's own barrier, with Redis as its result backend.
peer = Celery("peer", broker=os.environ.get("PEER_URL"), backend=os.environ.get("PEER_URL"))
if os.environ.get("PEER_TUNED"):
    peer.conf.update(CELERY_SETTINGS, task_ignore_result=False)


@peer.task(name="nothing")
def nothing(*_):
    return None


def start_chords(stack, folder, url, pool, tuned):
    """Returns the function that runs one chord. Each kind has a queue of its own."""
    queue = f"{pool}-{tuned}"
    command = [
        sys.executable,
        "-m",
        "celery",
        "-A",
        "benchmarks.rounds:peer",
        "worker",
        "-c",
        1,
        "-P",
        pool,
        "-Q",
        queue,
    ]
    quiet = ["--without-mingle", "--without-gossip", "--without-heartbeat"]
    environment = {**os.environ, "PEER_URL": url, "PEER_TUNED": "yes" if tuned else ""}
    for number in range(WORKERS):
        name = f"{queue}-{number}"
        stack.callback(Process([*command, *quiet, "-n", name], folder / name, env=environment).kill, 15)
    task = nothing.s().set(queue=queue)
    return lambda size: chord([task.clone() for _ in range(size)])(task.clone()).get(timeout=60)


def start_rounds(stack, folder, database_url, broker_url):
    """Returns the function that runs one of our rounds."""
    from margrave.workers.toy import nothing

    settings = Settings(database_url, str(folder / "blobs"), broker_url)
    site = stack.enter_context(Site(settings))
    environment = {**os.environ, "MARGRAVE_HOME": str(folder)}
    environment |= {"MARGRAVE_DATABASE_URL": database_url, "MARGRAVE_BROKER_URL": broker_url}
    command = [sys.executable, "-c", "import tests.support, margrave.__main__", "worker", "--threads", 1]
    for number in range(WORKERS):
        worker = Process(command, folder / f"{database_url[:6]}-{number}", env=environment)
        stack.callback(worker.kill)
        worker.wait_for("is ready")
    run = stack.enter_context(running(site, broker=stack.enter_context(closing(Broker(broker_url)))))
    numbers = count()
    return lambda size: run.map(f"round-{next(numbers)}", nothing, [{}] * size)


def milliseconds(action):
    started = time.perf_counter()
    action()
    return 1000 * (time.perf_counter() - started)


def main():
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        redis, postgres = stack.enter_context(Redis()), stack.enter_context(Postgres())
        urls = [f"{redis.url[:-1]}{number}" for number in range(3)]
        peer.conf.update(broker_url=urls[0], result_backend=urls[0])
        chords = {
            "chord, Celery's defaults": start_chords(stack, folder, urls[0], "prefork", tuned=False),
            "chord, solo pool": start_chords(stack, folder, urls[0], "solo", tuned=False),
            "chord, our Celery settings": start_chords(stack, folder, urls[0], "threads", tuned=True),
        }
        ways = chords | {
            "round, SQLite": start_rounds(stack, folder, f"sqlite:///{folder}/ledger.db", urls[1]),
            "round, PostgreSQL": start_rounds(stack, folder, postgres.new_database(), urls[2]),
        }
        for way in ways.values():
            way(8)
        print(f"{'tasks':>5}  {'':<28}{'median ms':>10}{'mean ms':>10}{'/ fastest chord':>17}")
        for size in SIZES:
            times = {name: [] for name in ways}
            for _ in range(BLOCKS):
                for name, way in ways.items():
                    times[name] += [milliseconds(partial(way, size)) for _ in range(ROUNDS if size < 64 else 2)]
            best = min(statistics.median(times[name]) for name in chords)
            for name, values in times.items():
                median = statistics.median(values)
                print(f"{size:>5}  {name:<28}{median:>10.1f}{statistics.mean(values):>10.1f}{median / best:>17.2f}")


if __name__ == "__main__":
    main()
