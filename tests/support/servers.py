"""Redis, PostgreSQL and SeaweedFS, each started in a folder of its own."""

import os
import pwd
import secrets
import shutil
import signal
import socket
import subprocess
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

PASSWORD = f"secret{secrets.token_hex(6)}"


class Missing(Exception):
    """A program that is needed is not installed."""


def find(name, how, *folders):
    if found := shutil.which(name, path=os.pathsep.join([os.environ["PATH"], *map(str, folders)])):
        return found
    raise Missing(f"{name} is not installed; get it with `{how}`")


def wait_until(condition, what, seconds=60):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"still waiting for {what() if callable(what) else what}")
        time.sleep(0.02)
    return value


def free_ports(count):
    with ExitStack() as stack:
        listeners = [stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)]
        return [listener.getsockname()[1] for listener in listeners]


class Process:
    """A child whose output goes to a file."""

    def __init__(self, command, log, stdout=None, **options):
        self.log = Path(log)
        with self.log.open("w") as errors, ExitStack() as stack:
            output = stack.enter_context(stdout.open("w")) if stdout else errors
            streams = {"stdin": subprocess.DEVNULL, "stdout": output, "stderr": errors}
            self.child = subprocess.Popen([*map(str, command)], **streams, **options)

    @property
    def text(self):
        return self.log.read_text()

    def wait_for(self, words, seconds=60):
        def said():
            ended = self.child.poll() is not None
            assert words in self.text or not ended, f"it ended without saying {words!r}:\n{self.text}"
            return words in self.text

        wait_until(said, lambda: f"{words!r} in:\n{self.text}", seconds)
        return self

    def wait(self, seconds=120):
        wait_until(lambda: self.child.poll() is not None, lambda: f"the end of:\n{self.text}", seconds)
        return self.child.returncode

    def freeze(self):
        self.child.send_signal(signal.SIGSTOP)

    def thaw(self):
        self.child.send_signal(signal.SIGCONT)

    def kill(self, number=signal.SIGKILL):
        self.child.send_signal(number)
        self.thaw()
        return self.wait()


class Server:
    """``inside`` is a command that starts the server elsewhere, such as in a network namespace."""

    ready = ""
    stop_signal = signal.SIGKILL
    user = ()

    def __init__(self, host="127.0.0.1", inside=()):
        self.host, self.inside = host, inside
        self.folder = Path(tempfile.mkdtemp(prefix="margrave-test-"))
        self.port, *self.spare_ports = free_ports(8)
        self.process = None

    def __enter__(self):
        try:
            self.start()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        if self.process:
            self.stop()
        shutil.rmtree(self.folder)

    def start(self):
        self.process = Process([*self.inside, *self.user, *self.command()], self.folder / "log", cwd=self.folder)
        self.process.wait_for(self.ready)

    def stop(self):
        self.process.kill(self.stop_signal)


class Redis(Server):
    ready = "Ready to accept connections"

    @property
    def url(self):
        return f"redis://:{PASSWORD}@{self.host}:{self.port}/0"

    def command(self):
        program = find("redis-server", "apt-get install redis-server")
        return [program, "--bind", self.host, "--port", self.port, "--requirepass", PASSWORD, "--save", ""]


class Postgres(Server):
    ready = "database system is ready to accept connections"
    stop_signal = signal.SIGQUIT  # no clean shutdown: it recovers from its log, as after a crash

    @staticmethod
    def program(name):
        return find(name, "apt-get install postgresql", *sorted(Path("/usr/lib/postgresql").glob("*/bin"))[::-1])

    def url(self, database="postgres"):
        return f"postgresql://margrave:{PASSWORD}@{self.host}:{self.port}/{database}"

    def new_database(self, name=None):
        name = name or f"test_{secrets.token_hex(4)}"
        command = [*self.inside, self.program("psql"), "-qXc", f"CREATE DATABASE {name}", self.url()]
        subprocess.run(command, check=True)
        return self.url(name)

    def start(self):
        if not (self.folder / "data").exists():
            self._create()
        super().start()

    def command(self):
        return [self.program("postgres"), "-D", "data", "-h", self.host, "-p", self.port]

    def _create(self):
        initdb = self.program("initdb")
        if os.geteuid() == 0:  # PostgreSQL refuses to run as root
            nobody = pwd.getpwnam("nobody")
            os.chown(self.folder, nobody.pw_uid, nobody.pw_gid)
            self.user = ["setpriv", f"--reuid={nobody.pw_uid}", f"--regid={nobody.pw_gid}", "--clear-groups"]
        (self.folder / "password").write_text(PASSWORD)
        options = ["-U", "margrave", "--pwfile=password", "-A", "scram-sha-256", "-E", "UTF8", "--no-locale", "-N"]
        subprocess.run([*self.user, initdb, "-D", "data", *options], cwd=self.folder, check=True, capture_output=True)
        with (self.folder / "data" / "postgresql.conf").open("a") as settings:
            settings.write("unix_socket_directories = ''\n")
        with (self.folder / "data" / "pg_hba.conf").open("a") as rules:
            rules.write("host all all samenet scram-sha-256\n")


class S3(Server):
    ready = "Start Seaweed S3 API Server"

    @property
    def environment(self):
        return {
            "AWS_ENDPOINT_URL": f"http://{self.host}:{self.port}",
            "AWS_ACCESS_KEY_ID": "margrave",
            "AWS_SECRET_ACCESS_KEY": PASSWORD,
            "AWS_DEFAULT_REGION": "us-east-1",
            "AWS_EC2_METADATA_DISABLED": "true",
        }

    def new_url(self):
        return f"s3://margrave/{secrets.token_hex(4)}"

    def command(self):
        program = find("weed", "micromamba install -c conda-forge seaweedfs")
        names = [f"{part}.port{kind}" for part in ("s3", "master", "volume", "filer") for kind in ("", ".grpc")]
        ports = [f"-{name}={port}" for name, port in zip(names, [self.port, *self.spare_ports], strict=True)]
        keys = [f"{name}={value}" for name, value in self.environment.items()]
        addresses = [f"-ip={self.host}", f"-ip.bind={self.host}", "-master.telemetry=false", "-s3.port.iceberg=0"]
        sockets = [f"-{part}.localSocket={self.folder / part}.sock" for part in ("s3", "filer")]
        sizes = ["-master.volumeSizeLimitMB=256", "-volume.max=32"]
        return ["env", *keys, program, "server", "-s3", f"-dir={self.folder}", *addresses, *ports, *sockets, *sizes]

    def stop(self):
        super().stop()
        for port in self.spare_ports:  # SeaweedFS has no option that moves these
            for leftover in Path("/tmp").glob(f"seaweedfs-*-{port}.sock"):
                leftover.unlink()
