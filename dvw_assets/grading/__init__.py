"""Which answer a text gives, and which answers are equal. The rules are in docs/grading.md."""

from dvw_assets.grading.boxes import box_is_closed, final_answer, forced_answer, gold_in, last_box
from dvw_assets.grading.classes import GradedPool, Pool, cluster_answers, grade_pools, same_answer
from dvw_assets.grading.continuations import forced_is_complete
from dvw_assets.grading.kind import NO_ANSWER, AnswerKind, Grades, Question
from dvw_assets.grading.kinds import BOX_FORCING, Wording, answer_kind, default_wording, infer_kind
from dvw_assets.grading.replies import THINKING_MARKERS, reply_in
from dvw_assets.grading.statements import has_marked_answer

__all__ = [
    "BOX_FORCING",
    "NO_ANSWER",
    "THINKING_MARKERS",
    "AnswerKind",
    "GradedPool",
    "Grades",
    "Pool",
    "Question",
    "Wording",
    "answer_kind",
    "box_is_closed",
    "cluster_answers",
    "default_wording",
    "final_answer",
    "forced_answer",
    "forced_is_complete",
    "gold_in",
    "grade_pools",
    "has_marked_answer",
    "infer_kind",
    "last_box",
    "reply_in",
    "same_answer",
]
