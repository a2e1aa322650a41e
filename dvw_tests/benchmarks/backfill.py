"""A backfill of every partition from Dagster's UI, against `dvw run`. Both start from nothing.

python -m dvw_tests.benchmarks.backfill [STUDY]      by default quickstart, which has 12 partitions
"""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

import httpx

from dvw_assets.assets.specs import partition_key
from dvw_assets.pipeline.catalog import open_project, register
from dvw_assets.pipeline.status import study_status
from dvw_tests.lab import serving

# What the Launch button sends.
LAUNCH = """mutation($p: LaunchBackfillParams!) {
  launchPartitionBackfill(backfillParams: $p) { ... on LaunchBackfillSuccess { backfillId } } }"""
RUNS = """query($id: String!) { runsOrError(filter: {tags: [{key: "dagster/backfill", value: $id}]}) {
  ... on Runs { results { status creationTime endTime } } } }"""
SETTLING_SECONDS = 15  # for the sensor's first look, which a user would not launch before


def is_done(name, data):
    status = study_status(open_project(name, data))
    return status["report"] == "current" and all(each["state"] == "complete" for each in status["partitions"])


def from_the_terminal(name, data):
    began = time.time()
    command = [sys.executable, "-m", "dvw_assets", "run", name, "--data", data]
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
    return time.time() - began


def from_the_ui(name, data):
    """Seconds from the click to the end of the last run, how many of them pass before the first, and runs."""
    keys = [partition_key(each) for each in open_project(name, data).study.partitions]
    with serving(f"{sys.executable} -m dvw_assets ui --data {data} --port", Path.cwd()) as url:

        def ask(query, **variables):
            reply = httpx.post(f"{url}/graphql", json={"query": query, "variables": variables}, timeout=60)
            [answer] = reply.json()["data"].values()
            return answer

        time.sleep(SETTLING_SECONDS)
        clicked, runs = time.time(), []
        launched = ask(LAUNCH, p={"assetSelection": [{"path": [name, "raw_traces"]}], "partitionNames": keys})
        while not runs or not all(run["endTime"] for run in runs):
            time.sleep(2)
            runs = ask(RUNS, id=launched["backfillId"])["results"]
    assert all(run["status"] == "SUCCESS" for run in runs), runs
    waited = min(run["creationTime"] for run in runs) - clicked
    return max(run["endTime"] for run in runs) - clicked, waited, len(runs)


def main(reference="quickstart"):
    with tempfile.TemporaryDirectory() as folder:
        cli, ui = Path(folder, "cli"), Path(folder, "ui")
        for data in (cli, ui):
            register(project := open_project(reference, data))
        name = project.study.name
        plain = from_the_terminal(name, cli)
        seconds, waited, runs = from_the_ui(name, ui)
        assert is_done(name, cli) and is_done(name, ui)
    print(f"{len(project.study.partitions)} partitions. dvw run: {plain:.0f} s")
    print(f"backfill, from the click:  {seconds:.0f} s, {seconds / plain:.2f}x, in {runs} run(s)")
    print(f"  of which waiting for Dagster's daemon, which looks every 30 s: {waited:.0f} s")
    print(f"backfill, from its queueing: {seconds - waited:.0f} s, {(seconds - waited) / plain:.2f}x")


if __name__ == "__main__":
    main(*sys.argv[1:])
