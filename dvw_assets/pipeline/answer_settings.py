"""Settle what a study file may leave out: the kind of answer, and how each mode asks for it."""

from collections.abc import Callable, Mapping

import polars as pl

from dvw_assets.grading import default_wording, infer_kind
from dvw_assets.study import Answers, Study


def resolve_answers(
    study: Study, problems: Callable[[], pl.DataFrame], stored: Mapping[str, tuple[str, str]]
) -> Study:
    """`stored` has the instruction and forcing phrase of each mode that has chains, which it keeps."""
    kind = study.answers.kind or _kind_of(problems())
    modes = {}
    for name, mode in study.modes.items():
        wording = zip(("instruction", "forcing"), stored.get(name, default_wording(kind)), strict=True)
        unset = {key: text for key, text in wording if key not in mode.model_fields_set}
        modes[name] = mode.model_copy(update=unset)
    return study.model_copy(update={"answers": Answers(kind=kind), "modes": modes})


def _kind_of(problems: pl.DataFrame) -> str:
    has_options = "options" in problems.columns and problems["options"].null_count() == 0 < problems.height
    return infer_kind(problems["gold"].to_list(), has_options)
