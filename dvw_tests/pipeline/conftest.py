from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest

from dvw_assets.generation import hosts
from dvw_assets.pipeline.generate import Options, generate
from dvw_tests import scripted_engine
from dvw_tests.lab import Lab, Silent


@pytest.fixture
def lab(tmp_path, tiny_folder):
    return Lab(tmp_path, tiny_folder)


@pytest.fixture
def in_process(monkeypatch):
    """Runs the engine on a thread, which spares each test the seconds that a new process takes."""

    @contextmanager
    def thread_host(*_):
        with ThreadPoolExecutor(1) as thread:
            yield lambda: {"thread": thread}

    monkeypatch.setattr(hosts, "local_hosts", thread_host)


@pytest.fixture
def fill(lab, in_process, monkeypatch):
    """Generates what the lab's study lacks, and returns how many chains it had to sample."""
    log = lab.folder / "sampled"
    monkeypatch.setenv("SCRIPTED_LOG", str(log))

    def fill(partitions=None, engine=scripted_engine.NAME, **options):
        log.write_text("")
        pipeline = lab.pipeline()
        generate(pipeline, partitions or pipeline.study.partitions, Options(engine, **options), Silent())
        return len(log.read_text().split())

    return fill
