"""lighteval: `details_<task>_<stamp>.parquet`, in its flat schema or its later, nested one."""

from collections.abc import Iterator
from pathlib import Path
from string import ascii_uppercase
from typing import Any

from pydantic import BaseModel

from dvw_assets.sources.cells import cell_text
from dvw_assets.sources.golds import read_gold
from dvw_assets.sources.imports.harness import NOT_GENERATED, HarnessSettings, problem_of, run_of, tell_fields
from dvw_assets.sources.imports.source import ImportedChain, Source, settings_in, validated
from dvw_assets.sources.json_rows import dig
from dvw_assets.sources.problem_columns import ProblemCells
from dvw_assets.sources.records import Record

_FLAT_FIELDS = {"question": "example", "gold": "gold", "text": "predictions", "tokens": "cont_tokens"}
_NESTED_FIELDS = {
    "question": "doc.query",
    "gold": "doc.choices",
    "text": "model_response.text",
    "tokens": "model_response.output_tokens",
}


class _LightevalRow(BaseModel):
    id: str | None = None
    question: str
    golds: list[Any]
    predictions: list[Any]
    token_ids: list[Any]
    generation_size: int | None = None


def read_chains(path: Path, source: Source) -> Iterator[ImportedChain]:
    run = run_of(path, source)
    general = dig(run.results, "config_general")
    stated = dig(general, "generation_parameters") or dig(general, "model_config", "generation_parameters")
    settings = validated(HarnessSettings, stated or {}, Record(path, "its results file", {}))
    # The flat schema has a row per kind of metric, each from a request of its own.
    most_chains: dict[str, int] = {}
    for record in source.records(path):
        if not most_chains:
            tell_fields(source, _NESTED_FIELDS if "doc" in record.fields else _FLAT_FIELDS, record.fields)
        row = _read_row(record)
        most_chains[row.question] = max(most_chains.get(row.question, 0), len(row.predictions))
    for record in source.records(path):
        row = _read_row(record)
        if not row.predictions or not all(isinstance(text, str) for text in row.predictions):
            source.notes.count(NOT_GENERATED, record.place)
            continue
        if len(row.predictions) < most_chains[row.question]:
            source.notes.count("Rows that ask a problem again for another metric, skipped", record.place)
            continue
        gold = read_gold(row.golds, record, any_of=True)
        counted = len(row.token_ids) == len(row.predictions) and all(row.token_ids)
        problem = ImportedChain(
            record.place,
            f"{run.task}/{row.id or source.id_of(ProblemCells(row.question, gold))}",
            problem_of(row.question, gold, None, dig(record.fields, "doc", "specific"), source),
            cell_text(dig(general, "model_name")),
            settings.mode,
            settings_in(stated),
            limit_tokens=settings.limit or max(row.generation_size or 0, 0) or None,
        )
        for number, text in enumerate(row.predictions):
            length = len(row.token_ids[number]) if counted else None
            yield problem._replace(sample=f"{run.stamp} {number}", text=text, length_tokens=length)


def _read_row(record: Record) -> _LightevalRow:
    doc, response = record.fields.get("doc"), record.fields.get("model_response")
    if doc is None:
        # One request's samples are nested a level deeper than a single chain.
        ids = record.fields.get("cont_tokens")
        fields = {
            "question": cell_text(record.fields.get("example")),
            "golds": record.fields.get("gold") or [],
            "predictions": record.fields.get("predictions"),
            "token_ids": ids[0] if isinstance(dig(ids, 0, 0), list) else ids or [],  # type: ignore[index]
        }
    else:
        indices, choices = dig(doc, "gold_index"), dig(doc, "choices")
        if isinstance(choices, str):  # mmlu_pro keeps its letters as "ABCD"
            choices = list(choices) if ascii_uppercase.startswith(choices) else [choices]
        fields = {
            "id": cell_text(dig(doc, "id")),
            "question": cell_text(dig(doc, "query")),
            "golds": [dig(choices, at) for at in (indices if isinstance(indices, list) else [indices])],
            "predictions": dig(response, "text") or [],
            "token_ids": dig(response, "output_tokens") or [],
            "generation_size": dig(doc, "generation_size"),
        }
    row = validated(_LightevalRow, fields, record)
    row.token_ids = [ids for ids in row.token_ids if isinstance(ids, list)]
    return row
