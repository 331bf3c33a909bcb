"""Time limits on all of Covertype, and the estimate of the time left in three long jobs.

    python -m benchmarks.limits FOLDER [--only limits|estimates]

A job's time is counted from the start of its first round to the end of its last one before the test rows.
"""

import argparse
import json
import os
import subprocess
import tempfile
import time
from datetime import datetime
from pathlib import Path

from benchmarks.tables import CASES, read
from benchmarks.workers import MARGRAVE, OPTIONS
from margrave.storage import queries
from margrave.storage.site import Site


def run(site: Site, *arguments: object) -> tuple[dict, float, list[tuple[float, float | None]]]:
    """The job's report and seconds, and the estimates that it gave, each with its time."""
    before, estimates = {job["job"] for job in queries.list_jobs(site.database)}, []
    command = [*MARGRAVE, "train", "--json", *map(str, arguments)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as child:
        while child.poll() is None:
            time.sleep(0.2)
            running = [job for job in queries.list_jobs(site.database, "running") if job["job"] not in before]
            estimates += [(time.time(), job["seconds_left"]) for job in running]
        report = json.load(child.stdout)
    rounds = [step for step in queries.list_rounds(site.database, report["job"]) if not step["path"].startswith("test")]
    start, end = (datetime.fromisoformat(at).timestamp() for at in (rounds[0]["started_at"], rounds[-1]["finished_at"]))
    return report, end - start, [(at - start, left) for at, left in estimates]


def show_estimates(name: str, seconds: float, estimates: list[tuple[float, float | None]]) -> None:
    marks = [min(estimates, key=lambda estimate: abs(estimate[0] - share * seconds)) for share in (0.25, 0.5, 0.75)]
    ratios = ", ".join("none" if left is None else f"{left / (seconds - at):.2f}" for at, left in marks)
    print(f"{name}: {seconds:.1f} s; estimate / truth at 25%, 50% and 75%: {ratios}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--only", choices=("limits", "estimates"))
    asked = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["MARGRAVE_HOME"], table = scratch, Path(scratch) / "covertype.parquet"
        read(asked.folder, CASES["covertype"]).to_parquet(table)
        with Site.from_environment() as site:
            small = Path(scratch) / "small.parquet"
            read(asked.folder, CASES["covertype"]).sample(20_000, random_state=0).to_parquet(small)
            for method in "svm", "cascade", "deep-forest":  # compiles the kernels
                run(site, small, "--method", method, "--chunks", 2, "--time-limit", 1000)
            if asked.only != "estimates":
                report, whole, estimates = run(site, table, *OPTIONS)
                show_estimates(f"covertype, svm, {report['metrics']['accuracy']:.2%} right", whole, estimates)
                for method, share in ("svm", 0.2), ("svm", 0.05), ("svm", 0.6), ("cascade", 0.2), ("deep-forest", 0.2):
                    options, limit = OPTIONS[-2:] if method == "deep-forest" else OPTIONS, round(share * whole, 1)
                    report, seconds, _ = run(site, table, *options, "--method", method, "--time-limit", limit)
                    right = f"{report['metrics']['accuracy']:.2%} right"
                    print(f"{method}, limit {limit} s: {seconds:.1f} s, {right}, {report['seconds']:.1f} s in all")
            if asked.only != "limits":
                census = [asked.folder / "census_kdd.parquet", "--drop", "instance_weight"]
                show_estimates("census_kdd, svm", *run(site, *census)[1:])
                forest = [asked.folder / "covertype.parquet", "--method", "deep-forest"]
                show_estimates("covertype, deep-forest", *run(site, *forest)[1:])


if __name__ == "__main__":
    main()
