"""OpenAI's batch format, which vLLM writes too: a line per request, known by its `custom_id`."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from dvw_assets.errors import UserError
from dvw_assets.sources.cells import cell_text, spoken_text
from dvw_assets.sources.imports.harness import tell_fields
from dvw_assets.sources.imports.source import (
    ImportedChain,
    Source,
    SourceSettings,
    has_stopped,
    settings_in,
    with_thinking,
)
from dvw_assets.sources.imports.table import read_count
from dvw_assets.sources.json_rows import dig
from dvw_assets.sources.problem_columns import ProblemCells
from dvw_assets.sources.records import Record

_BATCH_FIELDS = {
    "id": "custom_id",
    "model": "response.body.model",
    "text": "response.body",
    "tokens": "response.body.usage",
}


class _BatchRequest(NamedTuple):
    question: str | None = None
    settings: SourceSettings = ()
    limit_tokens: int | None = None


def read_chains(source: Source) -> Iterator[ImportedChain]:
    """All files at once, since a file of requests tells the questions and settings of another's replies."""
    if source.options.problems is None:
        raise UserError(
            f"{source.files[0]} is from a batch, which has no gold answers. Pass them as --problems FILE."
        )
    requests: dict[str | None, _BatchRequest] = {}
    outputs = []
    for path in source.files:
        if "body" not in next(source.records(path)).fields:
            outputs.append(path)
            continue
        for record in source.records(path):
            request = _request_in(record)
            if requests.setdefault(name := cell_text(record.fields.get("custom_id")), request) != request:
                raise record.fault(f"another request is also named {name!r}. Import each batch by itself")
    if not outputs:
        raise UserError(f"{source.files[0]} holds a batch's requests. Give the file of its replies too.")
    for path in outputs:
        yield from _replies(path, source, requests)
    if not requests:
        source.notes.remark("Without the batch's file of requests, all replies count as sampled alike.")


def _request_in(record: Record) -> _BatchRequest:
    body = record.fields.get("body")
    asked = dig(body, "messages") or dig(body, "input") or dig(body, "prompt")
    limit = dig(body, "max_completion_tokens") or dig(body, "max_tokens") or dig(body, "max_output_tokens")
    system = dig(body, "instructions") or (
        isinstance(asked, list) and (spoken_text(asked, "system") or spoken_text(asked, "developer"))
    )
    more = {
        "system": system or None,
        "effort": dig(body, "reasoning", "effort"),
        "template": dig(body, "chat_template_kwargs"),
    }
    return _BatchRequest(
        spoken_text(asked, "user"), settings_in(body, **more), read_count(limit, "the token limit", record)
    )


def _replies(
    path: Path, source: Source, requests: dict[str | None, _BatchRequest]
) -> Iterator[ImportedChain]:
    for line, record in enumerate(source.records(path)):
        if line == 0:
            tell_fields(source, _BATCH_FIELDS, record.fields)
        name, body = cell_text(record.fields.get("custom_id")), dig(record.fields, "response", "body")
        replies = list(_replies_in(body))
        if not replies:
            source.notes.count("Requests that failed, skipped", record.place, serious=True)
            continue
        request = requests.get(name, _BatchRequest())
        # The count is for all of a request's replies together.
        spent = (
            dig(body, "usage", "completion_tokens") or dig(body, "usage", "output_tokens")
            if len(replies) == 1
            else None
        )
        for number, (text, finish_reason) in enumerate(replies):
            yield ImportedChain(
                record.place,
                name or "",
                ProblemCells(request.question),
                cell_text(dig(body, "model")),
                settings=request.settings,
                sample=f"{dig(body, 'id') or path.name} {number:04}",
                text=text,
                length_tokens=read_count(spent, "tokens", record),
                limit_tokens=request.limit_tokens,
                stopped=has_stopped(finish_reason),
            )


def _replies_in(body: Any) -> Iterator[tuple[str | None, Any]]:
    """Text and finish reason, from the endpoints for chat, completions and responses."""
    choices, output = dig(body, "choices"), dig(body, "output")
    for choice in choices if isinstance(choices, list) else []:
        thinking = dig(choice, "message", "reasoning_content") or dig(choice, "message", "reasoning")
        reply = dig(choice, "text") or dig(choice, "message", "content")
        yield with_thinking(cell_text(thinking), cell_text(reply)), dig(choice, "finish_reason")
    if isinstance(output, list) and not dig(body, "error"):
        yield (
            spoken_text(output, "assistant"),
            dig(body, "incomplete_details", "reason") or dig(body, "status"),
        )
