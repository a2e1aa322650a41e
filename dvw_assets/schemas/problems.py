"""The table of a study's problems."""

import polars as pl

from dvw_assets.schemas.columns import PROBLEM_COLUMNS, column, table

PROBLEM_SUBSET = table(
    "problem_subset",
    "One row per problem of the study.",
    {
        **PROBLEM_COLUMNS,
        "question": column(pl.String, "What the model is asked", nullable=True),
        "gold": column(pl.String, "The right answer, as text"),
    },
    ["problem_id"],
)
