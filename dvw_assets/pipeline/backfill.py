"""Opening and generating a study for a caller that must act as each partition completes."""

from collections.abc import Callable, Generator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from queue import SimpleQueue

from dvw_assets.pipeline.catalog import open_project, register
from dvw_assets.pipeline.generate import generate
from dvw_assets.pipeline.meter import Meter
from dvw_assets.pipeline.pipeline import Pipeline
from dvw_assets.pipeline.run_options import Options
from dvw_assets.study import Partition

_SECONDS_BETWEEN_LINES = 10


def open_pipeline(name: str, data: Path, say: Callable[[str], None], *, begin: bool = False) -> Pipeline:
    """Without `begin`, nothing is written for a study that has never been run."""
    project = open_project(name, data)
    begun = begin or project.folder.derived.exists() or project.folder.traces.exists()
    pipeline = Pipeline(project, say, read_only=not begun)
    if begin:
        pipeline.ensure_traces()  # refuses changed settings before the stored study is rewritten
        register(project)
    return pipeline


def backfill(
    pipeline: Pipeline, partitions: Sequence[Partition], options: Options, say: Callable[[str], None]
) -> Generator[Pipeline, None, None]:
    """Generates on a thread, and yields a new view of the study whenever partitions have completed.

    Closing it stops the engine.
    """
    meter = _Relay(say)
    with ThreadPoolExecutor(1) as thread:
        generating = thread.submit(generate, pipeline, partitions, options, meter)
        generating.add_done_callback(lambda _: meter.news.put(None))
        try:
            while meter.news.get():
                if meter.news.empty():  # else one look serves several
                    view = Pipeline(pipeline.project, pipeline.say)
                    view.ensure_traces()
                    yield view
        finally:
            meter.stopping = True
        generating.result()


class _Relay(Meter):
    def __init__(self, say: Callable[[str], None]) -> None:
        super().__init__(_SECONDS_BETWEEN_LINES)
        self.news: SimpleQueue[Partition | None] = SimpleQueue()  # None ends it
        self.stopping = False
        self._say = say

    def say(self, message: str) -> None:
        self._say(message)

    def completed(self, partition: Partition) -> None:
        self.say(f"{partition} is complete.")
        self.news.put(partition)

    def show(self) -> None:
        if self.stopping:
            raise KeyboardInterrupt
        super().show()
