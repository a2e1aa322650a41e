"""The table of a study's problems."""

import polars as pl

from dvw_assets.schemas.columns import PROBLEM_COLUMNS, column, table

# The gold of an imported problem whose source gives verdicts alone. Those verdicts then grade it.
UNKNOWN_GOLD = "(not in the source)"

PROBLEM_SUBSET = table(
    "problem_subset",
    "One row per problem of the study.",
    {
        **PROBLEM_COLUMNS,
        "question": column(pl.String, "What the model is asked, with any options", nullable=True),
        "gold": column(pl.String, "The right answer, as text; with options, its letter"),
        "options": column(pl.List(pl.String), "The options' texts, in the order of A, B, ...", nullable=True),
        "aliases": column(pl.List(pl.String), "Other answers that are accepted as right", nullable=True),
        "subject": column(pl.String, "The group that results can be split by", nullable=True),
    },
    ["problem_id"],
)
