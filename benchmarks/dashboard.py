"""How soon the page of a job with 10,000 tasks is open in Chromium.

    python -m benchmarks.dashboard [JOB]

The job is a real fit on many chunks, or one of your ledger's. Each visit is made by a new browser, with nothing
cached. Times are medians, from the request.
"""

import os
import re
import statistics
import sys
import tempfile
import time
from pathlib import Path

from margrave.storage import queries
from margrave.storage.site import Site
from tests.support.browser import DRAWN, chromium
from tests.support.cluster import Cluster, write_rings

REPEATS = 3
_WATCH = f"""
new MutationObserver((_, observer) => {{
  if (document.readyState === "loading" || !document.querySelector(".main-svg") || !({DRAWN})) return;
  observer.disconnect();
  requestAnimationFrame(() => setTimeout(() => window.opened = performance.now()));
}}).observe(document, {{subtree: true, attributeFilter: ["data-figure"]}});
"""


def visit(url, job_id, from_list):
    """The seconds until the page is served, shown, and has its charts."""
    with chromium() as browser:
        browser.execute_cdp_cmd("Page.addScriptToEvaluateOnNewDocument", {"source": _WATCH})
        if from_list:
            browser.open(url)
            browser.wait_for("!!window.Plotly")
        else:
            time.sleep(1.5)  # the browser itself is still starting
        browser.get(f"{url}jobs/{job_id}")
        drawn = browser.wait_for("window.opened")
        served = browser.value("performance.getEntriesByType('navigation')[0].responseEnd")
        shown = browser.value("performance.getEntriesByName('first-contentful-paint')[0].startTime")
    return served / 1000, shown / 1000, drawn / 1000


def measure(cluster, job_id):
    url = re.search(r"http://\S+", cluster.start("dashboard", "--port", 0).wait_for("http://").text)[0]
    for title, from_list in ("from the list of jobs", True), ("by its address", False):
        times = [visit(url, job_id, from_list) for _ in range(REPEATS)]
        served, shown, drawn = map(statistics.median, zip(*times, strict=True))
        print(f"{title}: served in {served:.2f} s, text shown in {shown:.2f} s, charts drawn in {drawn:.2f} s")


def main():
    with tempfile.TemporaryDirectory() as folder, Cluster(Path(folder)) as cluster:
        if len(sys.argv) > 1:
            job_id = sys.argv[1]
        else:
            os.environ.update(MARGRAVE_HOME=folder, MARGRAVE_DATABASE_URL="", MARGRAVE_STORAGE_URL="")
            os.environ.update(MARGRAVE_BROKER_URL="")
            rows = write_rings(Path(folder, "rings.csv"), 20_000)
            training = cluster.start("train", rows, "--chunks", 160, "--holdout", 0.2, "--probability", "--json")
            job_id = cluster.result(training)["job"]
        with Site.from_environment() as site:
            rounds = queries.list_rounds(site.database, job_id)
        print(f"{sum(step['done'] for step in rounds):,} tasks in {len(rounds):,} rounds")
        measure(cluster, job_id)


if __name__ == "__main__":
    main()
