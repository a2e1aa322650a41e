"""Figures published in "Think Longer or Think Wider" (B. Adhikari and V. Chandrakar); not measured here."""

import polars as pl

from dvw_assets.analysis.evidence import CELL, Evidence
from dvw_assets.grading import default_wording
from dvw_assets.study import Arm, Mode, Study

_BUDGET = 8000
_VOTE_SIZES = [1, 2, 4, 8, 16]
_PROBLEMS_PER_LEVEL = 43
_MATH_ID = r"^test/[a-z_]+/\d+\.json$"
_MODES = {
    "think": Mode(template={"enable_thinking": True}, temperature=0.6, top_p=0.95, top_k=20),
    "nothink": Mode(template={"enable_thinking": False}, temperature=0.7, top_p=0.8, top_k=20),
}
# Per vote size: maj@N and its 95% interval in percent, and mean tokens.
_DIAGONAL = {
    ("Qwen3-1.7B", "think"): [
        (90.3, 87.2, 93.1, 3949),
        (85.6, 82.0, 89.0, 5904),
        (80.1, 75.4, 84.7, 7594),
        (72.5, 67.3, 77.5, 8100),
        (51.2, 45.6, 57.0, 8214),
    ],
    ("Qwen3-1.7B", "nothink"): [
        (77.5, 73.4, 81.8, 759),
        (77.6, 73.4, 81.8, 1440),
        (79.9, 75.5, 84.3, 2621),
        (77.8, 72.9, 82.8, 4377),
        (64.0, 58.1, 69.8, 6467),
    ],
    ("Qwen3-4B", "think"): [
        (94.7, 92.1, 97.0, 3830),
        (90.4, 87.2, 93.3, 5951),
        (84.5, 80.3, 88.5, 7653),
        (72.3, 67.3, 77.2, 8130),
        (53.3, 47.4, 59.1, 8277),
    ],
    ("Qwen3-4B", "nothink"): [
        (87.5, 84.2, 90.4, 761),
        (87.4, 84.1, 90.3, 1444),
        (88.7, 85.3, 91.9, 2670),
        (85.9, 81.8, 89.8, 4492),
        (70.0, 64.7, 75.1, 6602),
    ],
}


def published(evidence: Evidence, surface: pl.DataFrame) -> pl.DataFrame:
    study, problems = evidence.study, evidence.problems
    if study.imported:
        sized = problems["level"].value_counts()["count"].le(_PROBLEMS_PER_LEVEL).all()
    else:
        sized = study.problems.per_level == _PROBLEMS_PER_LEVEL
    if not (
        sized and study.levels == [1, 2, 3, 4, 5] and problems["problem_id"].str.contains(_MATH_ID).all()
    ):
        return pl.DataFrame()
    figures = [
        {
            **arm._asdict(),
            "n": n,
            "cap": _BUDGET // n,
            "published_maj": maj / 100,
            "published_maj_low": low / 100,
            "published_maj_high": high / 100,
            "published_tokens": tokens,
        }
        for arm in evidence.arms
        for n, (maj, low, high, tokens) in zip(_VOTE_SIZES, _published_for(study, arm), strict=False)
    ]
    if not figures:
        return pl.DataFrame()
    theirs = pl.DataFrame(figures, schema_overrides={"n": pl.Int32, "cap": pl.Int32})
    return surface.filter(difficulty="all").join(theirs, on=CELL)


def _published_for(study: Study, arm: Arm) -> list[tuple[float, float, float, int]]:
    # An import does not carry its sampling settings, so there the names have to do.
    if not study.imported and _protocol(study.modes[arm.mode]) != _protocol(_MODES.get(arm.mode, Mode())):
        return []
    weights = study.model_named(arm.model).id.rstrip("/").rpartition("/")[2].casefold()
    return next(
        (rows for key, rows in _DIAGONAL.items() if (key[0].casefold(), key[1]) == (weights, arm.mode)), []
    )


def _protocol(mode: Mode) -> dict[str, object]:
    wording = default_wording("math")._asdict()
    return wording | mode.model_dump(exclude={"compare_with"}, exclude_none=True)
