"""Traces to report beside another version, and the page's first screen, on simulated traces with text.

python -m dvw_tests.benchmarks.report [--beside PYTHON] [--scale 10] [--rounds 3]

PYTHON is the interpreter of an environment that has the other version installed.
"""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

from playwright.sync_api import sync_playwright

from dvw_tests.synthetic import write_original_format

# The frame after the one in which the answer and its chart are there.
_FIRST_SCREEN = """() => new Promise((done) => {
    const look = () => document.querySelector("h1") && document.querySelector(".plot svg")
        ? setTimeout(() => done(performance.now() / 1000)) : requestAnimationFrame(look);
    requestAnimationFrame(look);
})"""


def dvw(python, folder, *arguments):
    """Wall and CPU seconds."""
    environment = os.environ if python == sys.executable else os.environ | {"PYTHONPATH": ""}
    began, used = time.perf_counter(), sum(os.times()[2:4])
    command = [python, "-m", "dvw_assets", *arguments]
    subprocess.run(command, cwd=folder, env=environment, stdout=subprocess.DEVNULL, check=True)
    return time.perf_counter() - began, sum(os.times()[2:4]) - used


def traces_to_report(pythons, rounds, scratch):
    source = write_original_format(scratch / "source")
    times = {name: [] for name in pythons}
    for name, python in pythons.items():
        dvw(python, scratch, "import", source, "--name", "timed", "--data", name)
    for _ in range(rounds):
        for name, python in pythons.items():
            shutil.copytree(scratch / name, scratch / "data")
            times[name].append(dvw(python, scratch, "run", "timed", "--data", "data"))
            shutil.rmtree(scratch / "data")
    medians = {name: list(map(median, zip(*each, strict=True))) for name, each in times.items()}
    for name, (wall, cpu) in medians.items():
        print(f"traces to report, {name}: {wall:.1f} s, {cpu:.1f} s of CPU", flush=True)
    if "beside" in medians:
        wall, cpu = (ours / theirs for ours, theirs in zip(*medians.values(), strict=True))
        print(f"this version takes {wall:.2f} times as long, and {cpu:.2f} times the CPU", flush=True)


def first_screen(scale, scratch):
    source = write_original_format(scratch / "source", scale)
    dvw(sys.executable, scratch, "import", source, "--name", "timed", "--data", "data")
    shutil.rmtree(source)
    dvw(sys.executable, scratch, "run", "timed", "--data", "data")
    index, seconds = scratch / "data/timed/report/index.html", []
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        for _ in range(5):
            page = browser.new_page()  # each has its own, empty cache
            page.goto(index.as_uri(), wait_until="commit")
            seconds.append(page.evaluate(_FIRST_SCREEN))
            page.close()
    print(
        f"first screen at {scale:g} times the original's size: {median(seconds):.2f} s "
        f"(slowest of 5: {max(seconds):.2f} s); index.html has {index.stat().st_size / 1e6:.1f} MB"
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("--beside")
    parser.add_argument("--scale", type=float, default=10, help="0 skips the first screen")
    parser.add_argument("--rounds", type=int, default=3, help="0 skips traces to report")
    options = parser.parse_args()
    if options.rounds:
        with tempfile.TemporaryDirectory() as folder:
            versions = {"this": sys.executable} | ({"beside": options.beside} if options.beside else {})
            traces_to_report(versions, options.rounds, Path(folder))
    if options.scale:
        with tempfile.TemporaryDirectory() as folder:
            first_screen(options.scale, Path(folder))
