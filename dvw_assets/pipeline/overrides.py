"""The user's corrections: a verdict on one answer, or a new gold, to each line of a CSV file."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import polars as pl

from dvw_assets.errors import UserError

if TYPE_CHECKING:
    from dvw_assets.sources.records import Record

OVERRIDES_FILE = "overrides.csv"
_COLUMNS = {
    "problem_id": pl.String,
    "answer": pl.String,
    "correct": pl.Boolean,
    "gold": pl.String,
    "note": pl.String,
}
_NAMES = {"problemid": "problem_id", "problem": "problem_id", "verdict": "correct"}
_MEANINGS = {
    **dict.fromkeys(["true", "yes", "right", "correct", "1"], True),
    **dict.fromkeys(["false", "no", "wrong", "incorrect", "0"], False),
}


def read_overrides(path: Path) -> pl.DataFrame:
    """The corrections in force: of two lines about one thing, the later."""
    rows = []
    if path.is_file() and path.stat().st_size:
        from dvw_assets.sources.notes import Notes
        from dvw_assets.sources.records import UserFile
        from dvw_assets.sources.tables import read_records

        file = UserFile(path, Notes(path.parent), known=[*_NAMES, *_COLUMNS])
        rows = [row for record in read_records(file) if (row := _correction(record))]
    return pl.DataFrame(rows, schema=_COLUMNS).unique(
        ["problem_id", "answer"], keep="last", maintain_order=True
    )


def refuse_shifted_ids(path: Path, before: pl.DataFrame, after: pl.DataFrame) -> None:
    """A file with no ids is numbered by row, so a new row would hand corrections to other problems."""
    old, new = (table.select("problem_id", "question") for table in (before, after))
    gone = old.join(read_overrides(path), on="problem_id", how="semi").join(new, on=old.columns, how="anti")
    # With its question under another id, or its id on another stored question, it was not merely reworded.
    takers = new.join(old, on="question", how="semi")["problem_id"].implode()
    shifted = gone.filter(
        pl.col("question").is_in(new["question"].implode()) | pl.col("problem_id").is_in(takers)
    )
    if shifted.height:
        raise UserError(
            f"{path} corrects problem {shifted['problem_id'][0]!r:.60}, and the edit to the problems' file "
            "gives that problem's id to another, or to none. Keep the rows where they were; or move "
            f"{path.name} away, run again, and put it back with the new ids."
        )


def _correction(record: "Record") -> dict[str, Any] | None:
    from dvw_assets.sources.cells import cell_text
    from dvw_assets.sources.records import column_key

    cells = {
        _NAMES.get(key := column_key(name), key): cell_text(cell) for name, cell in record.fields.items()
    }
    row: dict[str, Any] = {name: cells.get(name) for name in _COLUMNS}
    if not any(cells.values()):
        return None
    given = {name for name in _COLUMNS if row[name]} - {"note"}
    if given not in ({"problem_id", "answer", "correct"}, {"problem_id", "gold"}):
        raise record.fault(
            "a correction has a problem_id and either an answer with `correct` (true or false), or a gold. "
            f"The first line must name the columns: {','.join(_COLUMNS)}"
        )
    if row["correct"] and row["correct"].lower() not in _MEANINGS:
        raise record.fault(f"`correct` must be true or false, not {row['correct']!r:.40}")
    return row | {"correct": _MEANINGS.get((row["correct"] or "").lower())}
