"""The dashboard's answers, without a browser."""

import html
import json
import re
import socket
import urllib.error
import urllib.request

import pytest
import sqlalchemy as sa

from margrave.dashboard.server import create_app
from margrave.errors import Unreachable
from margrave.storage import details, queries, schema
from margrave.storage.clock import FromNow
from margrave.workers import toy
from tests.support.cluster import Cluster, write_rings
from tests.support.hostile import SCRIPT
from tests.support.toy_jobs import add_job, running


@pytest.fixture
def client(site):
    return create_app(site, ["localhost"]).test_client()


def words(response):
    return " ".join(html.unescape(re.sub("<[^>]*>", " ", response.text)).split())


def figures(response):
    found = re.findall(r'<section id="(\w+)"(?:(?!</section>).)*?data-figure="([^"]*)"', response.text, re.S)
    return {name: json.loads(html.unescape(figure)) for name, figure in found}


def test_it_only_reads(site, client):
    with running(site) as run:
        run.map("count", toy.count_to, [{"size": 2}])
    statements = []
    sa.event.listen(site.database.engine, "before_cursor_execute", lambda *call: statements.append(call[2]))
    for path in "/", "/?state=running&limit=-1", f"/jobs/{run.job.id}", f"/jobs/{run.job.id}?rounds=all":
        assert client.get(path).status_code == 200
        assert {client.open(path, method=method).status_code for method in ("POST", "PUT", "DELETE")} == {405}
    assert {statement.split()[0] for statement in statements} == {"SELECT"}


def test_workers_and_failures_are_shown_as_text(site, client):
    site.ledger.members.renew("north", "worker", "9.9", 3, 60, f"no storage {SCRIPT}")
    site.ledger.members.renew("dead", "worker", "9.9", 3, -1, None)
    with running(site) as run:
        run.map("shaky", toy.nothing, [{}])
        with pytest.raises(ZeroDivisionError):
            run.map("broken", toy.complain, [{"message": f"bad {SCRIPT}", "bad_input": False}])
        site.ledger.jobs.fail(run.job, 1.0, "the end", 1)
    site.database.change(schema.tasks.update().where(schema.tasks.c.path == "shaky").values(losses=2))

    overview, job = client.get("/"), client.get(f"/jobs/{run.job.id}")
    assert SCRIPT not in overview.text + job.text
    assert "north worker 9.9 3 0" in words(overview)
    assert "dead" not in words(overview)
    for expected in f"no storage {SCRIPT}", "the end", "shaky, task 0", "test Lost 2 attempts":
        assert expected in words(overview)
    for expected in "broken, task 0", f"bad {SCRIPT}", "the end", f"margrave resume {run.job.id}":
        assert expected in words(job)


def test_the_stage_and_the_time_left_are_given_only_while_a_job_runs(site, client):
    def outlook():
        status = queries.job_status(site.database, run.job.id)
        return status["stage"], status["seconds_left"]

    with running(site) as run:
        assert outlook() == (None, None)
        assert "Time left not yet known" in words(client.get(f"/jobs/{run.job.id}"))
        site.ledger.jobs.renew(run.job, 60, 5.0, True, {"stage": "tune", "seconds_left": 185.2})
    assert outlook() == ("tune", 185.2)
    assert "Stage tune Time left about 3 min 5 s" in words(client.get(f"/jobs/{run.job.id}"))
    assert "running tune about 3 min 5 s left" in words(client.get("/"))
    for change in {"lease_until": FromNow(-5)}, {"lease_until": FromNow(60), "state": "cancelled"}:
        site.database.change(schema.jobs.update().values(change))
        assert outlook() == (None, None)


def test_the_list_of_jobs_is_filtered_and_paged(site, client):
    ids = [add_job(site) for _ in range(3)]
    site.ledger.jobs.cancel(ids[0])

    def listed(query):
        page = client.get(f"/?{query}").text
        return set(re.findall(r'href="jobs/(\w+)"', page)), "Show older" in page

    assert listed("") == listed("limit=3") == (set(ids), False)
    assert listed("state=queued") == (set(ids[1:]), False)
    assert listed("limit=2")[1]
    assert "all 3 queued 2 cancelled 1" in words(client.get("/"))


def test_errors_are_pages_that_say_why(site, client, monkeypatch):
    for path in "/jobs/%3Cscript%3E", "/jobs/a%00b", "/static/pages.py", "/static/..%2Fpages.py", "/nothing":
        answer = client.get(path)
        assert (answer.status_code, "<script>" in answer.text) == (404, False)
        assert "default-src 'none'" in answer.headers["Content-Security-Policy"]
    assert "There is no job 'x'" in words(client.get("/jobs/x"))

    def away(*_, **__):
        raise Unreachable("cannot reach postgresql://me:secret@db/x")

    monkeypatch.setattr(site.database, "rows", away)
    answer = client.get("/")
    assert answer.status_code == 503
    assert "reach postgresql://me:***@db/x" in words(answer)


def test_on_loopback_a_foreign_host_is_refused(tmp_path):
    def status(host):
        request = urllib.request.Request(f"http://127.0.0.1:{port}/", headers={"Host": host})
        try:
            with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request) as answer:
                return answer.status
        except urllib.error.HTTPError as error:
            with error:
                return error.code

    with Cluster(tmp_path) as cluster:
        port = re.search(r"127\.0\.0\.1:(\d+)", cluster.start("dashboard", "--port", 0).wait_for("http://").text)[1]
        assert {status(f"{name}:{port}") for name in ("127.0.0.1", "localhost", "[::1]")} == {200}
        assert {status(name) for name in ("rebound.example", f"localhost.rebound.example:{port}")} == {400}


def test_a_port_in_use_and_an_unknown_job_are_wrong_calls(cli, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        result = cli("dashboard", "--port", taken.getsockname()[1])
    assert (result.exit_code, "already in use; give another" in result.stderr) == (2, True)
    assert cli("report", "nothing", "-o", tmp_path / "report.html").exit_code == 2
    assert list(tmp_path.iterdir()) == []


def test_the_cascade_is_drawn_as_its_tree(site, client, cli, tmp_path):
    path = write_rings(tmp_path / "rings.csv", 600)
    job = json.loads(cli("train", path, "--method", "cascade", "--leaves", 4, "--fan-in", 2, "--json").stdout)["job"]
    figure = figures(client.get(f"/jobs/{job}"))["cascade"]
    lines, circles = figure["data"]
    sizes = "SELECT count(DISTINCT row_id) FROM support_sets GROUP BY round, position ORDER BY round, position LIMIT 7"
    assert circles["text"][:7] == [str(size) for [size] in site.database.rows(sa.text(sizes))]
    ends = list(zip(lines["x"], lines["y"], strict=True))
    leaves = [((0, (at + 0.5) / 4), (1, (at // 2 + 0.5) / 2)) for at in range(4)]
    assert list(zip(ends[::3], ends[1::3], strict=True))[:6] == [*leaves, ((1, 0.25), (2, 0.5)), ((1, 0.75), (2, 0.5))]
    thinned = details.list_support_sets(site.database, job, most_rounds=99, most_tasks=2)
    assert [own["position"] for own in thinned[:5]] == [0, 2, 0, 1, 0]
    assert [own["path"] for own in details.list_support_sets(site.database, job, 1, 2)] == ["model"]


def test_a_forest_shows_its_accuracy_by_layer(site, client, cli, tmp_path):
    options = ("--method", "deep-forest", "--trees", 8, "--probability", "--json")
    job = json.loads(cli("train", write_rings(tmp_path / "rings.csv", 300), *options).stdout)
    page = client.get(f"/jobs/{job['job']}")
    curve, ring = figures(page)["layers"]["data"]
    assert (curve["y"], ring["x"], ring["y"]) == (job["layer_scores"], [job["layers"]], [job["score"]])
    assert job["choices"]
    assert all(choice in words(page) for choice in job["choices"])


def test_a_prediction_and_a_job_without_rounds_have_pages(site, client, cli, tmp_path):
    path = write_rings(tmp_path / "rings.csv", 100)
    cli("train", path, "-o", tmp_path / "model")
    cli("predict", tmp_path / "model", path, "-o", tmp_path / "out.csv", "--job")
    [job] = [job["job"] for job in queries.list_jobs(site.database) if job["kind"] == "predict"]
    assert re.search(f"predict {job} done .* Rows 100 .* Tasks by worker", words(client.get(f"/jobs/{job}")))
    assert "It is waiting for a coordinator" in words(client.get(f"/jobs/{cli('submit', path).stdout.strip()}"))
