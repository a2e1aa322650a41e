"""Which columns of a problem set are asked and which is the answer: guessed by name, checked by value."""

import re
from collections import defaultdict

from dvw_assets.sources import problem_columns as usual
from dvw_assets.sources.cells import is_prose
from dvw_assets.sources.choices import CHOICES_NAMES
from dvw_assets.sources.columns import Column, Roles, alike, keys_of
from dvw_assets.sources.notes import Notes, quoted
from dvw_assets.sources.problem_columns import ProblemColumns, asked_text, could_ask, first_gold

PROBLEM_ROLES = ("id", "question", "context", "answer", "aliases", "choices", "level", "subject")
# These are the question only where no column has a plainer name.
_RARER_QUESTION_NAMES = (
    *("questions", "q", "content", "text", "task", "exercise", "stem", "sentence", "instruction"),
)
_WEAK_ANSWER_NAMES = (
    *("label", "correct", "answers", "answers.text", "answer.value", "answer_index", "answer_idx"),
    *("solution", "result", "output"),
)
_ANSWER_NAMES = (
    *(*usual.GOLD_NAMES, "final_answer", "answer_key", "choice_answer", "answer", "target"),
    *(*usual.RARER_GOLD_NAMES, *_WEAK_ANSWER_NAMES),
)
KNOWN_PROBLEM_KEYS = keys_of(usual.PROBLEM_NAMES, _RARER_QUESTION_NAMES, _ANSWER_NAMES)
# Text that explains a problem or its answer, and that a model must not be shown.
_ABOUT_THE_PROBLEM = re.compile(
    "solution|answer|rationale|expla|reason|step|cot|working|analysis|equation|formula|hint|support|note"
    "|comment|feedback|source|url|licen|author|topic|skill|response|output|proof|derivation|why"
)


def find_problem_columns(
    roles: Roles, notes: Notes, *, needs_gold: bool
) -> tuple[Column | None, ProblemColumns]:
    """The column of ids, and the reader of the rest."""
    ids = roles.guess("id", usual.ID_NAMES, lambda column: column.texts)
    question = None if usual.is_template(roles) else _find_question(roles)
    candidates = roles.candidates("answer", _ANSWER_NAMES, lambda column: any(map(first_gold, column.values)))
    golds = usual.agreeing_golds(roles, "answer", candidates, keys_of(_WEAK_ANSWER_NAMES))
    unmarked = golds and "answer" not in roles.named and usual.is_worked_solution(golds[0])
    if unmarked and not needs_gold and not roles.candidates("choices", CHOICES_NAMES):
        golds, unmarked = [], False
    if not roles.give("answer", golds) and needs_gold:
        raise roles.missing("the answer", "answer")
    columns = ProblemColumns(roles, question, golds, notes)
    if unmarked and "choices" not in roles.chosen:
        raise roles.fault(
            f"has whole sentences in {quoted([golds[0].name])}, with no final answer in \\boxed{{}} or after "
            f"####. Give the final answers a column, or take these whole with "
            f"{roles.option('answer', golds[0].name)}"
        )
    if question and "context" not in roles.named:
        _check_nothing_is_left_out(roles, columns, golds, notes)
    return ids, columns


def _find_question(roles: Roles) -> Column:
    found = roles.candidates("question", usual.QUESTION_NAMES, could_ask)
    found = found or roles.candidates("question", _RARER_QUESTION_NAMES, could_ask)
    if not found:
        numbers = roles.candidates("question", usual.QUESTION_NAMES)
        raise roles.missing(
            "the question" + (f" ({quoted([numbers[0].name])} holds none)" if numbers else ""), "question"
        )
    # Beside the questions, a `prompt` that never changes is an instruction, and a `problem` may be a title.
    telling = [column for column in found if len({asked_text(value) for value in column.values}) > 1] or found
    best, *others = [column for column in telling if _is_mostly_prose(column)] or telling
    if rivals := [other for other in others if not alike(best, other, asked_text)]:
        both = "{" + "} {".join(column.name for column in (best, *rivals)) + "}"
        raise roles.doubt(
            "question", [best, *rivals], f", or ask them all with {roles.option('question', both)}"
        )
    return best


def _check_nothing_is_left_out(
    roles: Roles, columns: ProblemColumns, golds: list[Column], notes: Notes
) -> None:
    """Sentences in an ignored column may be what the question is about."""
    questions = [columns.question_in(row) or "" for row in roles.rows]
    answers = defaultdict(set)
    for question, row in zip(questions, roles.rows, strict=True):
        answers[question].add(
            first_gold(row.get(golds[0].key)) if golds and "choices" not in roles.chosen else None
        )
    open_ended = 20 * sum(len(own) > 1 for own in answers.values()) > len(answers)
    numberless = 2 * sum(not re.search(r"\d", question) for question in questions) > len(questions)
    order = list(roles.columns.values())
    for column in (own for own in roles.free if "." not in own.name or _is_whole(own, roles)):
        texts = [asked_text(row.get(column.key)) or "" for row in roles.rows]
        repeated = 2 * sum(a in b or b in a for a, b in zip(texts, questions, strict=True) if a) > len(
            column.values
        )
        if _ABOUT_THE_PROBLEM.search(column.key) or repeated or not _is_mostly_prose(column):
            continue
        ask, leave = roles.option("context", column.name), roles.option("context", "")
        comes_first = order.index(column) < order.index(roles.chosen["question"][0])
        has_the_numbers = numberless and column.share(lambda text: re.search(r"\d", text)) > 0.5
        varies = len(set(texts)) > 1 or len(texts) == 1
        if varies and (open_ended or has_the_numbers or comes_first) and "question" not in roles.named:
            raise roles.fault(
                f"has text in {quoted([column.name])} that may be part of the question. Put it before the "
                f"question with {ask}, or leave it out with {leave}"
            )
        notes.warn(f"The model is not shown the text in {quoted([column.name])}. If it should be, set {ask}.")
    if open_ended and (varying := [own.name for own in roles.free if len(set(own.texts)) > 1]):
        raise roles.fault(
            f"asks the same questions with different answers, which may depend on {quoted(varying)}. Ask "
            f"with a template over the columns, or as they are with {roles.option('context', '')}"
        )
    if open_ended:
        notes.warn("Some questions are asked more than once, with different gold answers.")


def _is_whole(member: Column, roles: Roles) -> bool:
    """Whether each row's object has this member, as one text. Others are data, such as a table's cells."""
    return len(member.texts) == len(roles.rows)


def _is_mostly_prose(column: Column) -> bool:
    return 2 * sum(is_prose(asked_text(value) or "") for value in column.values) > len(column.values)
