"""Format version 2 of a trace file: one problem of one arm, one row per chain.

A file that adds to an earlier one has a row for each chain that it starts, lengthens or cuts anew.
Such a row lists only its new cuts, and repeats the chain's ids and text only if they grew.
Format 1 lacks the prompt, a source's score and verdict, and a cut's `characters`.
"""

import polars as pl

FORMAT_VERSION = 2
EXCERPT_CHARACTERS = 160
SURPRISAL_STEPS_PER_NAT = 16
TAIL_TOKENS = 64

# The fields are described in schemas.answers.FORCED_ANSWERS.
CUT = pl.Struct(
    {
        "cap": pl.Int32,
        "tokens": pl.Int32,
        "forced_tokens": pl.Int32,
        "finished": pl.Boolean,
        "forced": pl.Boolean,
        "in_thinking": pl.Boolean,
        "answer": pl.String,
        "mean_logprob": pl.Float32,
        "tail_logprob": pl.Float32,
        "answer_logprob": pl.Float32,
        "excerpt": pl.String,
        "forced_text": pl.String,
        "characters": pl.Int32,  # how much of `text` lies before the cut, in code points
    }
)

_COLUMNS: dict[str, pl.DataType | type[pl.DataType]] = {
    "format_version": pl.Int32,
    "settings": pl.String,  # JSON: the identity
    "provenance": pl.String,  # JSON: engine, device and versions
    "problem_id": pl.String,
    "sample": pl.Int32,
    "told_cap": pl.Int32,
    "length_tokens": pl.Int32,
    "stopped": pl.Boolean,
    "cuts": pl.List(CUT),
    "token_ids": pl.List(pl.Int32),
    "surprisal": pl.List(pl.UInt8),  # minus each token's log-probability, in steps, up to 255
    "text": pl.String,
    "prompt": pl.String,
    "prompt_ids": pl.List(pl.Int32),
    "score": pl.Float64,  # imports only: a reward model's
    "source_correct": pl.Boolean,  # imports only: the source's own verdict
}
TRACE_FILE = pl.Schema(_COLUMNS)
CHAIN_KEY = ["problem_id", "sample", "told_cap"]
