"""What the evaluation harnesses share: runs, their sampling settings, and a data set's own fields."""

import re
from pathlib import Path
from typing import Any, NamedTuple

from pydantic import BaseModel

from dvw_assets.sources import problem_columns as usual
from dvw_assets.sources.cells import cell_text, read_level
from dvw_assets.sources.choices import read_choices
from dvw_assets.sources.columns import usual_cell
from dvw_assets.sources.golds import Gold
from dvw_assets.sources.imports.source import Source, TokenCount
from dvw_assets.sources.json_rows import read_document
from dvw_assets.sources.problem_columns import ProblemCells

_STAMPED = re.compile(r"(?:samples|details)_(?P<task>.+)_(?P<stamp>\d{4}-\d\d-\d\dT[\d.:-]*\d)\..*")
GROUPING_NAMES = {"level": usual.LEVEL_NAMES, "subject": usual.SUBJECT_NAMES}
NOT_GENERATED = "Rows that score choices and generate no text, skipped"


class HarnessRun(NamedTuple):
    task: str
    stamp: str
    results: Any


class HarnessSettings(BaseModel):
    max_gen_toks: TokenCount | None = None
    max_new_tokens: TokenCount | None = None
    max_tokens: TokenCount | None = None
    max_completion_tokens: TokenCount | None = None
    temperature: float | None = None
    do_sample: bool | None = None

    @property
    def limit(self) -> int | None:
        return self.max_gen_toks or self.max_new_tokens or self.max_tokens or self.max_completion_tokens

    @property
    def mode(self) -> str | None:
        return mode_named_by(0 if self.do_sample is False else self.temperature)


def run_of(path: Path, source: Source) -> HarnessRun:
    """lm-evaluation-harness and lighteval stamp a file of samples like its run's file of results."""
    name = _STAMPED.fullmatch(path.name)
    if not name:
        return HarnessRun(path.name.partition(".")[0], "", None)
    # lighteval keeps details/<model>/<stamp>/ beside results/<model>/.
    parts = path.absolute().parent.parent.parts
    twins = [
        Path(*parts[:at], "results", *parts[at + 1 :]) for at, part in enumerate(parts) if part == "details"
    ]
    candidates = (folder / f"results_{name['stamp']}.json" for folder in [path.parent, *twins])
    results = next((read_document(source.file(file)) for file in candidates if file.is_file()), None)
    source.notes.remark(f"Read from the run of {name['stamp']}.")
    return HarnessRun(name["task"], name["stamp"], results)


def mode_named_by(temperature: float | None) -> str | None:
    return None if temperature is None else f"temperature-{temperature:g}" if temperature else "greedy"


def problem_of(
    question: str | None, gold: Gold | None, choices: Any, fields: Any, source: Source
) -> ProblemCells:
    """`fields` are the data set's own. Choices count only where the gold is the letter of one."""
    lettered = gold is not None and re.fullmatch(r"\(?[A-Z]\)?", gold.text)
    named = source.options.columns
    level, subject = (
        usual_cell(fields, [named[role]] if role in named else names)
        for role, names in GROUPING_NAMES.items()
    )
    return ProblemCells(
        question, gold, read_choices(choices) if lettered else None, read_level(level), cell_text(subject)
    )


def tell_fields(source: Source, read: dict[str, str], fields: Any) -> None:
    """`read` gives the field of each role, as `outer.inner`."""
    used = {name.partition(".")[0] for name in read.values()}
    source.notes.columns(
        {role: [name] for role, name in read.items() if name.partition(".")[0] in fields},
        (name for name in fields if name not in used),
    )
