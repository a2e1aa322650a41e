"""The columns that describe a problem, in a problem set or beside its chains."""

import re
from collections.abc import Sequence
from typing import Any, NamedTuple

from dvw_assets.grading import same_answer
from dvw_assets.sources.cells import cell_text, is_blank, is_prose, read_level, spoken_text
from dvw_assets.sources.choices import CHOICES_NAMES, Choices, find_choices, read_choices
from dvw_assets.sources.columns import Cells, Column, Roles, alike
from dvw_assets.sources.golds import PLAIN_NUMBER, Gold, gold_texts, read_aliases, read_gold
from dvw_assets.sources.notes import Notes, quoted
from dvw_assets.sources.records import Record, column_key

MAX_QUESTION_CHARACTERS = 1_000_000
MAX_KEPT_SUBJECTS = 200
# The most specific name comes first.
ID_NAMES = ("problem_id", "unique_id", "question_id", "id", "problem_idx", "doc_id", "task_id", "uid", "idx")
QUESTION_NAMES = (
    *("problem", "question_concat", "question", "question_stem", "query", "prompt", "input"),
    *("question_text", "problem_text", "problem_statement", "messages", "conversation"),
)
CONTEXT_NAMES = (
    *("instruction", "context", "body", "passage", "story", "paragraph", "article", "document", "premise"),
    *("background", "scenario", "setup", "facts", "table_title", "table"),
)
GOLD_NAMES = (
    *("gold", "gold_answer", "expected_answer", "ground_truth", "correct_answer", "reference_answer"),
    "reward_model.ground_truth",
)
RARER_GOLD_NAMES = ("gt", "gt_answer", "golden", "golden_answer", "golden_answers", "correct_option")
ALIAS_NAMES = ("aliases", "answer_aliases", "accepted_answers", "alternative_answers", "answer.aliases")
LEVEL_NAMES = ("level", "difficulty")
SUBJECT_NAMES = ("subject", "category", "topic", "domain", "subfield", "type", "metadata.subject")
PROBLEM_NAMES = (
    *(*ID_NAMES, *QUESTION_NAMES, *CONTEXT_NAMES, *GOLD_NAMES, *RARER_GOLD_NAMES, *ALIAS_NAMES),
    *(*LEVEL_NAMES, *SUBJECT_NAMES, *CHOICES_NAMES),
)
_NUMBERING = re.compile(
    r"(?:(?:problem|question|exercise|task|item|no|q)\W*|[a-z][\w./-]*?[_/-]|[a-z]{1,2}|#)?"
    r"\d+(?:\.\d+)*[a-z]?[.)]?|[\w./-]+\.json|[0-9a-f-]{16,}",
    re.IGNORECASE,
)
_PLAIN_WORD = re.compile(r"(?<![\\\w])[^\W\d]{2,}")
_PLACEHOLDER = re.compile(r"\{(?P<name>[^{}]+)\}")
_TAKES_BRACES = re.compile(r"(?:\\[a-zA-Z]+(?:\{[^{}]*\})*|[\^_])\Z")
_TYPED_NEWLINE = re.compile(r"\\n(?![a-zA-Z])")  # a shell leaves \n as it is


class ProblemCells(NamedTuple):
    """What one row says of its problem. None means that it does not say."""

    question: str | None = None
    gold: Gold | None = None
    choices: Choices | None = None
    level: int | None = None
    subject: str | None = None

    @property
    def gold_text(self) -> str:
        return self.gold.text if self.gold else ""

    def has_other_gold_than(self, other: "ProblemCells") -> bool:
        own, theirs = self.gold_text, other.gold_text
        return bool(own and theirs and own != theirs) and not same_answer(own, theirs)

    def filled_from(self, other: "ProblemCells") -> "ProblemCells":
        return other._replace(**{name: own for name, own in self._asdict().items() if own is not None})


def is_numbering(column: Column) -> bool:
    """Whether the column only numbers or names the problems."""
    return column.share(lambda text: len(text) < 80 and _NUMBERING.fullmatch(text)) > 0.8


def could_ask(column: Column) -> bool:
    return not is_numbering(column) and any(map(asked_text, column.values))


def asked_text(value: Any) -> str | None:
    if isinstance(value, list) and all(isinstance(line, str) for line in value):
        value = "\n".join(value)
    return spoken_text(value, "user")


def first_gold(value: Any) -> str | None:
    return next(iter(gold_texts(value)), None)


def is_worked_solution(column: Column) -> bool:
    """Whether the column holds explanations, with no final answer marked in them."""
    return column.share(lambda text: len(_PLAIN_WORD.findall(first_gold(text) or "")) > 7) > 0.5


def agreeing_golds(roles: Roles, role: str, candidates: Sequence[Column], weak: set[str]) -> list[Column]:
    """The gold's column, then those that fill its gaps. Columns with `weak` keys often hold other things."""
    final = [column for column in candidates if not is_worked_solution(column)]
    if not (ranked := final or list(candidates)):
        return []
    best, *others = ranked
    rivals = [other for other in others if other.key not in weak and not alike(best, other, first_gold)]
    # A choice may be given both by its letter and by its text.
    lettered = any(
        column.share(lambda text: len(text) == 1 and text.isalpha()) > 0.8 for column in (best, *rivals)
    )
    if rivals and not lettered and not any(column_key(name) in roles.columns for name in CHOICES_NAMES):
        raise roles.doubt(role, [best, *rivals])
    fillers = [own for own in others if own.key not in weak or best.filled + own.filled == roles.height]
    return [best] if best.filled == roles.height else [best, *fillers]


class ProblemColumns:
    """Gives out the roles that remain once the question's and the gold's columns are known."""

    def __init__(self, roles: Roles, question: Column | None, golds: Sequence[Column], notes: Notes) -> None:
        self._roles, self._golds = roles, golds
        self._template = _TYPED_NEWLINE.sub("\n", roles.named["question"]) if is_template(roles) else None
        if self._template:
            names = (match["name"] for match in _PLACEHOLDER.finditer(self._template) if self._is_slot(match))
            self._asked = [roles.require(name, "question") for name in dict.fromkeys(names)]
            if not self._asked:
                raise roles.missing("the question's template to name", "question")
            roles.give("question", self._asked)
        elif question:
            roles.give("question", [question])
            context = roles.candidates("context", CONTEXT_NAMES, lambda own: could_ask(own) and _tells(own))
            self._asked = [*(own for own in context if not _repeats(question, own)), question]
            roles.give("context", self._asked[:-1])
        else:
            self._asked = []
        self._aliases = roles.guess("aliases", ALIAS_NAMES) if golds else None
        self._choices = find_choices(roles, golds[0] if golds else None)
        self._level = roles.guess("level", LEVEL_NAMES, lambda own: _holds_levels(own, notes))
        self._subject = roles.guess("subject", SUBJECT_NAMES, _holds_subjects)
        self._among_numbers = bool(golds) and golds[0].share(PLAIN_NUMBER.fullmatch) > 0.9

    def read(self, record: Record, row: Cells, *, needs_gold: bool = True) -> ProblemCells:
        return ProblemCells(
            self.question_in(row),
            self._gold_in(record, row, needs_gold),
            self._choices_in(record, row),
            read_level(row.get(self._level.key)) if self._level else None,
            self._subject.text_in(row) if self._subject else None,
        )

    def question_in(self, row: Cells) -> str | None:
        parts = {column.key: asked_text(row.get(column.key)) for column in self._asked}
        if self._template and any(parts.values()):
            return _PLACEHOLDER.sub(lambda slot: self._filled(slot, parts), self._template).strip()
        *context, question = parts.values() or [None]
        return question and "\n\n".join(
            [*(text for text in context if text and text not in question), question]
        )

    def _filled(self, slot: re.Match[str], parts: dict[str, str | None]) -> str:
        if not self._is_slot(slot):
            return slot[0]
        text = parts.get(column_key(slot["name"])) or ""
        return f"{{{text}}}" if _is_argument(slot) else text

    def _is_slot(self, match: re.Match[str]) -> bool:
        return column_key(match["name"]) in self._roles.columns or not _is_argument(match)

    def _gold_in(self, record: Record, row: Cells, needed: bool) -> Gold | None:
        cell = next((row[own.key] for own in self._golds if not is_blank(row.get(own.key))), None)
        if not self._golds or (cell is None and not needed):
            return None
        gold = read_gold(cell, record, among_numbers=self._among_numbers)
        more = read_aliases(row.get(self._aliases.key)) if self._aliases else []
        aliases = [alias for alias in dict.fromkeys([*(gold.aliases or []), *more]) if alias != gold.text]
        return Gold(gold.text, aliases or None)

    def _choices_in(self, record: Record, row: Cells) -> Choices | None:
        if not self._choices or is_blank(cell := self._choices(row)) or cell == "[]":
            return None
        if choices := read_choices(cell):
            return choices
        raise record.fault(
            'the choices must be 2 to 26 texts, such as ["red", "blue"] or "A) red B) blue". If the problems '
            f"are not multiple choice, set {self._roles.option('choices', '')}"
        )


def is_template(roles: Roles) -> bool:
    named = roles.named.get("question", "")
    return "{" in named and all(column.name != named for column in roles.columns.values())


def _is_argument(braces: re.Match[str]) -> bool:
    r"""The braces of \frac{1}{2} are the template's own text."""
    return bool(_TAKES_BRACES.search(braces.string, 0, braces.start()))


def _tells(column: Column) -> bool:
    """A column named `table` or `context` may also hold just a tag."""
    return any(
        len(text.split()) > 1 or is_prose(text) for text in filter(None, map(asked_text, column.values))
    )


def _repeats(question: Column, context: Column) -> bool:
    return all(
        (asked_text(row.get(context.key)) or "") in (asked_text(row.get(question.key)) or "")
        for row in question.rows
    )


def _holds_levels(column: Column, notes: Notes) -> bool:
    if column.share(lambda text: read_level(text) is not None) > 0.5:
        return True
    example = cell_text(column.values[0]) if column.values else None
    notes.warn(f"{quoted([column.name])} was ignored: its values, such as {example!r:.40}, are not levels.")
    return False


def _holds_subjects(column: Column) -> bool:
    return column.share(lambda text: len(text) <= 100) > 0.9 and len(set(column.texts)) <= MAX_KEPT_SUBJECTS
