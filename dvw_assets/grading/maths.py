"""The kind `math`."""

from collections.abc import Sequence

from dvw_assets.grading.boxes import last_box
from dvw_assets.grading.classes import cluster_answers
from dvw_assets.grading.judge import Judge
from dvw_assets.grading.kind import UNKNOWN_QUESTION, AnswerKind, Question


class MathKind(AnswerKind):
    def read(self, reply: str, question: Question) -> str | None:
        return last_box(reply)

    def is_right(self, answer: str, gold: str, question: Question) -> bool | None:
        return Judge().is_right(answer, gold)

    def classes(self, answers: Sequence[str | None], question: Question = UNKNOWN_QUESTION) -> list[int]:
        return cluster_answers(answers)
