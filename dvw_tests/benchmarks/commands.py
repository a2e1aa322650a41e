"""The commands that `pipeline` leaves out, on a small and a large study. `serve` has a benchmark of its own.

python -m dvw_tests.benchmarks.commands [SCALE ...]
"""

import subprocess
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from dvw_tests import REPOSITORY
from dvw_tests.benchmarks.pipeline import measure
from dvw_tests.synthetic import write_original_format


def show(data, *arguments):
    cost = measure(REPOSITORY, *arguments, "--data", data)
    print(f"  {' '.join(map(str, arguments))[:50]:52}{cost}", flush=True)


def small_study(folder):
    from dvw_tests.lab import Lab
    from dvw_tests.tiny_model import build_tiny_model

    return Lab(folder, build_tiny_model(folder / "tiny"), problems=12).data


def apart(function, *arguments):
    """A command's peak memory would otherwise start at ours."""
    with ProcessPoolExecutor(1) as process:
        return process.submit(function, *arguments).result()


def with_a_model(folder):
    data = apart(small_study, folder)
    show(data, "plan", "qwen3_math500_fast")
    show(data, "run", "small", "--engine=transformers")
    show(data, "profile", "small", "--engine=transformers")
    show(data, "solve", "small", "What is 1 + 1?", "--budget=64", "--engine=transformers")


def with_traces(folder, scale):
    subprocess.run(["git", "init", "-q", "--bare", folder / "remote"], check=True)
    subprocess.run(["git", "clone", "-q", folder / "remote", folder / "clone"], check=True)
    data = folder / "clone/data"
    show(data, "import", "--name=timed", apart(write_original_format, folder / "source", scale))
    show(data, "run", "timed")
    show(data, "grades", "timed")
    show(data, "advise", "timed", "--average=4000")
    show(data, "plan", "qwen3_math500_fast", "--pilot=timed")
    show(data, "sync", "timed")
    show(data, "sync", "timed")
    show(data, "kaggle", "qwen3_math500_fast", "--user=me", "--install=https://example.invalid/dvw.git")
    show(data, "init", "mine")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        print("A tiny model")
        with_a_model(Path(scratch))
        for scale in map(float, sys.argv[1:] or [0.05, 1]):
            print(f"{scale:g} times the original's size")
            with_traces(Path(scratch, str(scale)), scale)
