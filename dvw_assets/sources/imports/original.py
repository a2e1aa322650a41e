"""The original study's records: `<model>/<mode>/level<L>.jsonl`, a line per chain, with its cuts."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated

from pydantic import BaseModel, Field, FiniteFloat

from dvw_assets.sources.golds import read_gold
from dvw_assets.sources.imports.harness import problem_of, tell_fields
from dvw_assets.sources.imports.source import (
    ImportedChain,
    Source,
    SourceCut,
    TokenCount,
    has_stopped,
    validated,
)
from dvw_assets.study import MAX_CAP, MAX_CAPS

_LEVEL_IN_NAME = re.compile(r"level\d+")
_ORIGINAL_FIELDS = {
    **{"id": "unique_id", "question": "problem", "tokens": "full_tokens", "cuts": "by_L"},
    **{name: name for name in ("gold", "level", "subject", "sample", "text", "finish_reason", "score")},
}
Cap = Annotated[int, Field(ge=1, le=MAX_CAP)]


class _Line(BaseModel, coerce_numbers_to_str=True):
    unique_id: Annotated[str, Field(min_length=1)]
    gold: str
    sample: int
    by_L: Annotated[dict[Cap, SourceCut], Field(min_length=1, max_length=MAX_CAPS)]
    problem: str | None = None
    score: FiniteFloat | None = None
    full_tokens: TokenCount | None = None
    finish_reason: str | None = None
    text: str | None = None


def read_chains(path: Path, source: Source) -> Iterator[ImportedChain]:
    model, mode = _arm_in_path(path, source)
    named_level = "".join(_LEVEL_IN_NAME.findall(path.name)[:1])
    for number, record in enumerate(source.records(path)):
        if number == 0:
            tell_fields(source, _ORIGINAL_FIELDS, record.fields)
        line = validated(_Line, record.fields, record)
        own = {name: value for name, value in record.fields.items() if name != "by_L" and value is not None}
        problem = problem_of(
            line.problem, read_gold(line.gold, record), None, {"level": named_level, **own}, source
        )
        yield ImportedChain(
            record.place,
            line.unique_id,
            problem,
            model,
            mode,
            score=line.score,
            sample=str(line.sample),
            text=line.text,
            length_tokens=line.full_tokens,
            stopped=has_stopped(line.finish_reason),
            cuts=line.by_L,
        )


def _arm_in_path(path: Path, source: Source) -> tuple[str | None, str | None]:
    """A file that was taken out of its folders is not named after the ones that it now lies in."""
    folder = path.absolute().parent.resolve()
    if path.parent == source.root and folder.name not in ("think", "nothink"):
        return None, None
    return folder.parent.name or None, folder.name
