"""What a reviewer sees of a stage: what it is, its columns and, once built, its rows, settings and files."""

import base64
import inspect
import json
import re
import textwrap
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import polars as pl
from pandera.polars import DataFrameSchema

from dvw_assets.pipeline.graph import STAGES, column_origins
from dvw_assets.pipeline.pipeline import Pipeline
from dvw_assets.pipeline.problem_subset import problem_account
from dvw_assets.pipeline.stage import Inputs, Stage
from dvw_assets.pipeline.standing import Standing
from dvw_assets.study import Partition, Study
from dvw_assets.wording import counted

_ROWS_SHOWN = 10
_CHARACTERS_SHOWN = 20_000
_KNOWN_OF_IMPORTS = {"caps", "samples", "taper", "budget", "difficulty", "answers", "problems"}
_MATERIALIZING = {
    "raw_traces": "Materializing it samples the chains that are missing, then rebuilds the results.",
    "forced_answers": "Materializing it alone forces answers at new caps from the stored chains.",
}
_IMPORTED = "These chains were imported. Nothing is sampled here; the import's notes are in the metadata."
Facts = Iterator[tuple[str, object]]


class Markdown(str):
    """Ours alone. Text from a user or a model stays a plain string."""


class Excerpt(NamedTuple):
    rows: pl.DataFrame
    schema: DataFrameSchema


def description(study: Study, stage: Stage) -> str:
    effect = _MATERIALIZING.get(stage.name, "")
    return f"{inspect.getdoc(stage.build)}\n\n{_IMPORTED if effect and study.imported else effect}".strip()


def description_of_broken(error: Exception) -> str:
    """Indented, so that Markdown shows the message as it is."""
    shown = textwrap.indent(textwrap.fill(str(error), 90), "    ")
    return f"This study cannot be opened. Mend it, then reload the definitions.\n\n{shown}"


def column_notes(stage: Stage) -> dict[str, str]:
    """Where each column of the stage's main table comes from."""
    outside = "From the trace files." if stage.name in _MATERIALIZING else "From the study's problems."
    return {
        name: f"From `{'`, `'.join(sources)}`." if sources else outside
        for name, sources in column_origins(stage).items()
    }


def preview(pipeline: Pipeline, standing: Standing) -> dict[str, object]:
    """By label: a number, text, `Markdown`, a path, an `Excerpt`, or JSON."""
    (name, partition), receipt = standing.target, standing.receipt
    stage, facts = STAGES[name], dict[str, object]()
    if standing.faults:
        facts["warning"] = standing.faults
    if receipt.refused:
        return facts
    if name in receipt.rows:
        facts["dagster/row_count"] = standing.stage_rows
        if partition:
            facts["dagster/partition_row_count"] = receipt.rows[name]
    own = {label: fact for label, fact in receipt.metadata.items() if label != "brief"}  # the terminal's
    captions, identity = own.pop("captions", {}), own.pop("identity", None)
    provenance = [json.loads(each) for each in own.pop("provenance", [])]
    if headline := own.pop("headline", None):
        facts["answer"] = "\n".join(headline)
    facts |= own
    if name == "problem_subset":
        facts["read as"] = problem_account(pipeline.project)
    if name == "raw_traces" and partition:
        facts.update(_traces(pipeline, partition))
    for table, rows in pipeline.tables(name, partition).items():
        label = "first rows" if table == name else f"{table}: {counted(rows.height, 'row')}"
        facts[label] = Excerpt(_head(rows), stage.tables[table])
    paths = [pipeline.project.folder.root / file for file in receipt.files]
    facts.update(_pages(paths, captions))
    facts["files"] = min((path.parent for path in paths), key=lambda folder: len(folder.parts), default=None)
    kept = (pipeline.project.folder.root / file for file in stage.files)
    facts |= {f"reads {path.name}": path for path in kept if path.exists()}
    facts |= {
        "settings": _settings(pipeline, stage, partition),
        "identity": identity,
        "made with": provenance,
    }
    return {label: fact for label, fact in facts.items() if fact not in (None, "", [], {})}


def _head(rows: pl.DataFrame) -> pl.DataFrame:
    """Numbers, flags and text alone."""
    lists = pl.selectors.list().cast(pl.List(pl.String)).list.join("; ")
    return rows.head(_ROWS_SHOWN).with_columns(
        lists, pl.selectors.float().cast(pl.Float64).round(4).fill_nan(None)
    )


def _traces(pipeline: Pipeline, partition: Partition) -> Facts:
    stored = pipeline.stored(partition)
    yield "trace files", stored.directory
    if imported := pipeline.study.imported:
        yield "import notes", "\n".join([f"Format: {imported.format}", *imported.warnings, *imported.notes])
    for chain in stored.whole_chains(list(stored.files)[:1]).head(1).to_dicts():
        yield "example", f"problem {chain['problem_id']}, sample {chain['sample']}"
        if chain["prompt"]:
            yield "its prompt", _clipped(chain["prompt"])
        else:
            yield (
                "its question",
                _clipped(stored.problems.filter(problem_id=chain["problem_id"])["question"][0]),
            )
        yield "its chain", _clipped(chain["text"])


def _clipped(text: str | None) -> str:
    if text is None:
        return "(not stored)"
    more = len(text) - _CHARACTERS_SHOWN
    return text[:_CHARACTERS_SHOWN] + (f" [{more:,} more characters]" if more > 0 else "")


def _pages(paths: list[Path], captions: dict[str, str]) -> Facts:
    for path in paths:
        if path.stem in captions and path.suffix == ".png":
            image = base64.b64encode(path.read_bytes()).decode()
            yield (
                f"figure {path.stem}",
                Markdown(f"![{path.stem}](data:image/png;base64,{image})\n\n{captions[path.stem]}"),
            )
        elif path.suffix == ".md":  # without its pictures, whose relative links lead nowhere from the UI
            yield path.stem.lower(), Markdown(re.sub(r"(?m)^!\[.*\n", "", path.read_text(encoding="utf-8")))
        elif path.name == "index.html":
            yield "page", path


def _settings(pipeline: Pipeline, stage: Stage, partition: Partition | None) -> dict[str, object]:
    """The stage's own, and those of the stages that it rests on."""
    settings: dict[str, object] = {}
    for earlier in stage.reads:
        settings |= _settings(pipeline, STAGES[earlier], partition)
    keys = set(stage.settings) & _KNOWN_OF_IMPORTS if pipeline.study.imported else set(stage.settings)
    study = Inputs(stage, partition, pipeline).study
    return settings | study.model_dump(mode="json", include=keys, exclude_none=True)
