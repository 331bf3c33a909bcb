"""How soon the page of a job with 10,000 tasks is open in Chromium.

    python -m benchmarks.dashboard [JOB]

The job is a real fit on many chunks, or one of your ledger's. Each time is from the request to the first frame after
the last chart is drawn.
"""

import os
import re
import statistics
import sys
import tempfile
from pathlib import Path

from margrave.storage import queries
from margrave.storage.site import Site
from tests.support.browser import DRAWN, chromium
from tests.support.cluster import Cluster, write_rings

REPEATS = 5
_WATCH = f"""
new MutationObserver((_, observer) => {{
  if (document.readyState === "loading" || !document.querySelector(".main-svg") || !({DRAWN})) return;
  observer.disconnect();
  requestAnimationFrame(() => setTimeout(() => window.opened = performance.now()));
}}).observe(document, {{subtree: true, attributeFilter: ["data-figure"]}});
"""


def measure(cluster, job_id):
    url = re.search(r"http://\S+", cluster.start("dashboard", "--port", 0).wait_for("http://").text)[0]
    with chromium() as browser:
        browser.execute_cdp_cmd("Page.addScriptToEvaluateOnNewDocument", {"source": _WATCH})
        for title, cached in ("empty cache", False), ("filled cache", True):
            times = []
            for _ in range(REPEATS):
                browser.open(url)
                if not cached:
                    browser.execute_cdp_cmd("Network.clearBrowserCache", {})
                browser.get(f"{url}jobs/{job_id}")
                opened = browser.wait_for("window.opened")
                served = browser.value("performance.getEntriesByType('navigation')[0].responseEnd")
                times.append((opened / 1000, served / 1000))
            opened, served = map(statistics.median, zip(*times, strict=True))
            print(
                f"{title}: open after {opened:.2f} s (median), {max(times)[0]:.2f} s (most); served in {served:.2f} s"
            )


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
