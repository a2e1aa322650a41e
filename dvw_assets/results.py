"""A study's results, for Python programs and notebooks."""

import os
import warnings
from pathlib import Path
from typing import TYPE_CHECKING

import polars as pl

from dvw_assets.errors import UserError
from dvw_assets.pipeline.catalog import open_project
from dvw_assets.pipeline.graph import STAGES
from dvw_assets.pipeline.pipeline import Pipeline
from dvw_assets.store.layout import usual_data_folder

if TYPE_CHECKING:
    from dvw_assets.pipeline.advising import Advice


def open_study(name: str | os.PathLike[str], data: str | os.PathLike[str] | None = None) -> "StudyResults":
    """A study by its name or file, as for `dvw run`. `data` defaults to DVW_DATA, or else `./data`."""
    return StudyResults(os.fspath(name), Path(data or usual_data_folder()).expanduser().absolute())


class StudyResults:
    """Each call sees the chains as they are stored then, and rebuilds what is stale. It never generates."""

    def __init__(self, reference: str, data: Path) -> None:
        file = Path(reference).expanduser()
        # A notebook may change its folder after opening a study by a relative path.
        self._reference = str(file.absolute()) if file.suffix == ".toml" else reference
        self._data = data
        self.name = open_project(self._reference, data).study.name

    def __repr__(self) -> str:
        return f"open_study({self._reference!r}, data={str(self._data)!r})"

    def tables(self) -> list[str]:
        """The names of the tables that this study has."""
        pipeline = self._pipeline()
        made = (
            pipeline.ensure(stage, pipeline.partitions_of(stage, None)[0]).rows
            for stage, record in STAGES.items()
            if record.schemas
        )
        return sorted({name for names in made for name in names})

    def table(self, name: str) -> pl.DataFrame:
        """Accuracies and shares are fractions."""
        stage, pipeline = _stage_of(name), self._pipeline()
        parts = [pipeline.tables(stage, partition) for partition in pipeline.partitions_of(stage, None)]
        if name not in parts[0]:
            reasons = dict(pipeline.tables("bootstrap_intervals")["left_out"].rows())
            raise UserError(
                f"{self.name} has no table {name}. {reasons.get(name, 'It is not for such a study.')}"
            )
        return pl.concat(part[name] for part in parts)

    def columns(self, name: str) -> dict[str, str]:
        """What each column of a table means."""
        schema = STAGES[_stage_of(name)].tables[name]
        return {column: str(field.description) for column, field in schema.columns.items()}

    def chains(self, *, text: bool = False) -> pl.DataFrame:
        """One row per chain and cap, graded. `text` adds the prompt and the whole chain."""
        pipeline, parts = self._pipeline(), []
        for partition in pipeline.study.partitions:
            graded = pipeline.table("answer_clusters", partition)
            if text:
                key = ["problem_id", "sample", "told_cap"]
                texts = pipeline.stored(partition).whole_chains().select(*key, "prompt", "text")
                graded = graded.join(texts, on=key, how="left", maintain_order="left")
            parts.append(graded)
        problems = pipeline.problems().select("problem_id", "subject", "question", "gold")
        return pl.concat(parts).join(problems, on="problem_id", how="left", maintain_order="left")

    def advise(
        self,
        budget: int | None = None,
        *,
        average: int | None = None,
        seconds: float | None = None,
        model: str | None = None,
        mode: str | None = None,
    ) -> "Advice":
        """As `dvw advise`: for a hard budget (by default the study's), a mean of tokens or a time."""
        from dvw_assets.pipeline.advising import advise_study

        project = open_project(self._reference, self._data)
        return advise_study(project, budget=budget, average=average, seconds=seconds, model=model, mode=mode)

    def _pipeline(self) -> Pipeline:
        project = open_project(self._reference, self._data)
        if not project.folder.traces.exists():
            raise UserError(
                f"{self.name} has no chains in {self._data} yet. Run `dvw run {self.name}` first."
            )
        return Pipeline(project, lambda message: warnings.warn(message, stacklevel=2))


def _stage_of(table: str) -> str:
    homes = {name: stage for stage, record in reversed(STAGES.items()) for name in record.tables}
    if table not in homes:
        raise UserError(f"There is no table {table!r}. The tables are {', '.join(sorted(homes))}.")
    return homes[table]
