"""The study's problems, kept with its traces so that a clone needs neither the source nor a network.

Sync carries the table and not its source, so a clone's source may be older than the table. Hence the
table remembers the sources that it has taken in and the rows that were corrected, and each clone what
its own source last said. A row of the source is taken only where it is news.
"""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

import polars as pl
from pydantic import BaseModel, ValidationError

from dvw_assets.errors import UserError
from dvw_assets.pipeline.overrides import refuse_shifted_ids
from dvw_assets.pipeline.project import Project
from dvw_assets.sources import local_source, read_problem_set
from dvw_assets.store.approval import require_approved_source
from dvw_assets.store.atomic import write_atomically
from dvw_assets.store.layout import content_digest, digest
from dvw_assets.store.problems import StoredProblems, read_problems_file, write_problems_file
from dvw_assets.store.trace_files import keep_copy


class _Reading(BaseModel):
    """What this machine's copy of the source said when it was last read."""

    selection: str
    source: str
    rows: dict[str, str]  # digests, by problem id
    earlier_rows: list[str] = []


def stored_problems(project: Project) -> pl.DataFrame | None:
    """The stored subset, unless the study or its local source has changed since."""
    stored = _read(project)
    return stored.table if stored and _is_current(project, stored) else None


def current_problems(project: Project) -> pl.DataFrame:
    stored = _read(project)
    return stored.table if stored and _is_current(project, stored) else _renew(project, stored)[0].table


def ensure_problems(project: Project) -> pl.DataFrame:
    stored = _read(project)
    if stored and _is_current(project, stored):
        source = _source_digest(project)
        if source and source == stored.stamp.get("source") and not _last_reading(project):
            _note(
                project, _Reading(selection=_selection(project), source=source, rows=_digests(stored.table))
            )
        return stored.table
    renewed, reading = _renew(project, stored)
    if not stored and project.folder.problems_file.exists():
        keep_copy(
            project.folder, project.folder.problems_file.name, project.folder.problems_file.read_bytes()
        )
    write_problems_file(project.folder, *renewed)
    _note(project, reading)
    return renewed.table


def problem_account(project: Project) -> str:
    """What was read from the source, in a few lines. Empty where that is not known."""
    stored = None if project.study.imported else _read(project)
    if not stored:
        return ""
    account = stored.stamp.get("account", "")
    if _source_digest(project) not in ("", stored.stamp.get("source")):
        account += (
            f"\nYour {Path(project.selection.source).name} lacks edits that the study's problems have had "
            "elsewhere, and they are kept. To use your file as it is, delete problems.parquet and run again."
        )
    return account.strip()


def _read(project: Project) -> StoredProblems | None:
    stored = read_problems_file(project.folder)
    if not stored and project.study.imported:
        file = project.folder.problems_file
        raise UserError(f"{file} is missing or damaged. Sync it, or import the study again.")
    return stored


def _is_current(project: Project, stored: StoredProblems) -> bool:
    if project.study.imported:
        return True
    source, reading = _source_digest(project), _last_reading(project)
    if stored.stamp.get("selection") != _selection(project):
        return False
    if not source or (source == stored.stamp.get("source") and not reading):
        return True
    taken_in = source in (stored.stamp.get("source"), *stored.stamp.get("sources", "").split())
    return taken_in and (not reading or reading.source == source)


def _renew(project: Project, stored: StoredProblems | None) -> tuple[StoredProblems, _Reading]:
    require_approved_source(project.folder, project.selection)
    table, account = read_problem_set(project.selection, project.file)
    last, source, selection = _last_reading(project), _source_digest(project), _selection(project)
    earlier = sorted({*last.earlier_rows, *last.rows.values()}) if last else []
    reading = _Reading(selection=selection, source=source, rows=_digests(table), earlier_rows=earlier)
    name = digest(Path(project.selection.source).name)
    stamp = {"selection": selection, "account": account, "name": name, "source": source, "sources": source}
    if not stored or not (stored.stamp.get("selection") == selection or stored.stamp.get("name") == name):
        return StoredProblems(table, stamp), reading
    refuse_shifted_ids(project.folder.overrides_file, stored.table, table)
    corrected = set(stored.stamp.get("corrected", "").split())
    if source and source != stored.stamp.get("source"):
        table = _merged(table, stored, reading, last, corrected)
        if per_level := project.selection.per_level:
            table = table.filter(pl.int_range(pl.len()).over("level") < per_level)
    before, after = _digests(stored.table), _digests(table)
    corrected |= {row for problem, row in before.items() if problem in after}
    sources = {source, stored.stamp.get("source", ""), *stored.stamp.get("sources", "").split()}
    stamp |= {
        "source": source if after == reading.rows else "",
        "sources": _words(sources),
        "corrected": _words(corrected - {*after.values()}),
    }
    return StoredProblems(table, stamp), reading


def _merged(
    loaded: pl.DataFrame, stored: StoredProblems, now: _Reading, last: _Reading | None, corrected: set[str]
) -> pl.DataFrame:
    """The source's table, with the stored rows that were corrected, added or removed elsewhere."""
    theirs = _digests(stored.table)

    def is_news(problem: str, row: str) -> bool:
        if last and last.rows.get(problem, row) != row:
            return True
        return row not in corrected and (not last or theirs[problem] in now.earlier_rows)

    kept = {each for each, row in now.rows.items() if theirs.get(each, row) != row and not is_news(each, row)}
    if last or kept:  # else nothing shows that this source is behind
        levels = stored.table.filter(pl.col("level").is_in(loaded["level"].implode()))["problem_id"]
        kept |= {each for each in levels if each not in now.rows and theirs[each] not in now.earlier_rows}
    removed: set[str] = set()
    # A table that lost a race to be pushed never took in the last reading, and so removed nothing from it.
    taken_in = last and last.source in stored.stamp.get("sources", "").split()
    if last and taken_in and last.selection == stored.stamp.get("selection"):
        removed = (now.rows.keys() & last.rows.keys()) - theirs.keys()
    ours = loaded.filter(~pl.col("problem_id").is_in([*kept, *removed]))
    merged = pl.concat([ours, stored.table.filter(pl.col("problem_id").is_in([*kept])).select(ours.columns)])
    places = {problem: place for place, problem in enumerate({**now.rows, **theirs})}
    return merged.sort("level", pl.col("problem_id").replace_strict(places)) if kept else merged


def _digests(table: pl.DataFrame) -> dict[str, str]:
    def of(row: dict[str, Any]) -> str:
        return digest({name: value for name, value in row.items() if value is not None})

    return {row["problem_id"]: of(row) for row in table.iter_rows(named=True)}


def _words(digests: Iterable[str]) -> str:
    return " ".join(sorted(filter(None, digests)))


def _selection(project: Project) -> str:
    """Says nothing of where a local source lies."""
    selection = project.selection
    return digest(
        selection.model_dump(exclude={"source"}, exclude_defaults=True), Path(selection.source).name
    )


def _source_digest(project: Project) -> str:
    """Empty for a source that is not a file on this machine."""
    source = None if project.study.imported else local_source(project.selection, project.base)
    return content_digest(source.read_bytes()) if source else ""


def _last_reading(project: Project) -> _Reading | None:
    try:
        return _Reading.model_validate_json((project.folder.derived / "source.json").read_bytes())
    except (OSError, ValidationError):
        return None


def _note(project: Project, reading: _Reading) -> None:
    write_atomically(project.folder.derived / "source.json", reading.model_dump_json().encode())
