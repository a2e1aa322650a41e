"""Watches the stored problems of a run until decided, and says when an arm has had enough."""

from collections import deque
from collections.abc import Callable, Container

import polars as pl

from dvw_assets.analysis.decisions import contested_votes, decide_arm
from dvw_assets.errors import UserError
from dvw_assets.pipeline.pipeline import Pipeline
from dvw_assets.stats.sequential import looks_for
from dvw_assets.store.trace_files import TraceFile, list_trace_files, problem_key
from dvw_assets.study import Arm, Partition, arm_label


class Referee:
    """It keeps no state but the trace files, so killed and parallel sessions all reach the same decisions."""

    def __init__(
        self,
        pipeline: Pipeline,
        order: list[tuple[int, str]],
        undone: Container[tuple[Partition, str]],
        say: Callable[[str], None],
    ) -> None:
        self._project, self._study, self._order, self._say = pipeline.project, pipeline.study, order, say
        if not contested_votes(self._study):
            raise UserError("With one chain for each problem there is no vote to decide on. Raise `samples`.")
        self.looks = looks_for(len(order))
        self._keys = {
            row[0]: problem_key(*row) for row in pipeline.subset.select("problem_id", "question").rows()
        }
        self._settled: set[Arm] = set()
        self._looked = dict.fromkeys(self._study.arms, 0)
        # For each arm, its unfinished problems: the place in the order, and the files that it had at first.
        self._awaited: dict[Arm, deque[tuple[int, list[TraceFile]]]] = {arm: deque() for arm in self._looked}
        for arm, awaited in self._awaited.items():
            for place, (level, problem_id) in enumerate(order):
                if (partition := Partition(*arm, level), problem_id) in undone:
                    awaited.append((place, pipeline.stored(partition).files.get(problem_id, [])))

    def is_settled(self, arm: Arm) -> bool:
        if arm not in self._settled and (look := self._look_reached(arm)) > self._looked[arm]:
            self._looked[arm] = look
            self._look(arm)
        return arm in self._settled

    def _look_reached(self, arm: Arm) -> int:
        """Only lists files, since it is asked before every problem."""
        awaited = self._awaited[arm]
        while awaited and self._files(arm, awaited[0][0]) != awaited[0][1]:
            awaited.popleft()
        unbroken = awaited[0][0] if awaited else 0  # with nothing awaited, there is nothing to save
        return max((look for look in self.looks if look <= unbroken), default=0)

    def _files(self, arm: Arm, place: int) -> list[TraceFile]:
        level, problem_id = self._order[place]
        key = self._keys[problem_id]
        return list_trace_files(self._project.folder.traces_of(Partition(*arm, level)), key).get(key, [])

    def _look(self, arm: Arm) -> None:
        pipeline = Pipeline(self._project, self._say)
        scores = pl.concat(
            pipeline.table("vote_scores", Partition(*arm, level)) for level in self._study.levels
        )
        if not (decision := decide_arm(self._study, self._order, scores)):
            return
        outcome = {
            "vote": "a vote wins, so this arm stops",
            "one chain": "one chain wins, so this arm stops",
            "within margin": f"they are within {self._study.margin:g} points, so this arm stops",
            "undecided": "undecided so far",
        }
        self._say(
            f"{arm_label(*arm)}, {decision.problems} problems: the best vote is "
            f"{100 * decision.gain:+z.1f} points against one chain "
            f"({100 * decision.low:+.1f} to {100 * decision.high:+.1f}); {outcome[decision.outcome]}."
        )
        if decision.settled:
            self._settled.add(arm)
