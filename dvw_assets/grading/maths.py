"""The kind `math`."""

from collections.abc import Sequence

from dvw_assets.grading.classes import classify
from dvw_assets.grading.judge import Judge
from dvw_assets.grading.kind import UNKNOWN_QUESTION, Grades, Question, class_verdicts
from dvw_assets.grading.prose import announced_maths, unannounced_maths
from dvw_assets.grading.statements import StatingKind


class MathKind(StatingKind):
    def announced(self, statements: list[str], question: Question) -> str | None:
        return announced_maths(statements)

    def unannounced(self, reply: str, question: Question) -> str | None:
        return unannounced_maths(reply, question.text)

    def read_forced(
        self, continuation: str, phrase: str, question: Question = UNKNOWN_QUESTION, *, stopped: bool = False
    ) -> str | None:
        part = super().read_forced(continuation, phrase, question, stopped=stopped)
        if not part or phrase.rstrip().endswith("{"):
            return part
        return self.read(f"Answer: {part}", question)

    def classes(self, answers: Sequence[str | None], question: Question = UNKNOWN_QUESTION) -> list[int]:
        return classify(answers, Judge())

    def grade(
        self, answers: Sequence[str | None], golds: Sequence[str], question: Question = UNKNOWN_QUESTION
    ) -> Grades:
        judge = Judge()
        clusters = classify(answers, judge)
        correct = class_verdicts(answers, clusters, golds, judge.is_right)
        return Grades(clusters, correct, frozenset(judge.undecided))
