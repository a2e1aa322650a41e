"""The result tables."""

import json
from collections.abc import Collection
from typing import TYPE_CHECKING

import polars as pl

from dvw_assets.pipeline.overrides import OVERRIDES_FILE, read_overrides
from dvw_assets.pipeline.stage import EVERY_SETTING, Inputs, Product, Stage
from dvw_assets.study import Arm, Partition

if TYPE_CHECKING:
    from dvw_assets.analysis import Scope

# In the provenance of chains whose run could have stopped on their results.
STOPPING_RULE = {"stopping": "until decided"}
# Only these are quoted. Adding nothing copies them, which frees the buffers that they shared with the rest.
_EXCERPT_OF_SILENCE = pl.when(pl.col("cluster") < 0).then("excerpt") + ""


def bootstrap_intervals(inputs: Inputs) -> Product:
    """The results over all problems: accuracies, comparisons and advice, each with its 95% interval."""
    from dvw_assets.advice import advice_tables
    from dvw_assets.analysis import analyse
    from dvw_assets.analysis.grades import grade_tables

    scope, overrides = read_scope(inputs), read_overrides(inputs.path(OVERRIDES_FILE))
    answers = inputs.table("answer_clusters", "distinct_answers")
    grades = grade_tables(inputs.study.answers.kind, scope.graded, answers, overrides)
    advice = advice_tables(inputs.study, scope.compared(scope.graded), scope.widening)
    return Product(analyse(scope) | grades | advice)


def read_scope(inputs: Inputs, arms: Collection[Arm] | None = None) -> "Scope":
    """What the results of these arms rest on; by default, of all."""
    from dvw_assets.analysis import Scope

    traces = {
        Partition(each["model"], each["mode"], each["level"]): each for each in inputs.metadata("raw_traces")
    }
    facts = [json.loads(text) for each in traces.values() for text in each["provenance"]]
    return Scope(
        inputs.study,
        inputs.problems(),
        inputs.table("answer_clusters", excerpt=_EXCERPT_OF_SILENCE),
        inputs.table("vote_scores"),
        {key: each["expected_problems"] for key, each in traces.items() if arms is None or key.arm in arms},
        until_decided=any(STOPPING_RULE.items() <= each.items() for each in facts),
    )


RESULTS_STAGE = Stage(
    bootstrap_intervals,
    reads=("problem_subset", "raw_traces", "answer_clusters", "vote_scores"),
    settings=EVERY_SETTING,
    files=(OVERRIDES_FILE,),
    schemas=(
        "dvw_assets.schemas.results:RESULT_SCHEMAS",
        "dvw_assets.schemas.answers:GRADE_SCHEMAS",
        "dvw_assets.schemas.advice:ADVICE_SCHEMAS",
    ),
)
