"""Profiles a study's models, and keeps the result beside the study."""

import io
from collections.abc import Callable
from contextlib import closing

import polars as pl

from dvw_assets.engines.placement import cache_bytes_per_token
from dvw_assets.errors import UserError
from dvw_assets.generation.checkpoint import open_checkpoint
from dvw_assets.generation.loading import load_engine
from dvw_assets.generation.profile import SHORTEST_CONTEXT, Measurement, Profiler
from dvw_assets.pipeline.project import Project
from dvw_assets.pipeline.stored_profile import stored_profile
from dvw_assets.schemas.columns import conform
from dvw_assets.schemas.profile import PROFILE, PROFILE_FILE_NAME
from dvw_assets.store.approval import require_approval
from dvw_assets.store.atomic import write_atomically
from dvw_assets.study import Model


def profile_model(
    project: Project,
    model: Model,
    engine_kind: str,
    server: str | None,
    context_tokens: int | None,
    on_measured: Callable[[Measurement], None],
) -> pl.DataFrame:
    """Measure one model, and store its rows in place of its earlier ones."""
    study = project.study
    require_approval(project.folder, model)
    checkpoint = open_checkpoint(model, project.base, model.revision, server)
    context = max(SHORTEST_CONTEXT, context_tokens or study.caps[-1])
    context = min(context, checkpoint.context_tokens or context)
    mode = study.modes[next(arm.mode for arm in study.arms if arm.model == model.name)]
    measurements = []
    with closing(load_engine(engine_kind, model, checkpoint, context, server)) as engine:
        for measurement in Profiler(engine, checkpoint.vocabulary.encode, mode).measure(
            study.samples, context
        ):
            measurements.append(measurement)
            on_measured(measurement)
        known = engine.provenance
        rows = pl.DataFrame(measurements).with_columns(
            model=pl.lit(model.name),
            cache_bytes_per_token=cache_bytes_per_token(checkpoint.config) if checkpoint.config else None,
            max_width=engine.capacity.sequences,
            engine=pl.lit(
                ", ".join(
                    known[key] for key in ("engine", "server", "weights", "dtype", "device") if key in known
                )
            ),
        )
    rows = conform(rows, PROFILE)
    _store(project, model, rows)
    return rows


def _store(project: Project, model: Model, rows: pl.DataFrame) -> None:
    try:
        others = stored_profile(project).filter(pl.col("model") != model.name)
    except UserError:  # measuring again is the cure for a damaged file
        others = rows.clear()
    content = io.BytesIO()
    pl.concat([others, rows]).write_parquet(content)
    write_atomically(project.folder.root / PROFILE_FILE_NAME, content.getvalue())
