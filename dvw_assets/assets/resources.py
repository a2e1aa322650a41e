"""What a Dagster run needs from outside: the data folder, and how to generate."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import dagster as dg

from dvw_assets.assets.dead_runs import sign_of_life
from dvw_assets.errors import UserError
from dvw_assets.pipeline.catalog import open_project, register
from dvw_assets.pipeline.generate import Options, generate
from dvw_assets.pipeline.meter import Meter
from dvw_assets.pipeline.pipeline import Pipeline
from dvw_assets.study import Partition

_LOG_EVERY_SECONDS = 10


class Studies(dg.ConfigurableResource):  # type: ignore[type-arg]
    """The launchpad can change these for one run."""

    data: str
    engine: str = "auto"
    server: str | None = None
    dask: str | None = None

    def pipeline(self, study: str, log: dg.DagsterLogManager) -> Pipeline:
        """Reads the study file anew, so that an edit needs no reload."""
        project = open_project(study, Path(self.data))
        register(project)
        return Pipeline(project, log.warning)

    def generate(
        self, study: str, partition: Partition, context: dg.AssetExecutionContext, *, forcing_only: bool
    ) -> None:
        options = Options(self.engine, self.server, self.dask, forcing_only=forcing_only)
        with sign_of_life(context.instance, context.run.run_id):
            generate(self.pipeline(study, context.log), [partition], options, _LogWatcher(context.log))


class _LogWatcher(Meter):
    def __init__(self, log: dg.DagsterLogManager) -> None:
        super().__init__(_LOG_EVERY_SECONDS)
        self._log = log

    def say(self, message: str) -> None:
        self._log.info(message)


@contextmanager
def as_failure() -> Iterator[None]:
    """Shows a user's mistake in the UI as its message."""
    try:
        yield
    except UserError as error:
        raise dg.Failure(str(error), allow_retries=False) from None
