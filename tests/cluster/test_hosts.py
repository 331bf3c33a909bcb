"""A coordinator and two workers on hosts that share no folder, only PostgreSQL, Redis and S3."""

from contextlib import ExitStack

from tests.support.network import Network, with_mount
from tests.support.servers import S3, Postgres, Redis, wait_until


def test_a_worker_is_cut_off_in_mid_job(root, needed, alone, reference, home):
    cluster = alone
    with ExitStack() as stack:
        with needed():
            network = stack.enter_context(Network())
            hub = network.add_host()
            redis, postgres, s3 = (stack.enter_context(kind(hub.address, hub.inside)) for kind in (Redis, Postgres, S3))
        stack.callback(cluster.__exit__)
        cluster.environment |= s3.environment | {
            "MARGRAVE_DATABASE_URL": postgres.new_database(),
            "MARGRAVE_BROKER_URL": redis.url,
            "MARGRAVE_STORAGE_URL": s3.new_url(),
            "TMPDIR": str(home),
        }
        # Each of these has a home and a temporary folder of its own, and cannot see the training file.
        private = [
            *with_mount("-t", "tmpfs", "tmpfs", home),
            *with_mount("--bind", home, reference.arguments[0].parent),
        ]
        hosts = {}
        for command in ["coordinator"], ["worker", "--threads", 1], ["worker", "--threads", 1]:
            host = network.add_host()
            hosts[cluster.start(*command, inside=[*host.inside, *private])] = host

        cluster.set_traps({reference.middle: "hold"})
        job_id = cluster.result(cluster.start("submit", *reference.arguments, inside=hub.inside))["job"]
        for process in hosts:
            process.wait_for("is ready")
        victim = cluster.caught(reference.middle)
        hosts[victim].cut_off()
        cluster.set_traps({})
        cluster.result(cluster.start("wait", job_id, "-o", "model", "--json", inside=hub.inside))

        assert reference.matches(cluster.folder / "model")
        assert cluster.repeats() == {(reference.middle, 0)}
        assert list(home.iterdir()) == []

        hosts[victim].reconnect()
        wait_until(lambda: "another worker meanwhile" in victim.text or "called off" in victim.text, cluster.logs)
