"""The dashboard's own process, and reports, in Chromium."""

import json
import re
import signal
from contextlib import ExitStack

import pytest
from selenium.webdriver.common.actions.action_builder import ActionBuilder

from tests.support.browser import chromium
from tests.support.cluster import Cluster, write_rings
from tests.support.hostile import CLASSES, LINK, SCRIPT, write_hostile


@pytest.fixture(scope="module")
def browser(needed):
    with ExitStack() as stack:
        with needed():
            started = stack.enter_context(chromium())
        yield started


@pytest.fixture
def cluster(tmp_path, browser):
    with Cluster(tmp_path) as cluster:
        yield cluster
        browser.get("about:blank")
        browser.complaints()


def start_dashboard(cluster):
    server = cluster.start("dashboard", "--port", 0).wait_for("The dashboard is at")
    return server, re.search(r"http://127\.0\.0\.1:\d+/", server.text)[0]


def test_the_pages_follow_a_live_job_without_reloading(cluster, browser, tmp_path):
    server, url = start_dashboard(cluster)
    browser.open(url)
    assert "No jobs yet" in browser.texts("#jobs")[0]
    cluster.set_traps({"pass-2/support": "hold", "pass-2/solve": "hold"})
    training = cluster.start("train", write_rings(tmp_path / "rings.csv"), "--chunks", 3, "--holdout", 0.2, "--json")
    browser.wait_for("document.querySelector('#jobs .badge.running')")

    browser.open(browser.value("document.querySelector('#jobs a.id').href"))
    browser.execute_script("window.stayed = true")
    browser.wait_for("/pass-2.(support|solve)/.test(document.querySelector('#current')?.textContent)")
    browser.wait_for("document.querySelector('#summary dt').textContent == 'Stage'")
    assert "Time left" in browser.texts("#summary dt")
    browser.wait_for("JSON.stringify(document.querySelector('#timeline .chart').data ?? '').includes('running for')")
    assert not browser.texts("#scores")
    area = "document.querySelector('#timeline .nsewdrag')"
    left, top = browser.value(f"(({{x, y}}) => [x | 0, y | 0])({area}.getBoundingClientRect())")
    drag = ActionBuilder(browser, duration=50)
    drag.pointer_action.move_to_location(left + 20, top + 10).pointer_down()
    drag.pointer_action.move_to_location(left + 400, top + 10).pointer_up()
    drag.perform()
    zoom = "(axis => !axis.autorange && axis.range)(document.querySelector('#timeline .chart').layout.xaxis)"
    zoomed = browser.wait_for(zoom)

    cluster.set_traps({})
    job = cluster.result(training)
    browser.wait_for("document.querySelector('#summary .badge.done') && !document.querySelector('[data-figure]')")
    assert browser.value("window.stayed")
    assert browser.value(zoom) == zoomed
    assert browser.texts("#scores td[class*=shade]") == [f"{rows:,}" for row in job["confusion"] for rows in row]
    assert browser.traces("convergence")[0]["y"][-1] == job["kkt_gap"]
    assert len(browser.texts("#timeline .bars .point")) == len(cluster.attempts())
    assert len(browser.texts("#rounds tbody tr")) == job["rounds"]
    assert browser.complaints() == []

    browser.open(url)
    assert server.kill(signal.SIGTERM) == 0
    browser.wait_for("!document.getElementById('stale').hidden")


def test_names_stay_text_in_the_dashboard_and_in_a_report(cluster, browser, cli, tmp_path):
    _, url = start_dashboard(cluster)
    path = write_hostile(tmp_path)
    options = ("--select-features", "--tune", "--tune-fits", 12, "--holdout", 0.25, "--json")
    job = json.loads(cli("train", path, *options).stdout)["job"]
    assert cli("report", job, "-o", tmp_path / "report.html").exit_code == 0

    def assert_inert():
        assert browser.value("window.hacked") is None
        assert browser.texts("main script, main img, main svg a") == []
        assert len(browser.texts("script")) == 2
        assert browser.complaints() == []  # so it was not the policy that saved the page
        fetched = browser.value("performance.getEntriesByType('resource').map(entry => entry.name)")
        assert all(address.startswith(url) for address in fetched)
        return fetched

    browser.open(url)
    assert "script><script>.csv" in browser.texts("#jobs td")
    browser.wait_for("!!window.Plotly")
    assert_inert()
    pages = []
    for address in f"{url}jobs/{job}", (tmp_path / "report.html").as_uri():
        browser.open(address)
        assert str(path) in browser.texts("#summary")[0]
        assert sorted(browser.texts("#scores tbody th")) == sorted(CLASSES)
        assert {SCRIPT, LINK} <= set(browser.texts("#features .ytick"))
        browser.execute_script(
            "Plotly.Fx.hover(document.querySelector('#features .chart'), [{pointNumber: 0, curveNumber: 0}])"
        )
        assert browser.wait_for("document.querySelector('.hovertext tspan')?.textContent") in (SCRIPT, LINK)
        assert browser.texts("#swarm .point")
        assert bool(assert_inert()) == address.startswith("http")
        pages.append(browser.texts("h2, td, dd"))

        # The second line of defence: a script that did get in would not run.
        browser.execute_script(
            "document.body.append(Object.assign(document.createElement('script'), {text: 'hacked=1'}))"
        )
        assert browser.value("window.hacked") is None
        assert "Content Security Policy" in browser.complaints()[0]
    assert pages[0] == pages[1]
