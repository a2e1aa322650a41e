"""The tables from chains to graded answers. Null means that an imported source does not say."""

import pandera.polars as pa
import polars as pl

from dvw_assets.schemas.columns import ARM_COLUMNS, PROBLEM_COLUMNS, column, invariant, table
from dvw_assets.study import UNKNOWN_CAP

_COUNT = pa.Check.ge(0)
_PROBLEM = ["model", "mode", "problem_id"]
_CHAIN = [*_PROBLEM, "sample", "told_cap"]
_SOURCE_VERDICT = column(pl.Boolean, "An imported source's own verdict on the whole chain", nullable=True)
_CHAIN_COLUMNS = {
    **ARM_COLUMNS,
    **PROBLEM_COLUMNS,
    "sample": column(pl.Int32, "The chain's number within its problem", _COUNT),
    "told_cap": column(pl.Int32, "The cap that the prompt stated; 0 if it stated none", _COUNT),
    "length_tokens": column(pl.Int32, "Tokens in the whole stored chain", _COUNT, nullable=True),
}

RAW_TRACES = table(
    "raw_traces",
    "One row per chain. Its token ids and text stay in the trace file.",
    {**_CHAIN_COLUMNS, "stopped": column(pl.Boolean, "The model ended the chain itself", nullable=True)},
    _CHAIN,
)

_CUT_COLUMNS = {
    **_CHAIN_COLUMNS,
    "cap": column(pl.Int32, "The token limit", _COUNT),
    "tokens": column(pl.Int32, "Tokens spent: the cut plus its forced tokens", _COUNT, nullable=True),
    "forced_tokens": column(pl.Int32, "Tokens decoded to force the answer", _COUNT),
    "finished": column(pl.Boolean, "The chain ended by itself within the cap", nullable=True),
    "forced": column(pl.Boolean, "The answer was forced: the chain was cut, or ended with none"),
    "in_thinking": column(pl.Boolean, "Thinking was still open where the cut ends", nullable=True),
    "answer": column(pl.String, "The answer that was read; null is an abstention", nullable=True),
    "mean_logprob": column(pl.Float32, "Mean log-probability of the cut's tokens", nullable=True),
    "tail_logprob": column(pl.Float32, "The same over its last 64 tokens", nullable=True),
    "answer_logprob": column(pl.Float32, "Summed log-probability of the forced tokens", nullable=True),
    "excerpt": column(pl.String, "The text just before the cut", nullable=True),
    "score": column(pl.Float64, "A reward model's score of the whole chain, if imported", nullable=True),
    "source_correct": _SOURCE_VERDICT,
}
_FIRST_FINISHED_CAP = pl.col("cap").filter("finished").min().over(_CHAIN)
_CUT_INVARIANTS = [
    invariant(
        "a cut is no longer than its cap",
        (pl.col("tokens") - pl.col("forced_tokens") <= pl.col("cap")) | (pl.col("cap") == UNKNOWN_CAP),
    ),
    invariant(
        "a finished chain has one answer at all larger caps",
        (pl.col("cap") < _FIRST_FINISHED_CAP)
        | (pl.col("finished") & (pl.col("answer").n_unique().over([*_CHAIN, "finished"]) == 1))
        | _FIRST_FINISHED_CAP.is_null(),
    ),
]

FORCED_ANSWERS = table(
    "forced_answers",
    "One row per chain and cap: the answer that the chain gives within that cap.",
    _CUT_COLUMNS,
    [*_PROBLEM, "sample", "cap"],
    *_CUT_INVARIANTS,
)

ANSWER_CLUSTERS = table(
    "answer_clusters",
    "One row per chain and cap, with its answer's class among all of the arm's answers to the problem.",
    {
        **_CUT_COLUMNS,
        "cluster": column(pl.Int32, "The equivalence class; -1 is no answer", pa.Check.ge(-1)),
        "correct": column(pl.Boolean, "The class equals the gold answer"),
    },
    [*_PROBLEM, "sample", "cap"],
    invariant(
        "a class is right or wrong as a whole", pl.col("correct").n_unique().over([*_PROBLEM, "cluster"]) == 1
    ),
    invariant("no answer is never right", (pl.col("cluster") >= 0) | ~pl.col("correct")),
)

DISTINCT_ANSWERS = table(
    "distinct_answers",
    "One row per arm, problem and answer as spelled, and per verdict of the source if it gave both.",
    {
        **ARM_COLUMNS,
        **PROBLEM_COLUMNS,
        "gold": column(pl.String, "The right answer, after any override"),
        "answer": column(pl.String, "The answer; null stands for the chains that gave none", nullable=True),
        "count": column(pl.Int32, "Chains that gave it, at any cap", _COUNT),
        "correct": column(pl.Boolean, "The verdict"),
        "source_correct": _SOURCE_VERDICT,
        "overridden": column(pl.Boolean, "An override gave the verdict, or the gold"),
        "undecided": column(pl.Boolean, "The answer is past the grader's limits, so its spelling decided"),
    },
    [*_PROBLEM, "answer", "source_correct"],
)

OVERRIDES = table(
    "overrides",
    "One row per correction in the study's overrides.csv: of an answer's verdict, or of a gold.",
    {
        "problem_id": PROBLEM_COLUMNS["problem_id"],
        "answer": column(pl.String, "The answer whose verdict is set", nullable=True),
        "correct": column(pl.Boolean, "Its verdict", nullable=True),
        "gold": column(pl.String, "The gold that replaces the problem's", nullable=True),
        "note": column(pl.String, "The reason given", nullable=True),
    },
    ["problem_id", "answer"],
)

GRADING_NOTES = table(
    "grading_notes",
    "One row per thing that a reader must be told about the grading. None when all is well.",
    {
        "kind": column(pl.String, "abstains, never right, undecided, override or disagreement"),
        "text": column(pl.String, "What to tell the reader. It may quote a model"),
        "leads": column(pl.Boolean, "It goes before the results"),
        "model": column(pl.String, "The model that it is about", nullable=True),
        "mode": column(pl.String, "The mode that it is about", nullable=True),
        "problem_id": column(pl.String, "The problem of its example", nullable=True),
    },
    ["kind", "text", "model", "mode"],
)

GRADE_SCHEMAS = {schema.name: schema for schema in (DISTINCT_ANSWERS, OVERRIDES, GRADING_NOTES)}
