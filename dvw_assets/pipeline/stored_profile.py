"""Reads what `dvw profile` has measured."""

from contextlib import suppress

import polars as pl
from pandera.errors import SchemaError

from dvw_assets.errors import UserError
from dvw_assets.pipeline.project import Project
from dvw_assets.schemas.columns import conform, dtypes
from dvw_assets.schemas.parquet import unreadable_parquet
from dvw_assets.schemas.profile import PROFILE, PROFILE_FILE_NAME


def stored_profile(project: Project) -> pl.DataFrame:
    """No rows, if nothing has been profiled."""
    file = project.folder.root / PROFILE_FILE_NAME
    if not file.exists():
        return pl.DataFrame(schema=dtypes(PROFILE))
    if not unreadable_parquet([file]):
        with suppress(pl.exceptions.PolarsError, SchemaError):
            return conform(pl.read_parquet(file.read_bytes()), PROFILE)
    raise UserError(f"{file} is damaged. Run `dvw profile {project.study.name}` again.")
