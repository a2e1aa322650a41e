"""One arm's graded answers as arrays that can be replayed."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from dvw_assets.study import UNKNOWN_CAP, Arm, Study

Ints = NDArray[np.integer[Any]]
Reals = NDArray[np.floating[Any]]
Flags = NDArray[np.bool_]

# The row of every per-cut array that stands for a cut that is not stored. It abstains.
NO_CUT = 0
# A new problem's forced answer is longer than all of so many problems' only 2% of the time.
_ENOUGH_PROBLEMS = 50
# A guess is forced out of so many problems, and no more than this share of those chains keep it to the end.
_GUESS_PROBLEMS, _GUESS_KEPT = 10, 0.15
_MOST_GUESSES, _LONGEST_GUESS = 20, 40


class CutArrays(NamedTuple):
    answer: Ints  # the class, numbered from 0 within its problem; -1 abstains
    correct: Flags
    ended: Flags
    length: Ints  # tokens before forcing
    forcing: Ints


class Reaching(NamedTuple):
    """The chains that reach one cap, first in each problem's row."""

    paths: Ints  # (problems, most chains, caps up to this one): rows of the cuts
    counts: Ints  # (problems,)


@dataclass(frozen=True, eq=False)
class ArmChains:
    arm: Arm
    problem_ids: list[str]
    levels: Ints  # (problems,)
    caps: list[int]
    forcing_tokens: int  # 0 for imported chains that were never cut
    told: bool  # each cap has chains of its own
    cuts: CutArrays
    texts: pl.Series  # each cut's answer as it was read
    table: Ints  # (problems, chains, caps): a row of `cuts`, which rises along a chain

    def reaching(self, cap: int) -> Reaching:
        """For a cap that is not stored, those of the next one that is."""
        column = min(int(np.searchsorted(self.caps, cap)), len(self.caps) - 1)
        table, counts = self._packed[column]
        return Reaching(table[:, :, : column + 1], counts)

    def stored(self, cap: int) -> int:
        """The most chains that a problem has at this cap."""
        return int(self.reaching(cap).paths.shape[1])

    def cuts_to(self, cap: int) -> tuple[int, ...]:
        """Where a chain of this cap has forced answers."""
        if not self.forcing_tokens:
            return ()
        return tuple(cut for cut in self.caps if cut == cap or (cut < cap and not self.told))

    def lengths(self, cap: int) -> Ints:
        ends = self.reaching(cap).paths[:, :, -1]
        return np.asarray(np.minimum(self.cuts.length[ends[ends != NO_CUT]], cap))

    def answers_but(self, texts: tuple[str, ...]) -> Ints:
        """Each cut's class, or -1 if its answer is one of these."""
        among = self.texts.is_in(list(texts)).fill_null(False).to_numpy() if texts else False
        return np.where(among, -1, self.cuts.answer)

    @cached_property
    def guesses(self) -> tuple[str, ...]:
        """What the model says to many problems when it is forced too early, such as `B` or `0`."""
        cut, last = self.table[:, :, :-1], self.table.max(axis=2, keepdims=True)
        early = (self.cuts.answer[cut] >= 0) & ~self.cuts.ended[cut] & (cut != last)
        kept = self.cuts.answer[cut] == self.cuts.answer[last]
        probes = pl.DataFrame({"text": self.texts[cut[early]], "of": early.nonzero()[0], "kept": kept[early]})
        counts = probes.group_by("text", "of").mean().group_by("text").agg(pl.len(), pl.mean("kept"))
        found = counts.filter(
            pl.col("text").str.len_chars() <= _LONGEST_GUESS,
            pl.col("len") >= _GUESS_PROBLEMS,
            pl.col("kept").round(6) <= _GUESS_KEPT,
        )
        return tuple(found.sort(["len", "text"], descending=[True, False])["text"].head(_MOST_GUESSES))

    @cached_property
    def _packed(self) -> list[Reaching]:
        packed = []
        for present in np.moveaxis(self.table != NO_CUT, 2, 0):
            counts = present.sum(axis=1)
            if present[:, : counts.max()].all():
                packed.append(Reaching(self.table[:, : counts.max()], counts))
                continue
            first = np.argsort(~present, axis=1, kind="stable")[:, : counts.max(), None]
            packed.append(Reaching(np.take_along_axis(self.table, first, axis=1), counts))
        return packed


def arm_chains(study: Study, graded: pl.DataFrame) -> list[ArmChains]:
    """Of each arm whose token counts are known, in the study's order. No problem may lack a cap."""
    narrow = graded.drop("excerpt", "^.*_logprob$", strict=False)
    by_arm = ((arm, narrow.filter(pl.col("cap") != UNKNOWN_CAP, **arm._asdict())) for arm in study.arms)
    return [
        _chains(study, arm, rows) for arm, rows in by_arm if rows.height and not rows["tokens"].has_nulls()
    ]


def _chains(study: Study, arm: Arm, rows: pl.DataFrame) -> ArmChains:
    forcing_tokens = _forcing_tokens(study, rows)
    uncounted = pl.col("forced") & (pl.col("forced_tokens") == 0)
    ended = pl.col("finished").fill_null(~pl.col("forced"))
    rows = rows.with_columns(
        problem=_number(pl.col("problem_id")),
        # Told chains of different caps are different chains, so no path leads from one to another.
        chain=_number(pl.col("told_cap").cast(pl.Int64) * 2**31 + pl.col("sample")).over("problem_id"),
        step=_number(pl.col("cap")),
        text=pl.col("answer"),
        answer=pl.col("cluster"),
        ended=ended if forcing_tokens else ended | (pl.col("cluster") >= 0),
        length=pl.col("tokens") - pl.col("forced_tokens"),
        forcing=pl.when(uncounted).then(forcing_tokens).otherwise("forced_tokens"),
    ).sort("step", maintain_order=True)
    place = tuple(rows[name].to_numpy() for name in ("problem", "chain", "step"))
    table = np.full([int(axis.max()) + 1 for axis in place], NO_CUT, np.int32)
    table[place] = np.arange(1, rows.height + 1)
    problems = rows.select("problem", "problem_id", "level").unique("problem").sort("problem")
    cuts = (np.insert(rows[name].to_numpy(), NO_CUT, -(name == "answer")) for name in CutArrays._fields)
    return ArmChains(
        arm=arm,
        problem_ids=problems["problem_id"].to_list(),
        levels=problems["level"].to_numpy(),
        caps=rows["cap"].unique().sort().to_list(),
        forcing_tokens=forcing_tokens,
        told=bool((rows["told_cap"] > 0).any()),
        cuts=CutArrays(*cuts),
        texts=pl.Series([None], dtype=pl.String).append(rows["text"]).rechunk(),
        table=table,
    )


def _forcing_tokens(study: Study, rows: pl.DataFrame) -> int:
    """The room that a forced answer needs. A source that does not count them is charged all of it."""
    problems, tokens = rows.select("problem_id", "forced_tokens").filter(rows["forced"])
    if study.imported and tokens.is_empty():
        return 0
    known = problems.n_unique() >= _ENOUGH_PROBLEMS and (tokens > 0).all()
    return int(tokens.to_numpy().max(initial=0 if known else study.forcing_tokens))


def _number(values: pl.Expr) -> pl.Expr:
    return values.rank("dense").cast(pl.Int32) - 1
