"""A study's scores as problem-by-column arrays, and the two ways to turn those into table rows."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from dvw_assets.analysis.scope import ARM, PROBLEM, Scope
from dvw_assets.stats import (
    ACCURACY,
    ALPHA,
    DIFFERENCE,
    Resampled,
    bootstrap_means,
    familywise_p_values,
    p_values,
)
from dvw_assets.stats.votes import Floats
from dvw_assets.study import Arm, Split

CELL = [*ARM, "n", "cap"]
Labels = dict[str, Any]


class Scores(NamedTuple):
    """One arm at several splits. A problem that lacks any of them is NaN throughout."""

    splits: list[Split]
    maj: Floats  # (problems, splits)
    tokens: Floats


class Evidence:
    def __init__(self, scope: Scope, *, shared: bool = True) -> None:
        """On the problems that the arms share, or else on each arm's own."""
        self.scope = scope
        self.study = study = scope.study.model_copy(update={"caps": scope.caps})
        graded, scores = map(scope.compared if shared else scope.own, (scope.graded, scope.scores))
        places = scores.select(PROBLEM).unique().sort(PROBLEM).with_row_index("row")
        subjects = scope.subset.select("problem_id", "subject")
        self.problems = places.join(subjects, on="problem_id", how="left", maintain_order="left")
        self.levels = places["level"].to_numpy()
        self.scores = scores.join(places, on=PROBLEM)
        self.chains = graded.drop("excerpt", "answer").join(places, on=PROBLEM)
        cells, (self._maj, self._tokens) = self._spread(self.scores, CELL, ["maj", "tokens"])
        self._columns: dict[Arm, dict[Split, int]] = {}
        for column, (model, mode, n, cap) in enumerate(cells.rows()):
            self._columns.setdefault(Arm(model, mode), {})[Split(n, cap)] = column
        self.arms = [arm for arm in study.arms if arm in self._columns]

    def of(self, arm: Arm, splits: Sequence[Split] | None = None) -> Scores:
        """The arm at these splits (default: all), less any that most of its problems lack."""
        columns = self._columns[arm]
        scored = ~np.isnan(self._maj[:, list(columns.values())])
        common = dict(zip(columns, 2 * scored.sum(axis=0) >= scored.any(axis=1).sum(), strict=True))
        kept = [split for split in (columns if splits is None else splits) if common.get(split)]
        chosen = [columns[split] for split in kept]
        maj, tokens = self._maj[:, chosen], self._tokens[:, chosen]
        incomplete = np.isnan(maj).any(axis=1)
        maj[incomplete] = tokens[incomplete] = np.nan
        return Scores(kept, maj, tokens)

    def within(self, levels: Sequence[int], values: Floats) -> Floats:
        """The same array, with problems of other levels made NaN."""
        return np.where(np.isin(self.levels, levels), values.T, np.nan).T

    def resample(
        self, values: Floats, bounds: tuple[float, float] = ACCURACY, weights: Floats | None = None
    ) -> Resampled:
        return bootstrap_means(
            values, self.levels, bounds, weights=weights, seed=self.study.seed, widening=self.scope.widening
        )

    def accuracies(self, arm: Arm, scores: Scores, **more: object) -> pl.DataFrame:
        """A row for each split, with its interval and its cost."""
        means = self.resample(scores.maj)
        return pl.DataFrame(labels(arm, scores.splits, **more)).with_columns(
            *interval_columns("maj", means), problems=means.problems, tokens=mean_of(scores.tokens)
        )

    def estimate(
        self, rows: pl.DataFrame, key: list[str], values: list[str], weight: str | None = None
    ) -> pl.DataFrame:
        """Per key, the mean and interval of shares given once per problem, which `row` identifies."""
        table, arrays = self._spread(rows, key, [*values, weight] if weight else values)
        table = table.with_columns(problems=(~np.isnan(arrays[0])).sum(axis=0))
        # A problem with no chain of the kind stays in the resamples, at no weight.
        weights = np.nan_to_num(arrays.pop()) if weight else None
        for name, array in zip(values, arrays, strict=True):
            filled = np.nan_to_num(array) if weight else array
            table = table.hstack(interval_columns(name, self.resample(filled, weights=weights)))
        return table

    def by_difficulty(self, rows: pl.DataFrame) -> Iterator[pl.DataFrame]:
        for name, levels in self.study.difficulties.items():
            yield rows.filter(pl.col("level").is_in(levels)).with_columns(difficulty=pl.lit(name))

    def _spread(
        self, rows: pl.DataFrame, key: list[str], values: list[str]
    ) -> tuple[pl.DataFrame, list[Floats]]:
        keys = rows.select(key).unique().sort(key)
        placed = rows.select(*key, "row", *values).join(keys.with_row_index("column"), on=key)
        arrays = [np.full((self.problems.height, keys.height), np.nan) for _ in values]
        for name, array in zip(values, arrays, strict=True):
            array[placed["row"].to_numpy(), placed["column"].to_numpy()] = placed[name].to_numpy()
        return keys, arrays


class Family:
    """Contrasts that are tested together, so that the chance of any false finding stays at 5%."""

    def __init__(self, evidence: Evidence) -> None:
        self._evidence = evidence
        self._rows: list[Labels] = []
        self._contrasts: list[Resampled] = []

    def add(self, rows: Sequence[Labels], contrasts: Resampled) -> None:
        kept = np.flatnonzero(contrasts.problems)
        self._rows += [rows[column] for column in kept.tolist()]
        self._contrasts.append(contrasts.take(kept))

    def add_paired(
        self,
        rows: Sequence[Labels],
        first: Floats,
        second: Floats,
        names: tuple[str, str] = ("maj", "other_maj"),
    ) -> None:
        """`first` minus `second`, one column per row, on the problems that both have."""
        differences = first - second
        sides = [mean_of(side + 0 * differences) for side in (first, second)]
        labelled = [{**row, names[0]: a, names[1]: b} for row, a, b in zip(rows, *sides, strict=True)]
        self.add(labelled, self._evidence.resample(differences, DIFFERENCE))

    def table(self) -> pl.DataFrame:
        if not self._rows:
            return pl.DataFrame()
        contrasts = Resampled.join(self._contrasts)
        adjusted = familywise_p_values(contrasts)
        return pl.DataFrame(self._rows).with_columns(
            *interval_columns("delta", contrasts),
            problems=contrasts.problems,
            p=p_values(contrasts),
            p_adjusted=adjusted,
            significant=adjusted < ALPHA,
        )


def interval_columns(name: str, means: Resampled) -> list[pl.Series]:
    low, high = means.interval()
    return [pl.Series(name, means.estimate), pl.Series(f"{name}_low", low), pl.Series(f"{name}_high", high)]


def unpaired_difference(first: Resampled, second: Resampled) -> Resampled:
    """For groups that share no level, whose resamples are independent."""
    problems = (first.problems + second.problems) * (first.problems > 0) * (second.problems > 0)
    return replace(
        first, estimate=first.estimate - second.estimate, draws=first.draws - second.draws, problems=problems
    )


def mean_of(values: Floats) -> Floats:
    """Each column's mean over the problems that it has; NaN if it has none."""
    counts = (~np.isnan(values)).sum(axis=0)
    return np.asarray(np.nansum(values, axis=0) / np.where(counts, counts, np.nan))


def labels(arm: Arm, splits: Sequence[Split], **more: object) -> list[Labels]:
    return [{**arm._asdict(), **more, **split._asdict()} for split in splits]


def stack(tables: Sequence[pl.DataFrame]) -> pl.DataFrame:
    filled = [table for table in tables if table.height]
    return pl.concat(filled, how="diagonal_relaxed") if filled else pl.DataFrame()
