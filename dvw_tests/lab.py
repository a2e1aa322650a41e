"""A small study in a scratch folder, and the ways a user would drive it."""

import json
import os
import signal
import socket
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from unittest.mock import patch

import httpx
import polars as pl
import psutil
import tomlkit
from typer.testing import CliRunner

from dvw_assets.cli import app
from dvw_assets.generation import hosts
from dvw_assets.pipeline import code
from dvw_assets.pipeline.catalog import open_project
from dvw_assets.pipeline.generate import Options, generate
from dvw_assets.pipeline.meter import Meter
from dvw_assets.pipeline.pipeline import Pipeline
from dvw_tests import REPOSITORY, scripted_engine


class Lab:
    def __init__(self, folder, model, problems=6, **changes):
        self.folder = folder
        self.data = folder / "data"
        self.root = self.data / "small"
        self.root.mkdir(parents=True)
        self.write_problems(problems)
        self.fields = {
            "samples": 4,
            "caps": [8, 16, 32],
            "problems": {"source": "problems.jsonl", "levels": [1, 2]},
            "models": [{"id": str(model), "name": "tiny"}],
            "modes": {
                "think": {"template": {"enable_thinking": True}, "temperature": 1.0},
                "nothink": {"template": {"enable_thinking": False}, "temperature": 1.0},
            },
        }
        self.edit(**changes)

    def write_problems(self, count, gold="2"):
        rows = (
            {"id": f"p{n}", "problem": f"What is {n + 2} - {n}?", "answer": gold, "level": n % 2 + 1}
            for n in range(count)
        )
        (self.root / "problems.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))

    def edit(self, **changes):
        self.fields |= changes
        (self.root / "study.toml").write_text(tomlkit.dumps(self.fields))

    def dvw(self, *arguments):
        """Runs a command in this process and returns what it printed. A UserError is raised."""
        result = CliRunner().invoke(app, [*arguments, "--data", str(self.data)], catch_exceptions=False)
        assert result.exit_code == 0, result.output
        return result.output

    def start(self, *arguments, engine=scripted_engine.NAME, environment=(), **options):
        """`dvw run` as a process of its own."""
        command = ["run", "small", "--engine", engine, "--data", self.data, *arguments]
        return subprocess.Popen(
            [sys.executable, "-m", "dvw_assets", *command],
            cwd=REPOSITORY,
            env={**os.environ, **dict(environment)},
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            **options,
        )

    def finish(self, *arguments, **options):
        process = self.start(*arguments, **options)
        output = process.communicate(timeout=600)[0]
        assert process.returncode == 0, output
        return output

    def fill(self, partitions=None, engine=scripted_engine.NAME, **options):
        """Generates what the study lacks, in this process."""
        pipeline = self.pipeline()
        with engine_on_a_thread():
            generate(pipeline, partitions or pipeline.study.partitions, Options(engine, **options), Silent())

    def pipeline(self):
        return Pipeline(open_project("small", self.data))

    def trace_files(self):
        return {path: path.read_bytes() for path in self.root.glob("traces/**/*.parquet")}

    def stored_count(self):
        return len(list(self.root.glob("traces/**/*.parquet")))

    def chains(self):
        return pl.read_parquet(self.root / "traces/**/*.parquet")

    def result_tables(self):
        return {path.name: path.read_text() for path in self.root.glob("report/tables/*.csv")}


class Silent(Meter):
    def __init__(self):
        super().__init__(3600)
        self.messages = []

    def say(self, message):
        self.messages.append(message)


def engine_on_a_thread():
    """Spares a test the seconds that a new process takes."""

    @contextmanager
    def thread_host(*_):
        with ThreadPoolExecutor(1) as thread:
            yield lambda: {"thread": thread}

    return patch.object(hosts, "local_hosts", thread_host)


@contextmanager
def edited_source(name):
    """As if a line had been added to a file of the package."""
    file, read = REPOSITORY / "dvw_assets" / name, code._content
    assert file.exists()
    code.code_version.cache_clear()
    try:
        with patch.object(code, "_content", lambda path: read(path) + b"#\n" * (path == file)):
            yield
    finally:
        code.code_version.cache_clear()


def wait_until(condition, seconds=300):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.02)
    return result


@contextmanager
def serving(command, folder):
    """Starts Dagster from a shell, with a free port after `command`, and yields its address."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        url = f"http://127.0.0.1:{(port := probe.getsockname()[1])}"
    process = subprocess.Popen(["sh", "-c", f"exec {command} {port}"], cwd=folder)

    def answers():
        assert process.poll() is None
        with suppress(httpx.TransportError):
            return httpx.get(f"{url}/server_info").is_success

    try:
        wait_until(answers)
        yield url
    finally:
        for each in [*psutil.Process(process.pid).children(recursive=True), process]:
            with suppress(ProcessLookupError):
                os.kill(each.pid, signal.SIGKILL)  # it is slow to leave when asked
        process.wait()
