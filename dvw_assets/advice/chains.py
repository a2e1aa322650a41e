"""One arm's graded answers as arrays that can be replayed."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from dvw_assets.study import UNKNOWN_CAP, Arm, Study

Ints = NDArray[np.integer[Any]]
Floats = NDArray[np.floating[Any]]
Flags = NDArray[np.bool_]

# The row of every per-cut array that stands for a cut that is not stored: it costs nothing and abstains.
NO_CUT = 0


class Cuts(NamedTuple):
    """What a live system knows of a chain once it has cut it. Each array is (cuts,)."""

    answer: Ints  # the class, numbered from 1 within its problem; 0 abstains
    finished: Flags
    length: Ints  # tokens before forcing
    forcing: Ints
    logprob: Floats  # of the last tokens and the forced answer; NaN where not stored

    def take(self, rows: Ints) -> "Cuts":
        return Cuts._make(values.take(rows) for values in self)


class Pool(NamedTuple):
    """The chains that reach one cap."""

    ends: Ints  # (problems, most chains + 1): their cuts at that cap, padded with NO_CUT
    counts: Ints  # (problems,)


@dataclass(frozen=True, eq=False)
class Chains:
    arm: Arm
    problem_ids: list[str]
    levels: Ints  # (problems,)
    caps: list[int]
    cuts: Cuts
    correct: Flags  # (cuts,): for scoring only, never shown to a strategy
    table: Ints  # (problems, chains, caps): a row of `cuts`
    _paths: dict[int, Ints] = field(default_factory=dict)

    @cached_property
    def pools(self) -> dict[int, Pool]:
        return {cap: self._pool(index) for index, cap in enumerate(self.caps)}

    @cached_property
    def classes(self) -> Ints:
        """Per problem, how many classes there are, abstention included."""
        return np.asarray(self.cuts.answer[self.table].max(axis=(1, 2)) + 1)

    @property
    def has_logprobs(self) -> bool:
        return bool(np.isfinite(self.cuts.logprob[NO_CUT + 1 :]).all())

    @property
    def followed(self) -> bool:
        """Whether a chain can be followed from cap to cap, which a told one cannot."""
        return bool(((self.table != NO_CUT).sum(axis=2) > 1).any())

    def stored(self, cap: int) -> int:
        """The most chains that a problem has at this cap."""
        return len(self.pools[cap].ends[0]) - 1

    def paths(self, cap: int) -> Ints:
        """The pool's `ends`, with each chain's cuts at all caps up to this one on a third axis."""
        if cap not in self._paths:
            self._paths[cap] = self._packed(self.table[:, :, : self.caps.index(cap) + 1])
        return self._paths[cap]

    def _pool(self, index: int) -> Pool:
        ends = self._packed(self.table[:, :, index, None])[:, :, 0]
        return Pool(ends, (ends != NO_CUT).sum(axis=1))

    @staticmethod
    def _packed(cuts: Ints) -> Ints:
        """Each problem's chains that have the last cut, moved to the front."""
        present = cuts[:, :, -1] != NO_CUT
        packed = np.full((len(cuts), present.sum(axis=1).max() + 1, cuts.shape[2]), NO_CUT, np.intp)
        packed[np.nonzero(present)[0], present.cumsum(axis=1)[present] - 1] = cuts[present]
        return packed


def arm_chains(study: Study, graded: pl.DataFrame) -> list[Chains]:
    """The chains of each arm whose token counts are known, in the study's order."""
    rows = graded.drop("answer", "excerpt", strict=False).filter(pl.col("cap") != UNKNOWN_CAP)
    by_arm = rows.partition_by("model", "mode", as_dict=True)
    return [
        _chains(arm, by_arm[arm], study.forcing_tokens)
        for arm in study.arms
        if arm in by_arm and not by_arm[arm]["tokens"].has_nulls()
    ]


def _chains(arm: Arm, rows: pl.DataFrame, forcing_tokens: int) -> Chains:
    # A source that does not count forced tokens is charged the most that forcing may take.
    uncounted = pl.col("forced") & (pl.col("forced_tokens") == 0)
    rows = _complete_caps(rows).with_columns(
        problem=_number(pl.col("problem_id")),
        # Told chains of different caps are different chains, so no path leads from one to another.
        chain=_number(pl.col("told_cap").cast(pl.Int64) * 2**31 + pl.col("sample")).over("problem_id"),
        step=_number(pl.col("cap")),
        answer=_number(pl.col("cluster").replace(-1, None)).over("problem_id").add(1).fill_null(0),
        finished=pl.col("finished").fill_null(~pl.col("forced")),
        length=pl.col("tokens") - pl.col("forced_tokens"),
        forcing=pl.when(uncounted).then(forcing_tokens).otherwise("forced_tokens"),
        logprob=(pl.col("tail_logprob") + pl.col("answer_logprob").fill_null(0)).fill_null(np.nan),
    )
    place = tuple(rows[name].to_numpy() for name in ("problem", "chain", "step"))
    table = np.full([int(axis.max()) + 1 for axis in place], NO_CUT, np.int32)
    table[place] = np.arange(1, rows.height + 1)
    problems = rows.select("problem", "problem_id", "level").unique("problem").sort("problem")
    return Chains(
        arm=arm,
        problem_ids=problems["problem_id"].to_list(),
        levels=problems["level"].to_numpy(),
        caps=rows["cap"].unique().sort().to_list(),
        cuts=Cuts(*(_after_no_cut(rows[name]) for name in Cuts._fields)),
        correct=_after_no_cut(rows["correct"]),
        table=table,
    )


def _complete_caps(rows: pl.DataFrame) -> pl.DataFrame:
    """Strategies are compared on the same problems, so a cap that only some have reached is left out."""
    coverage = rows.group_by("cap").agg(problems=pl.col("problem_id").n_unique())
    complete = coverage.filter(pl.col("problems") == pl.col("problems").max())["cap"]
    return rows.filter(pl.col("cap").is_in(complete.to_list()))


def _number(values: pl.Expr) -> pl.Expr:
    return values.rank("dense").cast(pl.Int32) - 1


def _after_no_cut(values: pl.Series) -> NDArray[Any]:
    array = values.to_numpy()
    return np.concatenate([np.zeros(1, array.dtype), array])
