"""Which problems the results rest on: those that are complete, and that the compared arms share."""

from collections.abc import Mapping
from functools import cached_property

import polars as pl

from dvw_assets.analysis.decisions import decide_arms, is_final
from dvw_assets.stats.sequential import looks_for, widening_for
from dvw_assets.study import Arm, Partition, Study, arm_label

ARM = ["model", "mode"]
PROBLEM = ["level", "problem_id"]
# An arm joins the comparison if that leaves this many shared problems, or this share of the largest arm's.
_ENOUGH_PROBLEMS = 30
_ENOUGH_SHARE = 1 / 4
_MOST_NAMED = 3


class Scope:
    """`expected` is how many problems each partition should have. Only its arms are looked at.

    `until_decided` says that the study was run so, which makes its size depend on its results.
    """

    def __init__(
        self,
        study: Study,
        subset: pl.DataFrame,
        graded: pl.DataFrame,
        scores: pl.DataFrame,
        expected: Mapping[Partition, int],
        until_decided: bool = False,
    ) -> None:
        self.study, self.subset, self.graded, self.scores = study, subset, graded, scores
        self.expected = expected
        self.arms = list(dict.fromkeys(partition.arm for partition in expected))
        self._pools = _of_arms(graded, self.arms).group_by(*ARM, *PROBLEM, "cap").agg(chains=pl.len())
        self._design = self._design_in_force()
        self._usable = _having(self._pools, self._design)
        self.compared_arms, self.problems = self._share()
        decisions = decide_arms(study, subset, scores) if until_decided else {}
        # A study that was completed past an early stop has its full size whatever the looks said.
        overruled = not self.unfinished and any(each.problems < subset.height for each in decisions.values())
        self.decisions = {} if overruled else decisions
        self.widening = widening_for(looks_for(subset.height)) if self.decisions else 1.0

    def own(self, rows: pl.DataFrame) -> pl.DataFrame:
        """Graded chains or vote scores, cut to each arm's complete problems."""
        return self._within(rows, self._usable)

    def compared(self, rows: pl.DataFrame) -> pl.DataFrame:
        """The same, cut further to the arms that are set side by side and the problems that they share."""
        shared = _of_arms(self._usable, self.compared_arms).join(self.problems, on=PROBLEM, how="semi")
        return self._within(rows, shared)

    @property
    def caps(self) -> list[int]:
        """Those that some compared arm has."""
        return sorted(_of_arms(self._design, self.compared_arms)["cap"].unique()) or self.study.caps

    @property
    def uneven(self) -> bool:
        """Whether some arm has problems that the comparison leaves out."""
        return self._usable.height > len(self.compared_arms) * self.problems.height

    @cached_property
    def coverage(self) -> pl.DataFrame:
        partition = [*ARM, "level"]
        planned = self._design.select(ARM).unique().join(self._planned(), how="cross")
        complete = self._usable if self.study.imported else _having(self._pools, planned)
        chains = self._pools.group_by(*ARM, *PROBLEM).agg(pl.col("chains").max())
        counts = [
            complete.group_by(partition).agg(problems=pl.len()),
            _of_arms(self._usable, self.compared_arms)
            .join(self.problems, on=PROBLEM)
            .group_by(partition)
            .agg(compared_problems=pl.len()),
            chains.group_by(partition).agg(
                fewest_chains=pl.col("chains").min(), most_chains=pl.col("chains").max()
            ),
        ]
        table = pl.DataFrame(list(self.expected), schema=self._pools.select(partition).schema, orient="row")
        for count in counts:
            table = table.join(count, on=partition, how="left", maintain_order="left")
        return table.fill_null(0).with_columns(known_problems=pl.Series(list(self.expected.values())))

    @property
    def unfinished(self) -> bool:
        return bool((self.coverage["problems"] < self.coverage["known_problems"]).any())

    @property
    def partial(self) -> bool:
        return self.unfinished or self.uneven

    @property
    def decided(self) -> bool:
        """Whether a run until decided has nothing left to do."""
        return all(is_final(self.decisions.get(arm), self.subset.height) for arm in self.arms)

    @property
    def sentence(self) -> str:
        """What every output leads with."""
        if not self.partial:
            return ""
        shared, known = self.problems.height, self.subset.height
        if not shared:
            return f"Partial: none of the study's {known:,} problems is complete yet."
        basis = f"{shared:,} of the {known:,} problems" if shared < known else f"all {known:,} problems"
        clauses = [f"these results rest on {basis}" + ", those that the arms share" * self.uneven]
        lacking = set(self.study.levels) - set(self.problems["level"])
        if lacking and len(self.study.levels) <= shared:
            clauses.append(f"none is of level {_listed(list(map(str, sorted(lacking))), 'or')}")
        if absent := [arm_label(*arm) for arm in self.arms if arm not in self.compared_arms]:
            verb = "has" if len(absent) == 1 else "have"
            clauses.append(f"{_listed(absent, 'and')} {verb} too few of them to be compared")
        if self._falls_short():
            clauses.append("most problems still lack some of their chains or caps, which are left out")
        return f"{'Stopped once decided' if self.decided else 'Partial'}: {'; '.join(clauses)}."

    def _within(self, rows: pl.DataFrame, problems: pl.DataFrame) -> pl.DataFrame:
        """The rows are the bulk of the memory, so they are copied only if some must go."""
        key, chains = [*ARM, *PROBLEM, "cap"], pl.col("n") if "n" in rows.columns else pl.col("sample") + 1
        wanted = problems.join(self._design, on=ARM).lazy()
        places = rows.lazy().select(*key, chains=chains).with_row_index("place").join(wanted, on=key)
        if not self.study.imported:
            places = places.filter(pl.col("chains") <= pl.col("wanted"))
        kept = places.select("place").collect()["place"]
        return rows if len(kept) == rows.height else rows[kept.sort()]

    def _planned(self) -> pl.DataFrame:
        rows = [(cap, self.study.samples_at(cap)) for cap in self.study.caps]
        return pl.DataFrame(rows, schema={"cap": pl.Int32, "wanted": pl.UInt32}, orient="row")

    def _design_in_force(self) -> pl.DataFrame:
        """Per arm and cap, the chains that at least half of its problems have.

        So a study that has just been given more samples or caps keeps its results until those are half done.
        """
        problems = pl.col("problem_id").n_unique().over(ARM)
        enough = 2 * pl.col("chains").rank("max", descending=True).over(*ARM, "cap") >= problems
        design = self._pools.filter(enough).group_by(*ARM, "cap").agg(wanted=pl.col("chains").max())
        # An import's problems may differ in their chains for a reason, so dropping some would bias it.
        return design.with_columns(pl.col("wanted").clip(0, 1)) if self.study.imported else design

    def _falls_short(self) -> bool:
        design = _of_arms(self._design, self.compared_arms)
        planned = len(self.compared_arms) * self._planned()["wanted"].sum()
        return not self.study.imported and design["wanted"].sum() < planned

    def _share(self) -> tuple[list[Arm], pl.DataFrame]:
        own = {
            Arm(*map(str, arm)): set(rows.select(PROBLEM).rows())
            for arm, rows in self._usable.partition_by(ARM, as_dict=True).items()
        }
        largest_first = sorted((arm for arm in self.arms if arm in own), key=lambda arm: -len(own[arm]))
        shared = own[largest_first[0]] if own else set()
        enough, joined = min(_ENOUGH_PROBLEMS, _ENOUGH_SHARE * len(shared)), set()
        for arm in largest_first:
            if len(shared & own[arm]) >= enough:
                shared = shared & own[arm]
                joined.add(arm)
        problems = pl.DataFrame(sorted(shared), schema=self._usable.select(PROBLEM).schema, orient="row")
        return [arm for arm in self.arms if arm in joined], problems


def _of_arms(rows: pl.DataFrame, arms: list[Arm]) -> pl.DataFrame:
    chosen = pl.DataFrame(arms, schema=dict.fromkeys(ARM, pl.String), orient="row")
    return rows.join(chosen, on=ARM, how="semi", maintain_order="left")


def _having(pools: pl.DataFrame, design: pl.DataFrame) -> pl.DataFrame:
    """Each arm's problems that have the wanted chains at every one of the design's caps."""
    met = pools.join(design.with_columns(caps=pl.len().over(ARM)), on=[*ARM, "cap"])
    met = met.filter(pl.col("chains") >= pl.col("wanted")).group_by(*ARM, *PROBLEM, "caps").len()
    return met.filter(pl.col("len") == pl.col("caps")).select(*ARM, *PROBLEM)


def _listed(names: list[str], conjunction: str) -> str:
    if len(names) > _MOST_NAMED + 1:
        names = [*names[:_MOST_NAMED], f"{len(names) - _MOST_NAMED} more"]
    return f" {conjunction} ".join(filter(None, [", ".join(names[:-1]), names[-1]]))
