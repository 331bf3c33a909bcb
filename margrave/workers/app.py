"""The one Celery app.

The ledger is the queue, and a message only wakes a worker, which then claims tasks there. So a message that is
lost costs a moment, one that comes twice costs a query, and Redis holds nothing worth keeping.
"""

import logging
import re
import ssl
import time
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any
from urllib.parse import parse_qsl, urlsplit

import redis
from celery import Celery, signals
from celery.exceptions import CPendingDeprecationWarning, SecurityWarning
from celery.worker.control import inspect_command
from kombu.exceptions import KombuError
from redis.backoff import NoBackoff
from redis.retry import Retry

from margrave import __version__
from margrave.errors import InputError, Unreachable, redact, redact_url
from margrave.workers.worker import Worker

log = logging.getLogger(__name__)

MOST_MESSAGES = 4096
"""In one queue. Workers read none while they keep finding tasks, so under a steady load they would pile up."""

_PREFIX = "margrave:"
_SHARED_QUEUE = f"all-{__version__}"  # a worker of another version must not swallow the call
_SOCKET: dict[str, Any] = {"socket_timeout": 5, "socket_connect_timeout": 5, "socket_keepalive": True}
_CONNECTIONS = 32
_TLS_FILES = ("ssl_ca_certs", "ssl_certfile", "ssl_keyfile")
_ERRORS = (redis.RedisError, KombuError, OSError)

# With late acknowledgement, a prefetch multiplier of 1 leaves a worker deaf after Redis has frozen.
CELERY_SETTINGS = {
    "task_acks_late": True,
    "worker_disable_prefetch": True,
    "worker_prefetch_multiplier": 0,
    "task_ignore_result": True,
    "task_serializer": "json",
    "accept_content": ["json"],
    "task_publish_retry": False,
    "broker_connection_retry_on_startup": True,
    "broker_connection_max_retries": None,
    "broker_channel_error_retry": True,
    "worker_cancel_long_running_tasks_on_connection_loss": False,
}
_TRANSPORT = {
    **_SOCKET,
    "visibility_timeout": 86400,
    "queue_order_strategy": "priority",
    "health_check_interval": 10,
    "global_keyprefix": _PREFIX,
}


class Broker:
    """Redis, as seen by a job's holder and by a worker. Threads may share one."""

    def __init__(self, url: str) -> None:
        self.url = redact_url(url)
        address, tls = _parse(url)
        self._redis = redis.Redis.from_url(address, retry=Retry(NoBackoff(), 1), **_SOCKET, **tls)
        self._app = Celery("margrave", set_as_current=False, fixups=[])
        self._app.conf.update(CELERY_SETTINGS, broker_transport_options=_TRANSPORT, broker_use_ssl=tls or None)
        # The usual result_backend and broker_url would yield to another application's CELERY_* variables.
        self._app.backend_cls = "disabled"
        self._app.conf.update(broker_read_url=address, broker_write_url=address)
        self._connections = self._app.connection_for_write(transport_options={"max_retries": 0}).Pool(_CONNECTIONS)

    def check(self) -> None:
        with self._explained():
            self._redis.ping()

    def wake(self, workers: Sequence[str | None]) -> None:
        """Send one message to each of these workers. None stands for whichever is idle."""
        queues = [worker or _SHARED_QUEUE for worker in workers]
        with self._connection() as connection:
            for queue in queues:
                self._app.send_task("work", queue=queue, connection=connection, ignore_result=True)
            for queue in set(queues):
                self._redis.ltrim(_PREFIX + queue, 0, MOST_MESSAGES - 1)

    def report(self, job_id: str) -> None:
        """Tell the job's holder to look at the ledger. It looks now and then anyway."""
        with suppress(*_ERRORS):
            self._redis.publish(_PREFIX + job_id, b"")

    @contextmanager
    def reports(self, job_id: str) -> Iterator[Callable[[float], None]]:
        """Yields a function that waits for a report, up to so many seconds."""
        listener = self._redis.pubsub()

        def wait(seconds: float) -> None:
            try:
                if not listener.subscribed:
                    listener.subscribe(_PREFIX + job_id)
                while listener.get_message(timeout=seconds):
                    seconds = 0
            except _ERRORS:
                listener.reset()
                time.sleep(seconds)

        try:
            yield wait
        finally:
            listener.close()

    def ask_workers(self, question: dict[str, Any], seconds: float) -> dict[str, Any]:
        """The answer of each worker's ``checkup``, busy or not, by its name. Waits ``seconds`` for each."""
        with self._connection() as connection:
            ask = partial(self._app.control.broadcast, "checkup", {"question": question})
            replies = ask(reply=True, timeout=seconds, connection=connection)
        return {node.partition("@")[2]: answer for reply in replies for node, answer in reply.items()}

    def serve(self, worker: Worker, checkup: Callable[[dict[str, Any]], Any]) -> int:
        """Be a Celery worker until SIGTERM or Ctrl-C, then finish the running tasks. Returns the exit status."""

        def leave(**_: Any) -> None:
            worker.leaving = True
            log.info("leaving once the running tasks have finished")

        def ready(**_: Any) -> None:
            log.info("worker %s is ready (threads: %d, broker: %s)", worker.name, worker.threads, self.url)

        self._app.task(name="work", shared=False)(worker.work)
        inspect_command(name="checkup")(lambda _, question: checkup(question))
        signals.setup_logging.connect(lambda **_: None, weak=False)  # keeps Celery from replacing our logging
        signals.worker_ready.connect(ready)
        signals.worker_shutting_down.connect(leave)
        warnings.simplefilter("ignore", SecurityWarning)  # it concerns pickle, which is refused
        node = self._app.Worker(
            hostname=f"margrave@{worker.name}",
            pool="threads",
            concurrency=worker.threads,
            queues=[worker.name, _SHARED_QUEUE],
            without_mingle=True,
            without_gossip=True,
            without_heartbeat=True,
            redirect_stdouts=False,
            quiet=True,
        )
        # About a default that CELERY_SETTINGS overrides. Making the node has just turned these on.
        warnings.simplefilter("ignore", CPendingDeprecationWarning)
        with worker.alive():
            node.start()
        return int(node.exitcode or 0)

    def close(self) -> None:
        self._connections.force_close_all()
        self._app.close()
        self._redis.close()

    @contextmanager
    def _connection(self) -> Iterator[Any]:
        with self._explained(), self._connections.acquire(block=True) as connection:
            yield connection

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except _ERRORS as error:
            raise Unreachable(redact(f"cannot reach the broker {self.url}: {error}")) from error


def _parse(url: str) -> tuple[str, dict[str, Any]]:
    """The address without its options, and the settings for TLS. Celery and redis-py read options differently."""
    with suppress(ValueError):
        parts = urlsplit(url)
        options = dict(parse_qsl(parts.query))
        # An @ after the host means that a /, ? or # in the password ended it, and errors would show that part.
        whole = parts.netloc.count("@") == url.count("@") and parts.port != 0
        placed = re.fullmatch(r"/?\d*", parts.path) and not options.keys() & {"db", "username", "password"}
        if url.startswith(("redis://", "rediss://")) and whole and placed:
            files = {name: options[name] for name in _TLS_FILES if name in options}
            checks = {"ssl_cert_reqs": ssl.CERT_REQUIRED, "ssl_check_hostname": True}  # Celery's default is none
            return url.partition("?")[0], files | checks if parts.scheme == "rediss" else {}
    raise InputError(
        "MARGRAVE_BROKER_URL must look like redis://:PASSWORD@HOST:PORT/0, or rediss:// for TLS, "
        "with the password percent-encoded"
    )
