"""What every format's reader is given, and what it yields."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any, NamedTuple, NotRequired, TypeVar

from pydantic import BaseModel, ConfigDict, Field, ValidationError, with_config
from typing_extensions import TypedDict

from dvw_assets.sources.cells import cell_text, read_number
from dvw_assets.sources.notes import Notes
from dvw_assets.sources.problem_columns import ProblemCells
from dvw_assets.sources.records import Record, UserFile, column_key
from dvw_assets.sources.tables import read_records
from dvw_assets.study import MAX_CAP

T = TypeVar("T", bound=BaseModel)
TokenCount = Annotated[int, Field(ge=0, le=MAX_CAP)]
SourceSettings = tuple[tuple[str, str], ...]
THINKING_START, THINKING_END = "<think>", "</think>"
# What changes the chains that a model writes. Chains of one problem that differ in one are different arms.
SETTING_NAMES = (
    *("temperature", "top_p", "top_k", "min_p", "num_beams"),
    *("repetition_penalty", "presence_penalty", "frequency_penalty"),
    *("reasoning_effort", "reasoning_tokens", "thinking_budget", "enable_thinking"),
)
_FINISH_REASONS = {
    **dict.fromkeys(
        ["stop", "eos", "eostoken", "endturn", "stopsequence", "completed", "true", "yes", "1"], True
    ),
    **dict.fromkeys(["length", "maxtokens", "maxlength", "maxoutputtokens", "modellength", "limit"], False),
    **dict.fromkeys(["false", "no", "0"], False),
}


@dataclass(frozen=True)
class ImportOptions:
    """The options of `dvw import`."""

    model: str | None = None
    mode: str | None = None
    columns: Mapping[str, str] = field(default_factory=dict)
    problems: Path | None = None
    tokenizer: str | None = None
    encoding: str | None = None
    sheet: str | None = None


@with_config(ConfigDict(coerce_numbers_to_str=True))
class SourceCut(TypedDict):
    """A cut as the original's format states it."""

    tokens: NotRequired[TokenCount | None]
    truncated: bool
    forced: NotRequired[bool]
    answer: str | None
    forced_text: NotRequired[str | None]


class ImportedChain(NamedTuple):
    """None means that the source does not say."""

    place: str
    problem_id: str
    problem: ProblemCells
    model: str | None = None
    mode: str | None = None
    settings: SourceSettings = ()
    sample: str | None = None  # tells a problem's chains apart, so that duplicates can be found
    text: str | None = None
    answer: str | None = None
    source_correct: bool | None = None
    score: float | None = None
    length_tokens: int | None = None
    limit_tokens: int | None = None
    stopped: bool | None = None
    cuts: dict[int, SourceCut] | None = None


class Source:
    """The files of one import, and the notes that the report will show about them."""

    def __init__(self, root: Path, options: ImportOptions) -> None:
        self.root, self.options = root, options
        self.files: list[Path] = []
        self.notes = Notes(root)
        self._ids: dict[object, str] = {}
        self._owners: dict[str, object] = {}

    def file(self, path: Path, known: Collection[str] = ()) -> UserFile:
        encoding, sheet = self.options.encoding, self.options.sheet
        return UserFile(path, self.notes, known, encoding, sheet, may_be_torn=True, option="--{} {}".format)

    def records(self, path: Path, known: Collection[str] = ()) -> Iterator[Record]:
        return read_records(self.file(path, known))

    def id_of(self, problem: ProblemCells, given: str = "", *, worded_freely: bool = False) -> str:
        """The id that this problem first came with, or else its number.

        Data sets that were put together each count from the start, so an id may be taken by another
        problem. `worded_freely` says that the question is a prompt, which may differ between arms.
        """
        gold = problem.gold_text
        key = problem.choices.after(problem.question) if problem.choices else problem.question, gold
        if key not in self._ids:
            number, mark = str(len(self._ids) + 1), gold if worded_freely else key
            taken = self._owners.setdefault(given, mark) != mark
            self._ids[key] = f"{given}-{number}" if given and taken else given or number
        return self._ids[key]


def validated(model: type[T], fields: Any, record: Record) -> T:
    try:
        return model.model_validate(fields)
    except ValidationError as error:
        fault = error.errors()[0]
        found = "" if fault["type"] == "missing" else f" (found {fault['input']!r:.60})"
        name = ".".join(map(str, fault["loc"]))
        raise record.fault(f"{name:.80}: {fault['msg']}{found}. Correct it") from error


def has_stopped(finish_reason: Any) -> bool | None:
    return _FINISH_REASONS.get(column_key(cell_text(finish_reason) or ""))


def settings_in(stated: Any, **more: Any) -> SourceSettings:
    """Numbers get one spelling, so that 0.70 is 0.7."""
    usual = {name: stated.get(name) for name in SETTING_NAMES} if isinstance(stated, dict) else {}
    return tuple(
        (name, str(value).strip() if (number := read_number(value)) is None else f"{number:.12g}")
        for name, value in (usual | more).items()
        if value not in (None, "", {})
    )


def with_thinking(thinking: str | None, reply: str | None) -> str | None:
    """One text, from a source that keeps the two apart."""
    if not thinking or thinking[:200] in (reply or ""):
        return reply
    return f"{THINKING_START}{thinking}{THINKING_END}{reply}" if reply else THINKING_START + thinking
