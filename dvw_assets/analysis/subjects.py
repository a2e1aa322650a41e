"""The results for each subject of the problems."""

from collections.abc import Iterator

import numpy as np
import polars as pl

from dvw_assets.analysis.evidence import Evidence, Family, Scores, labels, stack
from dvw_assets.analysis.splits import main_splits
from dvw_assets.study import Arm

MAX_SUBJECTS = 200


def subjects(evidence: Evidence) -> pl.DataFrame:
    return stack([evidence.accuracies(arm, scores, subject=name) for arm, name, scores in _groups(evidence)])


def by_subject(evidence: Evidence) -> pl.DataFrame:
    family = Family(evidence)
    for arm, name, (splits, maj, _) in _groups(evidence):
        if splits[0].n == 1:
            rows = labels(arm, splits[1:], subject=name)
            family.add_paired(rows, maj[:, 1:], maj[:, :1], ("maj", "one_chain"))
    return family.table()


def _groups(evidence: Evidence) -> Iterator[tuple[Arm, str, Scores]]:
    of_problem = evidence.problems["subject"]
    names = of_problem.drop_nulls().unique().sort()
    for arm in evidence.arms if 1 < len(names) <= MAX_SUBJECTS else []:
        splits, maj, tokens = evidence.of(arm, main_splits(evidence.study))
        for name in names:
            others = np.where(of_problem.eq_missing(name).to_numpy(), 0, np.nan)[:, None]
            if (maj + others >= 0).any():
                yield arm, name, Scores(splits, maj + others, tokens + others)
