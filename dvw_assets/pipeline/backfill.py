"""Generation on a thread of its own, for a caller that must act as each partition completes."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, wait

from dvw_assets.pipeline.generate import Options, generate
from dvw_assets.pipeline.meter import Meter
from dvw_assets.pipeline.pipeline import Pipeline
from dvw_assets.study import Partition

_SECONDS_BETWEEN_LINES = 10
_SECONDS_BETWEEN_LOOKS = 0.5


def backfill(
    pipeline: Pipeline, partitions: Sequence[Partition], options: Options, say: Callable[[str], None]
) -> Iterator[list[Partition]]:
    """Yields the partitions that have just had their last problem stored. Closing it stops the engine."""

    def files_in(partition: Partition) -> int:
        return len(list(pipeline.project.folder.traces_of(partition).glob("*.parquet")))

    goals = {  # each problem that is worked on adds one file
        partition: files_in(partition) + receipt.metadata["expected_problems"] - receipt.metadata["problems"]
        for partition, receipt in pipeline.ensure_traces().items()
        if receipt.faults
    }
    meter = _StoppableMeter(say)
    with ThreadPoolExecutor(1) as thread:
        generating = thread.submit(generate, pipeline, partitions, options, meter)
        try:
            while wait([generating], _SECONDS_BETWEEN_LOOKS).not_done:
                if completed := [partition for partition in goals if files_in(partition) >= goals[partition]]:
                    goals = {partition: goals[partition] for partition in goals.keys() - completed}
                    yield completed
        finally:
            meter.stopping = True
        generating.result()


class _StoppableMeter(Meter):
    def __init__(self, say: Callable[[str], None]) -> None:
        super().__init__(_SECONDS_BETWEEN_LINES)
        self.stopping = False
        self._say = say

    def say(self, message: str) -> None:
        self._say(message)

    def show(self) -> None:
        if self.stopping:
            raise KeyboardInterrupt
        super().show()
