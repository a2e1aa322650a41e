"""What the rows of a trace file must meet. Their cuts are checked as `forced_answers`."""

import pandera.polars as pa
import polars as pl

from dvw_assets.schemas.columns import column, invariant, table
from dvw_assets.schemas.stored import CHAIN_KEY, TRACE_FILE

_COUNT = pa.Check.ge(0)
_REQUIRED = {
    "file": column(pl.UInt32, "Which of the files that are checked together holds the row"),
    "settings": column(pl.String, "The identity, as JSON"),
    "provenance": column(pl.String, "Engine, device and versions, as JSON"),
    "problem_id": column(pl.String, "The problem's id in its source"),
    "sample": column(pl.Int32, "The chain's number within its problem", _COUNT),
    "told_cap": column(pl.Int32, "The cap that the prompt stated; 0 if it stated none", _COUNT),
    "cuts": column(TRACE_FILE["cuts"], "The chain's answers, one for each cap"),
}
_IDS = pl.col("token_ids")
_CUT_ENDS = pl.col("cuts").list.eval(pl.element().struct.field("characters"))


def _are_ids(name: str) -> pl.Expr:
    ids = pl.col(name).list
    return (ids.min() >= 0).fill_null(True) & (ids.drop_nulls().list.len() == ids.len())


TRACE_ROWS = table(
    "trace file",
    "One row per chain that the file starts, lengthens or cuts anew.",
    {name: column(dtype, name, nullable=True) for name, dtype in TRACE_FILE.items()} | _REQUIRED,
    ["file", *CHAIN_KEY],
    invariant("token ids are not negative", _are_ids("token_ids") & _are_ids("prompt_ids")),
    invariant("a chain has as many ids as its length", _IDS.list.len() == pl.col("length_tokens")),
    invariant("a chain with ids has its text", _IDS.is_null() | pl.col("text").is_not_null()),
    invariant(
        "a chain has a surprisal for each token, or none",
        (pl.col("surprisal").list.len() == _IDS.list.len()) | (pl.col("surprisal").list.len() == 0),
    ),
    invariant("a cut does not fall before its text", _CUT_ENDS.list.min() >= 0),
    invariant(
        "a file holds one problem of one identity",
        pl.struct("problem_id", "settings").n_unique().over("file") == 1,
    ),
)


def faults_by_file(rows: pl.DataFrame) -> dict[int, str]:
    """For each value of `file` whose rows break the schema, the first rule that they break."""
    try:
        TRACE_ROWS.validate(rows)
    except pa.errors.SchemaError as error:
        files = rows["file"].unique().sort()
        if len(files) == 1:
            return {files[0]: getattr(error.check, "name", None) or str(error).partition("\n")[0][:200]}
        early = pl.col("file") < files[len(files) // 2]
        return faults_by_file(rows.filter(early)) | faults_by_file(rows.filter(~early))
    return {}
