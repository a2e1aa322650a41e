"""Which answer a text gives, and which answers are equal. The rules are in docs/grading.md."""

from dvw_assets.grading.boxes import forced_answer, gold_in
from dvw_assets.grading.classes import cluster_answers, same_answer
from dvw_assets.grading.continuations import forced_is_complete
from dvw_assets.grading.kind import NO_ANSWER, AnswerKind, Grades, Question
from dvw_assets.grading.kinds import BOX_FORCING, Wording, answer_kind, default_wording, infer_kind
from dvw_assets.grading.replies import reply_in
from dvw_assets.grading.statements import has_marked_answer

__all__ = [
    "BOX_FORCING",
    "NO_ANSWER",
    "AnswerKind",
    "Grades",
    "Question",
    "Wording",
    "answer_kind",
    "cluster_answers",
    "default_wording",
    "forced_answer",
    "forced_is_complete",
    "gold_in",
    "has_marked_answer",
    "infer_kind",
    "reply_in",
    "same_answer",
]
