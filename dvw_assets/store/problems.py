"""`problems.parquet`, with a stamp that says what it was made from."""

import io
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import polars as pl

from dvw_assets.schemas.parquet import unreadable_parquet
from dvw_assets.store.atomic import write_atomically
from dvw_assets.store.layout import StudyFolder, content_digest, digest

_FORMAT_1_COLUMNS = {"level": pl.Int32, "problem_id": pl.String, "question": pl.String, "gold": pl.String}
_LATER_COLUMNS = {"options": pl.List(pl.String), "aliases": pl.List(pl.String), "subject": pl.String()}
_readable: set[str] = set()


class StoredProblems(NamedTuple):
    table: pl.DataFrame
    stamp: Mapping[str, str]


def read_problems_file(folder: StudyFolder) -> StoredProblems | None:
    """None if it is missing or damaged."""
    try:
        return parse_problems(folder, folder.problems_file.read_bytes())
    except FileNotFoundError:
        return None


def parse_problems(folder: StudyFolder, content: bytes | None) -> StoredProblems | None:
    """Any version of the study's file. None if it is damaged."""
    if not content or not _is_readable(folder, content):
        return None
    table, stamp = pl.read_parquet(content), pl.read_parquet_metadata(io.BytesIO(content))
    if not _FORMAT_1_COLUMNS.items() <= table.schema.items() or stamp.get("rows") not in (None, _sum(table)):
        return None
    absent = (pl.lit(None, kind).alias(name) for name, kind in _LATER_COLUMNS.items() if name not in table)
    return StoredProblems(table.with_columns(absent), stamp)


def write_problems_file(folder: StudyFolder, table: pl.DataFrame, stamp: Mapping[str, str]) -> None:
    buffer = io.BytesIO()
    stamp = {key: value for key, value in stamp.items() if key != "ARROW:schema"}
    # Parquet has no checksum of its own here, and a flipped bit can leave a readable, wrong gold.
    table.write_parquet(buffer, metadata={**stamp, "rows": _sum(table)})
    write_atomically(folder.problems_file, buffer.getvalue(), durable=True)
    folder.derived.mkdir(exist_ok=True)
    _remember(folder, content_digest(buffer.getvalue()))


def _sum(table: pl.DataFrame) -> str:
    texts = table.select(pl.selectors.string())
    return digest([column.to_list() for column in texts])


def _is_readable(folder: StudyFolder, content: bytes) -> bool:
    own = content_digest(content)
    if (folder.derived / "readable" / own).exists():
        return True
    if own not in _readable:
        with TemporaryDirectory() as scratch:
            (copy := Path(scratch, own)).write_bytes(content)
            if unreadable_parquet([copy]):
                return False
    _remember(folder, own)
    return True


def _remember(folder: StudyFolder, own: str) -> None:
    _readable.add(own)
    if folder.derived.exists():  # else only looking at a study would write to it
        with suppress(OSError):
            write_atomically(folder.derived / "readable" / own, b"")
