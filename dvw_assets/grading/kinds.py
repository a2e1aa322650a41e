"""The kinds of answer by name: which one a study has, how it asks for answers, and who reads them."""

import os
import re
from collections.abc import Sequence
from pkgutil import resolve_name
from typing import NamedTuple

from dvw_assets.errors import UserError
from dvw_assets.grading.choice import ChoiceKind
from dvw_assets.grading.kind import UNKNOWN_QUESTION, AnswerKind, Question
from dvw_assets.grading.maths import MathKind
from dvw_assets.grading.text import TextKind

OPT_IN_VARIABLE = "DVW_GRADER"
BOX_FORCING = "The final answer is \\boxed{"


class Wording(NamedTuple):
    instruction: str
    forcing: str


_KINDS: dict[str, type[AnswerKind]] = {"math": MathKind, "choice": ChoiceKind, "text": TextKind}
_WORDINGS = {
    "math": Wording("Please reason step by step, and put your final answer within \\boxed{}.", BOX_FORCING),
    "choice": Wording(
        'Reason step by step, then end with a line that has "Answer:" and the letter.',
        "The correct answer is option (",
    ),
    "text": Wording(
        'Reason step by step, then end with a line that has "Answer:" and the answer in a few words.',
        'The final answer, in a few words, is "',
    ),
}


def default_wording(kind: str) -> Wording:
    """A study's own class gets that of `text`, so that no prompt depends on running the class."""
    return _WORDINGS.get(kind, _WORDINGS["text"])


def answer_kind(name: str | None, question: Question = UNKNOWN_QUESTION) -> AnswerKind:
    """A built-in kind, or the user's `module:Class` if they have opted in to it.

    In a set of mixed problems, one with options is still a choice.
    """
    if name is None or name in _KINDS:
        return _KINDS["choice" if question.options else name or "math"]()
    if name not in os.environ.get(OPT_IN_VARIABLE, "").split(","):
        raise UserError(
            f"The answers are graded by the Python class {name}, and dvw runs no code that you have not "
            f"allowed. If you trust it, set the environment variable {OPT_IN_VARIABLE}={name}"
        )
    try:
        kind = resolve_name(name)
    except (ImportError, AttributeError) as error:
        raise UserError(f"The grader {name} was not found ({error}). Is its folder on PYTHONPATH?") from error
    if not (isinstance(kind, type) and issubclass(kind, AnswerKind)):
        raise UserError(f"The grader {name} must be a subclass of dvw_assets.grading.AnswerKind.")
    return kind()


def infer_kind(golds: Sequence[str], has_options: bool = False) -> str:
    """The kind that suits these gold answers. `has_options` says that every problem lists its options."""
    if has_options or (golds and all(re.fullmatch(r"\(?[A-J]\)?", gold) for gold in golds)):
        return "choice"
    formulas = sum(bool(re.search(r"[\\^=]", gold)) for gold in golds)
    words = sum(bool(re.fullmatch(r"(?=[^\W\d])[^\\^=]*[^\W\d]{2}[^\\^=]*", gold)) for gold in golds)
    return "text" if words > formulas and 4 * words >= len(golds) else "math"
