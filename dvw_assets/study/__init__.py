"""The study file as a typed model."""

from dvw_assets.study.answers import Answers
from dvw_assets.study.arms import BOX_INSTRUCTION, CAP_PLACEHOLDER, Arm, Mode, Model, Partition
from dvw_assets.study.design import MAX_CAP, MAX_CAPS, MAX_SAMPLES, UNKNOWN_CAP, Split, Study
from dvw_assets.study.fields import Settings
from dvw_assets.study.problems import Imported, Problems, arm_label

__all__ = [
    "BOX_INSTRUCTION",
    "CAP_PLACEHOLDER",
    "MAX_CAP",
    "MAX_CAPS",
    "MAX_SAMPLES",
    "UNKNOWN_CAP",
    "Answers",
    "Arm",
    "Imported",
    "Mode",
    "Model",
    "Partition",
    "Problems",
    "Settings",
    "Split",
    "Study",
    "arm_label",
]
