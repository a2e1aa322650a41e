"""What a reviewer is shown of a built stage: its rows, settings and files."""

import base64
import json
import re
from collections.abc import Iterator
from pathlib import Path

import polars as pl

from dvw_assets.pipeline.graph import STAGES
from dvw_assets.pipeline.pipeline import Pipeline
from dvw_assets.pipeline.stage import Inputs, Stage
from dvw_assets.pipeline.standing import Standing
from dvw_assets.store.traces import read_traces
from dvw_assets.study import Partition

_ROWS_SHOWN = 5
_CHARACTERS_SHOWN = 20_000
_KNOWN_OF_IMPORTS = {"caps", "samples", "taper", "budget", "difficulty", "answers", "problems"}
Facts = Iterator[tuple[str, object]]


class Markdown(str):
    """Text from a user or a model goes in only through `verbatim`."""


def verbatim(text: str) -> Markdown:
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return Markdown(f"{fence}text\n{text}\n{fence}")


def preview(pipeline: Pipeline, standing: Standing) -> dict[str, object]:
    """By label: a number, text, `Markdown`, a path, a few rows, or JSON."""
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
    facts |= receipt.metadata
    if name == "raw_traces" and partition:
        del facts["provenance"]
        facts.update(_traces(pipeline, partition))
        facts["provenance"] = [json.loads(each) for each in receipt.metadata["provenance"]]
    captions = receipt.metadata.get("captions", {})
    for shown_otherwise in ("captions", "headline"):
        facts.pop(shown_otherwise, None)
    for table, rows in pipeline.tables(name, partition).items():
        facts["first rows" if table == name else f"table {table} ({rows.height:,} rows)"] = _head(rows)
    paths = [pipeline.project.folder.root / file for file in receipt.files]
    facts.update(_pages(paths, captions))
    if settings := _settings(pipeline, stage, partition):
        facts["settings"] = settings
    if paths:
        facts["files"] = min((path.parent for path in paths), key=lambda folder: len(folder.parts))
    return facts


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
        yield (
            "import notes",
            verbatim("\n".join([f"Format: {imported.format}", *imported.warnings, *imported.notes])),
        )
    if files := next(iter(stored.files.values()), None):
        chain = read_traces(files[:1], without=["token_ids", "surprisal"]).row(0, named=True)
        yield "example", f"problem {chain['problem_id']}, sample {chain['sample']}"
        for label, text in ("example prompt", chain.get("prompt")), ("example chain", chain["text"]):
            if text:
                more = f"\n[{len(text) - _CHARACTERS_SHOWN:,} more characters]" * (
                    len(text) > _CHARACTERS_SHOWN
                )
                yield label, text[:_CHARACTERS_SHOWN] + more


def _pages(paths: list[Path], captions: dict[str, str]) -> Facts:
    for path in paths:
        if path.stem in captions and path.suffix == ".png":
            image = base64.b64encode(path.read_bytes()).decode()
            yield (
                path.stem,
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
