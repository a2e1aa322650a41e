"""The study's problems, kept with its traces so that a clone needs neither the source nor a network."""

import io
from pathlib import Path

import polars as pl

from dvw_assets.errors import UserError
from dvw_assets.pipeline.catalog import Project
from dvw_assets.sources import load_problems, local_source
from dvw_assets.store.atomic import write_atomically
from dvw_assets.store.layout import content_digest, digest


def stored_problems(project: Project) -> pl.DataFrame | None:
    """The stored subset, unless the study or its local source has changed since."""
    file = project.folder.problems_file
    try:
        stamp, problems = pl.read_parquet_metadata(file), pl.read_parquet(file, glob=False)
    except (FileNotFoundError, pl.exceptions.PolarsError) as error:
        if project.study.imported:
            raise UserError(f"{file} is missing or damaged. Import the study again.") from error
        return None
    return problems if project.study.imported or _stamp(project).items() <= stamp.items() else None


def current_problems(project: Project) -> pl.DataFrame:
    stored = stored_problems(project)
    return load_problems(project.selection, project.base) if stored is None else stored


def ensure_problems(project: Project) -> pl.DataFrame:
    problems = stored_problems(project)
    if problems is None:
        problems = load_problems(project.selection, project.base)
        buffer = io.BytesIO()
        problems.write_parquet(buffer, metadata=_stamp(project))
        write_atomically(project.folder.problems_file, buffer.getvalue())
    return problems


def _stamp(project: Project) -> dict[str, str]:
    """Says nothing of where a local source lies, or of its content where it is absent."""
    selection = project.selection
    stamp = {
        "selection": digest(
            selection.model_dump(exclude={"source"}, exclude_defaults=True), Path(selection.source).name
        )
    }
    if source := local_source(selection, project.base):
        stamp["source"] = content_digest(source.read_bytes())
    return stamp
