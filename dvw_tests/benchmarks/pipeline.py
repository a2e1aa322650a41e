"""The commands that need no model, on simulated traces of the original's size and of multiples of it.

python -m dvw_tests.benchmarks.pipeline [SCALE ...] [--beside CHECKOUT]
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

from dvw_tests import REPOSITORY
from dvw_tests.synthetic import write_original_format

QUICK_REPEATS = 3


class Cost(NamedTuple):
    seconds: float
    cpu_seconds: float
    megabytes: float  # the peak of its largest process

    def __str__(self):
        return f"{self.seconds:6.2f} s {self.cpu_seconds:6.2f} s of CPU {self.megabytes:5.0f} MB"


def measure(checkout, *arguments):
    began = time.perf_counter()
    process = subprocess.Popen(
        [sys.executable, "-m", "dvw_assets", *arguments],
        cwd=checkout,
        env=os.environ | {"PYTHONPATH": str(checkout)},
        stdout=subprocess.DEVNULL,
    )
    _, status, usage = os.wait4(process.pid, 0)
    assert status == 0, arguments
    return Cost(time.perf_counter() - began, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024)


def costs(checkout, source, data):
    """Yields each case's name and cost. A quick one is the best of a few."""

    def best(*arguments):
        return min(measure(checkout, *arguments) for _ in range(QUICK_REPEATS))

    study = ["timed", "--data", data]
    yield "--help", best("--help")
    yield "import", measure(checkout, "import", source, "--name", *study)
    yield "run, from traces to report", measure(checkout, "run", *study)
    yield "run, nothing to do", best("run", *study)
    yield "status", best("status", *study)
    yield "advise", measure(checkout, "advise", *study, "--budget", "8000")
    min(data.glob("timed/traces/**/*.parquet")).unlink()
    yield "run, one partition changed", measure(checkout, "run", *study)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scales", nargs="*", type=float, default=[1, 10])
    parser.add_argument("--beside", type=Path, help="another version's checkout, to take turns with")
    arguments = parser.parse_args()
    checkouts = [REPOSITORY, *([arguments.beside.absolute()] if arguments.beside else [])]
    for scale in arguments.scales:
        print(f"{scale:g} times the original's size")
        with tempfile.TemporaryDirectory() as folder:
            source = write_original_format(Path(folder, "source"), scale)
            sides = [costs(each, source, Path(folder, f"data{n}")) for n, each in enumerate(checkouts)]
            for (name, ours), *others in zip(*sides, strict=True):
                beside = "".join(
                    f" | beside {other} | ratios "
                    + " ".join(f"{one / two:.2f}" for one, two in zip(ours, other, strict=True))
                    for _, other in others
                )
                print(f"  {name:27}{ours}{beside}", flush=True)


if __name__ == "__main__":
    main()
