"""Inspect: a log per task and model, as a zip (`.eval`) or as JSON. A sample's epochs are its chains."""

import re
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from dvw_assets.sources.cells import cell_text, is_blank, read_verdict, spoken_text
from dvw_assets.sources.golds import read_gold
from dvw_assets.sources.imports.harness import HarnessSettings, problem_of, tell_fields
from dvw_assets.sources.imports.source import (
    ImportedChain,
    Source,
    TokenCount,
    has_stopped,
    settings_in,
    validated,
    with_thinking,
)
from dvw_assets.sources.json_rows import MAX_DOCUMENT_CHARACTERS, dig, parse_json, read_document
from dvw_assets.sources.records import MAX_ROWS, Record, UserFile, table_suffix

if sys.version_info >= (3, 14):
    import zipfile

    from compression.zstd import ZstdError
else:  # Inspect compresses with Zstandard
    from backports.zstd import ZstdError, zipfile

ZIP_SUFFIX = ".eval"
MAX_LOG_BYTES = 64_000_000_000
_JSON_START = re.compile(r'\s*\{\s*"version":\s*\d+,\s*"status":\s*"\w+",\s*"eval":')
_INSPECT_FIELDS = {
    **{"id": "id", "sample": "epoch", "question": "input", "choices": "choices", "gold": "target"},
    **{"text": "output.choices", "tokens": "output.usage", "correct": "scores"},
    "level and subject": "metadata",
}


class _InspectUsage(BaseModel):
    output_tokens: TokenCount | None = None
    reasoning_tokens: TokenCount | None = None


class _InspectSample(BaseModel, coerce_numbers_to_str=True):
    id: str
    epoch: int = 1
    messages: list[dict[str, Any]] = []
    scores: dict[str, dict[str, Any]] | None = None
    attachments: dict[str, str] = {}

    def attached(self, text: Any) -> str:
        """Inspect may keep a long text once, and refer to it."""
        text = text if isinstance(text, str) else ""
        return self.attachments.get(text.removeprefix("attachment://"), text)


def is_log(file: UserFile) -> bool:
    if table_suffix(file.path) != ".json":
        return table_suffix(file.path) == ZIP_SUFFIX
    with file.text() as text:
        return _JSON_START.match(text.read(200)) is not None
    return False


def read_chains(path: Path, source: Source) -> Iterator[ImportedChain]:
    parts = (_zipped_parts if table_suffix(path) == ZIP_SUFFIX else _json_parts)(source.file(path))
    header = next(parts)
    run, name = dig(header.fields, "eval"), source.notes.within(path)
    configs = (dig(run, "model_generate_config"), dig(header.fields, "plan", "config"))
    stated = {key: value for config in configs if isinstance(config, dict) for key, value in config.items()}
    settings = validated(HarnessSettings, stated, header)
    task = (cell_text(dig(run, "task")) or "task").rpartition("/")[2]
    steps = dig(header.fields, "plan", "steps")
    solvers = (
        [(dig(step, "solver"), dig(step, "params")) for step in steps] if isinstance(steps, list) else None
    )
    arm = settings_in(stated, system=stated.get("system_message"), solver=solvers, task=dig(run, "task_args"))
    if dig(header.fields, "status") != "success":
        source.notes.warn(f"The run in {name} did not end well, and may lack some samples.")
    number = 0
    for number, record in enumerate(parts, 1):
        if number == 1:
            tell_fields(source, _INSPECT_FIELDS, record.fields)
        sample = validated(_InspectSample, record.fields, record)
        question, target = spoken_text(record.fields.get("input"), "user"), record.fields.get("target")
        gold = None if is_blank(target) else read_gold(target, record, any_of=True)
        choices, metadata = record.fields.get("choices"), record.fields.get("metadata")
        cells = problem_of(sample.attached(question) or None, gold, choices, metadata, source)
        problem = ImportedChain(
            record.place,
            # Inspect numbers the samples that have no id, after any shuffle.
            source.id_of(cells, f"{task}/{sample.id}") if question else f"{task}/{sample.id}",
            cells,
            cell_text(dig(run, "model")),
            settings.mode,
            arm,
            # A retry has the task's id, and repeats the samples that were done.
            sample=f"{dig(run, 'task_id')} {sample.id} {sample.epoch:04}",
            limit_tokens=settings.limit,
        )
        yield from _chains_in(record, sample, problem, source)
    if number == 0:
        source.notes.warn(f"{name} holds no samples.")


def _chains_in(
    record: Record, sample: _InspectSample, problem: ImportedChain, source: Source
) -> Iterator[ImportedChain]:
    choices = dig(record.fields, "output", "choices")
    if not isinstance(choices, list) or not choices:
        source.notes.count(
            "Samples that failed before the model replied, skipped", record.place, serious=True
        )
        return
    if sum(message.get("source") == "generate" for message in sample.messages) > 1:
        source.notes.count(
            "Samples with several replies, of which the last is read and counted", record.place, serious=True
        )
    usage = validated(_InspectUsage, dig(record.fields, "output", "usage") or {}, record)
    tokens = usage.output_tokens
    if tokens is not None and (usage.reasoning_tokens or 0) > tokens:  # some providers count them apart
        tokens += usage.reasoning_tokens or 0
    score = next(iter((sample.scores or {}).values()), {})
    verdict = {"C": True, "I": False, "N": False}.get(
        str(score.get("value")), read_verdict(score.get("value"))
    )
    for number, choice in enumerate(choices):
        content = dig(choice, "message", "content")
        parts = content if isinstance(content, list) else [{"text": content}]
        shown = [part for part in parts if not dig(part, "redacted")]
        thinking, reply = (
            "\n".join(filter(None, (sample.attached(dig(part, key)) for part in shown)))
            for key in ("reasoning", "text")
        )
        # Inspect scores the first choice, and counts the tokens of all together.
        yield problem._replace(
            sample=f"{problem.sample} {number:04}",
            text=with_thinking(thinking, reply),
            answer=cell_text(score.get("answer")) if number == 0 and score.get("answer") != reply else None,
            source_correct=verdict if number == 0 else None,
            length_tokens=tokens if len(choices) == 1 else None,
            stopped=has_stopped(dig(choice, "stop_reason")),
        )


def _json_parts(file: UserFile) -> Iterator[Record]:
    """The header, then each sample."""
    log = read_document(file)
    yield Record(file.path, "its header", log)
    samples = log.get("samples")
    for number, sample in enumerate(samples if isinstance(samples, list) else [], 1):
        yield _part(file, f"sample {number}", sample)


def _zipped_parts(file: UserFile) -> Iterator[Record]:
    with (
        file.readable(zipfile.BadZipFile, ZstdError, RuntimeError, ValueError),
        zipfile.ZipFile(file.path) as log,
    ):
        # A sample that was written again has the same name, and the later one stands.
        entries = {entry.filename: entry for entry in log.infolist()}
        samples = [name for name in entries if name.startswith("samples/") and name.endswith(".json")]
        header = next((name for name in ("header.json", "_journal/start.json") if name in entries), None)
        if header is None:
            raise zipfile.BadZipFile("it is no log of Inspect")
        sizes = [entries[name].file_size for name in (header, *samples)]
        if len(sizes) > MAX_ROWS or sum(sizes) > MAX_LOG_BYTES or max(sizes) > MAX_DOCUMENT_CHARACTERS:
            raise file.over_limit(MAX_LOG_BYTES, f"bytes, or {MAX_DOCUMENT_CHARACTERS:,} in a sample")
        for name in (header, *samples):
            yield _part(file, name, parse_json(log.read(name).decode(), f"{file.path}, {name}"))


def _part(file: UserFile, position: str, fields: Any) -> Record:
    return Record(file.path, position, fields if isinstance(fields, dict) else {})
