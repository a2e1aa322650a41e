"""Which problems to generate, and in what order."""

from collections.abc import Callable, Iterator, Sequence
from itertools import pairwise

from dvw_assets.errors import UserError
from dvw_assets.pipeline.pipeline import Pipeline
from dvw_assets.pipeline.stages.bootstrap_intervals import STOPPING_RULE
from dvw_assets.study import Arm, Partition

Work = tuple[Partition, str]  # a problem's id, in one arm
# Every session takes the same first so many problems, so that arms made in different ones share them.
_MILESTONES = (30, 100)


class Schedule:
    """Levels go in proportion and a model's modes go together, so that any stop leaves a fair sample.

    Sessions that share a study pass different salts, and so seldom take the same problem at once.
    """

    def __init__(
        self,
        pipeline: Pipeline,
        partitions: Sequence[Partition],
        say: Callable[[str], None],
        *,
        until_decided: bool | None = None,
        forcing_only: bool = False,
        order_salt: str = "",
    ) -> None:
        self.missing: dict[str, list[Work]] = {}
        self.provenance: dict[str, str] = {}
        self._is_settled: Callable[[Arm], bool] = lambda _: False
        study, undone = pipeline.study, _undone(pipeline, partitions, forcing_only)
        if not undone:
            return
        from dvw_assets.stats.order import balanced_order

        self._order = balanced_order(pipeline.subset.select("level", "problem_id").rows())
        sizes: Sequence[int] = _MILESTONES
        if not forcing_only and (study.until_decided if until_decided is None else until_decided):
            from dvw_assets.pipeline.referee import Referee

            if set(study.levels) - {partition.level for partition in partitions}:
                raise UserError(
                    "A run until decided takes all levels. Drop --level, or add --no-until-decided."
                )
            referee = Referee(pipeline, self._order, undone, say)
            self._is_settled, sizes, self.provenance = referee.is_settled, referee.looks, STOPPING_RULE
        problems = [problem for block in self._cut_at(sizes) for problem in balanced_order(block, order_salt)]
        for model in study.models:
            arms = [arm for arm in study.arms if arm.model == model.name]
            works = [(Partition(*arm, level), problem_id) for level, problem_id in problems for arm in arms]
            if works := [work for work in works if work in undone and self.wants(*work)]:
                self.missing[model.name] = works

    def visits(self) -> Iterator[tuple[str, list[Work]]]:
        """Each time that a model is to be loaded, with its problems."""
        if self.provenance != STOPPING_RULE or len(self.missing) == 1:
            yield from self.missing.items()
            return
        # The models take turns, so that the first session ends with a first answer for all.
        for block in map(set, self._cut_at(_MILESTONES)):
            for model, works in self.missing.items():
                due = [
                    (partition, problem)
                    for partition, problem in works
                    if (partition.level, problem) in block
                ]
                if due := [work for work in due if self.wants(*work)]:
                    yield model, due

    def wants(self, partition: Partition, problem_id: str) -> bool:
        """Asked just before a problem starts, since those before it may have decided its arm."""
        return not self._is_settled(partition.arm)

    def _cut_at(self, sizes: Sequence[int]) -> list[list[tuple[int, str]]]:
        return [self._order[start:end] for start, end in pairwise([0, *sizes, None])]


def _undone(pipeline: Pipeline, partitions: Sequence[Partition], forcing_only: bool) -> set[Work]:
    receipts, undone = pipeline.ensure_traces(), set[Work]()
    for partition in (each for each in partitions if receipts[each].faults):
        stored = pipeline.stored(partition)
        candidates = set(stored.files if forcing_only else stored.problems["problem_id"])
        undone |= {(partition, problem_id) for problem_id in candidates - stored.complete_problems}
    return undone
